"""Changes what tasks may reach, and what of them the host may. Running tasks follow at once."""

import socket
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import msgspec

from claude_safe.config.schema import Host
from claude_safe.errors import Error
from claude_safe.system import locked
from claude_safe.tasks import addresses, power, rules, service, traffic
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.rules import Rule
from claude_safe.tasks.store import hold


def scope(ctx: Context, task: Task | None, everywhere: bool) -> Path:
    if task:
        return rules.of_task(task)
    repo = ctx.here.repo if ctx.here else str(ctx.repo.common if ctx.repo else ctx.checkout)
    if not everywhere and not (ctx.repo or ctx.here or ctx.in_place_task()):
        raise Error("There is no repo or task here.", "Give --task NAME or --everywhere.")
    return rules.everywhere(ctx.store.root) if everywhere else rules.of_repo(ctx.store.root, repo)


def pattern(text: str) -> str:
    """People paste URLs."""
    host = text.split("://")[-1].partition("/")[0].lower()
    try:
        return str(msgspec.convert(host, Host))
    except msgspec.ValidationError:
        raise Error(
            f"'{text}' is not a host.", "Give one such as example.com, *.example.com or example.com:22."
        ) from None


def rule(text: str, allow: bool, may_be_private: bool = True) -> Rule:
    return Rule(pattern(text), allow, allow and may_be_private and _is_private(pattern(text)))


def _is_private(host_pattern: str) -> bool:
    """Only a host that is private when it is allowed may ever be, so that no name can turn towards the LAN later."""
    with suppress(OSError, UnicodeError):
        found = socket.getaddrinfo(rules.split(host_pattern)[0], None, type=socket.SOCK_STREAM)
        own = addresses.own_networks()
        return not any(addresses.is_public(ip_address(str(entry[4][0]).partition("%")[0]), own) for entry in found)
    return False


def set_rules(ctx: Context, file: Path, patterns: list[str], new: list[Rule]) -> None:
    ctx.store.prepare()
    rules.change(ctx.store.root, file, patterns, new)
    if running := [task for task in ctx.store.tasks() if task.running]:
        service.wake(ctx.store.root)
    for task in running:
        if file in rules.files(task):
            traffic.forget_denials(task, patterns)


def seen(ctx: Context) -> list[str]:
    """The hosts that this repo's tasks have reached."""
    tasks = [task for task in [*ctx.store.tasks(), *ctx.store.trash()] if ctx.owns(task)]
    return sorted(
        {entry.pattern for task in tasks for entry in traffic.Reader(task).more() if entry.verdict == "allowed"}
    )


def open_port(ctx: Context, task: Task, port: int) -> int:
    """Returns the host's port: the same number if that is free."""
    with hold(task):
        power.ensure_on(task, ctx.config_for(task), ctx.say)
        with locked(ctx.store.root / "locks/ports"):
            if port not in task.ports:
                taken = {outside for other in ctx.store.tasks() for outside in other.ports.values()}
                numbers = [*range(port if port >= 1024 else port + 8000, 65536), *range(49152, 65536)]
                task.ports[port] = next(n for n in numbers if n not in taken and not _is_taken(n))
                task.save()
        service.wake(ctx.store.root)
    _await(task.ports[port], True)
    return task.ports[port]


def close_port(task: Task, port: int) -> None:
    with hold(task):
        if port not in task.ports:
            raise Error(f"Port {port} of {task.label} is not open.", "`claude-safe ls --json` shows those that are.")
        outside = task.ports.pop(port)
        task.save()
    if task.running:
        service.wake(Path(task.data))
        _await(outside, False)


def _is_taken(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False


def _await(port: int, is_open: bool) -> None:
    for _ in range(250):
        with socket.socket() as probe:
            if (probe.connect_ex(("127.0.0.1", port)) == 0) == is_open:
                return
        time.sleep(0.02)
    raise Error(f"The host service did not take up the change to port {port}.", "Try again.")
