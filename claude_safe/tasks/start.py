"""Starts a task's agents, and joins the user to them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claude_safe.agents.base import Login
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.git import copied
from claude_safe.guest import layout
from claude_safe.sandbox import terminal, tmux
from claude_safe.system import meanwhile
from claude_safe.tasks import agent, alerts, checkout, logins, openings, power, service, toolchain, work
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold


class Aftermath(NamedTuple):
    """What the user should know when they leave an in-place task."""

    executables: list[str]
    saved: list[str]

    def warnings(self) -> Iterator[tuple[str, list[str]]]:
        if self.executables:
            yield "These files changed, and your machine may run them. Look before it does:", self.executables
        if self.saved:
            yield (
                f"Some commits could not go on your branch. Take them with: git merge {self.saved[-1]}",
                self.saved[:-1],
            )


def prepare(ctx: Context, task: Task, config: Config, kit: power.Kit, login: Login, is_on: bool = False) -> None:
    """Everything up to the first agent's launch. The caller holds the task's lock."""
    if opened := openings.describe(config):
        prompts = "" if task.dangerous else " The agent keeps its permission prompts; --dangerous skips them."
        ctx.say(f"Open to this task: {', '.join(opened)}.{prompts}")
    logins.attach(task, task.agent, login)
    alerts.note_terminal(ctx.store.root)
    write_agent = partial(agent.write, task, config, task.agent, ctx.say)
    if is_on:
        write_agent()
        power.deliver(task, config, kit)
        service.wake(Path(task.data), logins.values(login))
    elif kit.base.is_remote:  # the agent's files travel with the rest
        write_agent()
        power.switch_on(task, config, kit, login)
    else:
        with meanwhile(write_agent):
            power.switch_on(task, config, kit, login)
    if unset := sorted(set(config.secrets) - set(openings.placeholders(task))):
        ctx.say(f"These [secrets] had no value when the sandbox started, so they are left out: {', '.join(unset)}.")
    if task.is_copied and task.phase == "creating":
        for view in task.views:
            copied.check_out(view, task.door.run, "" if view.number else task.carried)
    if task.in_place:
        work.catch_up(task, task.door.run)
        checkout.before_launch(task)
        if not task.repo:
            ctx.say("This is no git repository, so there is no snapshot: the agent's changes cannot be undone.")
    task.phase = "ready"
    task.save()


def variables(task: Task, config: Config, login: Login) -> dict[str, str]:
    """They travel with the command and never reach the host's disk, since some may be secret."""
    return {
        name: task.localised(value)
        for name, value in {**openings.forwarded(config), **login.env, **login.exposed}.items()
    }


def start(ctx: Context, task: Task, args: tuple[str, ...] = (), dangerous: bool = False) -> None:
    """Have the task's first agent running."""
    if task.kind == "raw":
        raise Error(f"'{task.name}' has no tmux to attach to.", f"Use `claude-safe shell {task.name}`.")
    config = ctx.config_for(task)
    with hold(task):
        hello = power.answering(task, ctx.say)
        if hello and hello.pane:
            if args or (dangerous and not task.dangerous):
                raise Error(
                    "The agent is already running, so it cannot take new flags.", "`claude-safe stop` it first."
                )
            logins.renew(task, config)
            return
        login, kit = logins.require(config, task.agent), power.gather(power.runtime_of(task), config, ctx.say)
        agent.provide(task, config, task.agent, kit.base, ctx.say)
        task.dangerous |= dangerous
        if task.in_place:  # flags belong to one launch, and --dangerous must not linger
            task.agent_args, task.dangerous = args, dangerous
        prepare(ctx, task, config, kit, login, is_on=bool(hello) and not _lacks_mount(task, task.agent, login))
        tmux.launch(task.door, task.agent, variables(task, config, login))


def _lacks_mount(task: Task, name: str, login: Login) -> bool:
    return login.shared and name not in task.shared_logins


def add_agent(ctx: Context, task: Task, name: str, args: tuple[str, ...], dangerous: bool = False) -> None:
    """In a new window. The task's state stays the first agent's."""
    config = ctx.config_for(task)
    login = logins.require(config, name)
    with hold(task):
        is_late = _lacks_mount(task, name, login) and power.answering(task)
        logins.attach(task, name, login)
        task.save()
        if is_late:
            raise Error(
                f"{name}'s login can only be mounted when the sandbox starts.", "Stop the task, then try again."
            )
    start(ctx, task)
    with hold(task):
        kit = power.gather(power.runtime_of(task), config, ctx.say)
        agent.provide(task, config, name, kit.base, ctx.say)
        window = agent.write(task, config, name, ctx.say, args, dangerous)
        power.deliver(task, config, kit)
        service.wake(Path(task.data), logins.values(login))
        tmux.launch(task.door, window, variables(task, config, login))


def attach(task: Task) -> None:
    alerts.note_terminal(Path(task.data))
    tmux.attach(task.door)


def run(ctx: Context, task: Task, argv: Sequence[str]) -> int:
    """Run a command in the worktree, with the agent's environment."""
    config = ctx.config_for(task)
    with hold(task):
        power.ensure_on(task, config, ctx.say)
        logins.supply(task)
        work.catch_up_if_possible(task)
    with_variables = ["sh", "-c", '[ ! -e "$0" ] || . "$0"; exec "$@"', f"{layout.LIVE}/env-{task.agent}", *argv]
    code = terminal.join(task.door, with_variables, openings.forwarded(config))
    work.take_commits(task)
    with suppress(OSError):
        task.used.touch()
    return code


def shell(ctx: Context, task: Task) -> int:
    return run(ctx, task, ["sh", "-c", 'exec "$SHELL" -l'])


def run_raw(ctx: Context, task: Task, login: Login) -> int:
    return terminal.join(
        task.door, ["sh", f"{layout.INBOX}/agents/{task.agent}/start.sh"], variables(task, ctx.config, login)
    )


def aftermath(ctx: Context, task: Task) -> Aftermath:
    if not task.in_place:
        return Aftermath([], [])
    with hold(task):
        work.catch_up_if_possible(task)
        if task.kind == "in-place":
            toolchain.keep_installs(task, power.runtime_of(task), ctx.config_for(task))
        result = Aftermath(checkout.changed_executables(task), task.saved)
        task.saved = []
        task.flag(commits_saved=False)
    return result
