"""Starts a task's agent, and joins the user to it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox import terminal, tmux
from claude_safe.tasks import checkout, inbox, power, service, work
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold


class Aftermath(NamedTuple):
    """What the user should know when they leave an in-place task."""

    executables: list[str]
    saved: list[str]


def _agent_env(task: Task) -> dict[str, str]:
    """It travels with each command and is never written down, since some of it may be secret."""
    login = power.login_of(task)
    return {**login.env, **login.exposed} if login else {}


def _set_routes(task: Task) -> None:
    if login := power.login_of(task):
        task.routes = [service.route_for(secret) for secret in login.secrets]


def prepare_agent(ctx: Context, task: Task) -> None:
    inbox.write_agent(task)
    if task.in_place:
        work.catch_up(task, task.door.run)
        checkout.before_launch(task)
        if not task.repo:
            ctx.say("This is no git repository, so there is no snapshot: the agent's changes cannot be undone.")
    _set_routes(task)
    task.phase = "ready"
    task.save()


def launch_agent(task: Task) -> None:
    if task.kind != "raw":
        tmux.launch(task.door, task.agent, _agent_env(task))


def start(ctx: Context, task: Task, args: tuple[str, ...] = (), dangerous: bool = False) -> bool:
    """Have the agent running. Returns whether it had to be started."""
    if task.kind == "raw":
        raise Error(f"'{task.name}' has no tmux to attach to.", f"Use `claude-safe shell {task.name}`.")
    with hold(task):
        hello = power.answering(task)
        if hello and hello.pane:
            if args or (dangerous and not task.unattended):
                raise Error(
                    "The agent is already running, so it cannot take new flags.",
                    "`claude-safe stop` it first.",
                )
            _revive_gateway(task)
            return False
        power.require_login(task.agent)
        power.ensure_on(task, ctx.config_for(task), ctx.say)
        if task.in_place:  # flags belong to one launch, and --dangerous must not linger
            task.agent_args, task.unattended = args, dangerous
        prepare_agent(ctx, task)
        launch_agent(task)
    return True


def _revive_gateway(task: Task) -> None:
    """A task keeps the key that it started with. If the service has lost that one, it takes today's."""
    held = service.wake(Path(task.data))
    if any(route.fingerprint not in held for route in task.routes):
        _set_routes(task)
        task.save()


def attach(task: Task) -> None:
    tmux.attach(task.door)


def run(ctx: Context, task: Task, argv: Sequence[str]) -> int:
    """Run a command in the worktree, with the agent's environment."""
    with hold(task):
        power.ensure_on(task, ctx.config_for(task), ctx.say)
        _catch_up_if_possible(task)
    code = terminal.join(task.door, argv, _agent_env(task))
    with suppress(Error), hold(task):  # so that a script's next line finds the commits
        _catch_up_if_possible(task)
    return code


def shell(ctx: Context, task: Task) -> int:
    return run(ctx, task, ["sh", "-c", 'exec "$SHELL" -l'])


def run_raw(task: Task) -> int:
    return terminal.join(task.door, ["sh", f"{layout.INBOX}/agent.sh"], _agent_env(task))


def _catch_up_if_possible(task: Task) -> None:
    """A shell is how the user mends a broken git dir, so that must not keep them out."""
    with suppress(Error):
        work.catch_up(task, task.door.with_patience(10).run)


def aftermath(task: Task) -> Aftermath:
    if not task.in_place:
        return Aftermath([], [])
    with hold(task):
        if task.running:
            _catch_up_if_possible(task)
        result = Aftermath(checkout.changed_executables(task), task.saved)
        task.saved = []
        task.flag(commits_saved=False)
    return result
