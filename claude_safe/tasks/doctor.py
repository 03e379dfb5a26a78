"""Checks everything that a task depends on."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from msgspec import Struct

from claude_safe import agents, packages
from claude_safe.config import layers
from claude_safe.errors import Error
from claude_safe.git.run import on_host
from claude_safe.sandbox import choice, probe
from claude_safe.system import unheard
from claude_safe.tasks import auth, listing, logins, proof, prune, service
from claude_safe.tasks.context import Context

GIB = 1 << 30


class Finding(Struct, frozen=True):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


Check = Callable[[Context], Iterator[str | Error]]


def examine(ctx: Context) -> Iterator[Finding]:
    """A check yields what is well, yields an Error for a warning, and raises one for a failure."""
    failed: set[str] = set()
    for name, check in CHECKS.items():
        if name == "boundary" and failed & {"git", "disk", "runtime"}:
            yield Finding(name, "warning", "Not tried.", "Mend what failed above.")
            continue
        try:
            for result in check(ctx):
                is_well = isinstance(result, str)
                yield Finding(name, "ok", str(result)) if is_well else _from_error(name, "warning", result)
        except (Error, OSError) as error:
            failed.add(name)
            yield _from_error(name, "failed", error)


def _from_error(name: str, status: Literal["warning", "failed"], error: object) -> Finding:
    error = error if isinstance(error, Error) else Error(f"{error}.", "Correct that, then try again.")
    return Finding(name, status, " ".join((error.cause, *error.details)), error.remedy)


def _config(ctx: Context) -> Iterator[str | Error]:
    stack = layers.load(ctx.checkout)
    yield ", ".join(layer.source for layer in stack.layers if layer.values) or "the defaults"
    if not stack.is_trusted:
        yield Error(f"Not applied: this repo's {', '.join(stack.requests)}.", "Review them with `claude-safe trust`.")


def _git(ctx: Context) -> Iterator[str | Error]:
    version = on_host(["git", "--version"]).stdout.decode().strip() if shutil.which("git") else ""
    if lacking := probe.lacking(version, ["git"]):
        raise Error(f"This machine lacks {lacking}.", packages.remedy(["git"]))
    yield version
    if on_host(["git", "-C", str(ctx.checkout), "var", "GIT_COMMITTER_IDENT"]).returncode:
        yield Error("git does not know who you are, so `merge` cannot commit.", "Set user.name and user.email.")


def _disk(ctx: Context) -> Iterator[str | Error]:
    ctx.store.prepare()
    free, remedy = shutil.disk_usage(ctx.store.root).free, "Free some space, or set data_dir."
    text = f"{free / GIB:.1f} GiB free in {ctx.store.root}"
    if not os.access(ctx.store.root / "tasks", os.W_OK):
        raise Error(f"{ctx.store.root} is not writable.", "Correct its permissions, or set data_dir.")
    if free < GIB / 10:
        raise Error(f"Only {text}.", remedy)
    yield text if free > 2 * GIB else Error(f"Only {text}.", remedy)


def _runtime(ctx: Context) -> Iterator[str | Error]:
    skipped: list[str] = []
    runtime = choice.choose(ctx.config, skipped.append)
    yield " ".join(filter(None, [runtime.name, runtime.place or runtime.endpoint]))
    yield from skipped
    runtime.check()
    base = runtime.prepare(ctx.config, list(agents.PROGRAMS), ctx.say)
    if base.image:
        yield f"image {base.image if base.is_pod else ctx.config.image or 'of our own'}, for {base.machine}"
    if base.in_vm or base.is_remote or ctx.config.tunnel:
        yield "reached through the exec tunnel"
    if lacking := [*([] if base.can_sudo else ["sudo"]), *([] if "pids" in base.can_limit else ["limit on processes"])]:
        yield f"tasks here have no {' and no '.join(lacking)}"
    if risk := choice.logout_risk(base):
        yield risk
    stored = [path.name for path in sorted(ctx.store.root.glob("agents/[!.]*"))]
    yield f"agents: {', '.join([*base.programs, *stored]) or 'each is installed by its first task'}"


def _logins(ctx: Context) -> Iterator[str | Error]:
    for status in auth.statuses(ctx):
        if status.source:
            where = "readable in the sandbox" if status.readable_inside else "kept outside"
            yield f"{status.agent}: {status.source}, {where}"
    logins.require(ctx.config, logins.choose(ctx.config, lambda names: names[0]))


def _service(ctx: Context) -> Iterator[str | Error]:
    if service.known_keys(ctx.store.root) is not None:
        yield "running"
    elif any(task.door.hello() for task in ctx.store.tasks()):
        raise Error("It has ended, so running tasks have no network.", "`claude-safe start NAME` brings it back.")
    else:
        yield "starts with the first task"


def _terminal(ctx: Context) -> Iterator[str | Error]:
    name = os.environ.get("TERM", "dumb")
    yield name if name != "dumb" else Error("TERM is not set to a real terminal.", "Attach from one, or use -d.")


def _tasks(ctx: Context) -> Iterator[str | Error]:
    tasks = ctx.store.tasks()
    yield f"{len(tasks)}, and {len(ctx.store.trash())} in the trash"
    yield from ctx.store.unreadable.values()
    for task, row in zip(tasks, listing.statuses(ctx, tasks), strict=True):
        if prune.is_orphan(task):
            yield Error(
                f"The repo of {task.label} is gone: {task.checkout}.",
                "Run `claude-safe ls` where it is now, or `claude-safe prune --orphans`.",
            )
        for problem in row.problems:
            yield Error(f"{task.name} in {task.checkout}: {problem}.", listing.PROBLEMS.get(problem, ""))


def _boundary(ctx: Context) -> Iterator[str | Error]:
    claims = proof.demonstrate(replace(ctx, say=unheard))
    yield from (f"out of reach: {claim}" for claim, held in claims.items() if held)
    if broken := [claim for claim, held in claims.items() if not held]:
        raise Error(
            f"Not shown to be out of reach: {', '.join(broken)}.", "Check what your config opens, or report this."
        )


CHECKS: dict[str, Check] = {
    "config": _config,
    "git": _git,
    "disk": _disk,
    "runtime": _runtime,
    "logins": _logins,
    "service": _service,
    "terminal": _terminal,
    "tasks": _tasks,
    "boundary": _boundary,
}
