"""Commands that start agents."""

from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe import __version__
from claude_safe.cli import ask, output
from claude_safe.cli.common import AgentName, Copy, Dangerous, Detach, DryRun, Model, Name, On, after_dashes, context

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.plan import Plan
    from claude_safe.tasks.record import Task


def in_place(
    click: typer.Context,
    agent: AgentName = None,
    model: Model = None,
    raw: Annotated[bool, typer.Option("--raw", help="Use a disposable sandbox without tmux.")] = False,
    copy: Copy = False,
    on: On = None,
    dangerous: Dangerous = False,
    detach: Detach = False,
    dry_run: DryRun = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run coding agents unattended and in parallel, each in its own sandbox and git worktree.

    With no command, start or rejoin an agent that works in place, on the files of the current
    checkout or directory. Words after `--` go to the agent.

    \b
    Examples:
      claude-safe new fix-auth "fix the JWT refresh race"
      claude-safe merge fix-auth --squash
      claude-safe --raw -- -p "explain this repo"
    """
    if version:
        output.line(f"claude-safe {__version__}")
        raise typer.Exit
    if click.invoked_subcommand:
        if agent or model or raw or copy or on or dangerous or detach or dry_run:
            click.fail(f"Options go after '{click.invoked_subcommand}'. --raw takes no command.")
        if after_dashes(click) and click.invoked_subcommand not in ("new", "start", "exec", "send", "diff", "shims"):
            click.fail(f"'{click.invoked_subcommand}' takes nothing after '--'.")
        return
    from claude_safe.tasks import launch
    from claude_safe.tasks.plan import Options

    ctx = context(settled=not dry_run, machine=on, copy=copy)
    task = None if raw else launch.existing(ctx)
    options = Options(
        agent or (task.agent if task else ask.which_agent(ctx)),
        agent_arguments(click, model),
        dangerous=dangerous,
    )
    if dry_run:
        show_preview(ctx, task or launch.plan(ctx, options, raw).task)
    elif raw:
        _run_raw(ctx, launch.plan(ctx, options, raw))
    else:
        join(ctx, launch.in_place(ctx, task, options), detach)


def agent_arguments(click: typer.Context, model: str | None) -> tuple[str, ...]:
    return (*(("--model", model) if model else ()), *after_dashes(click))


def _run_raw(ctx: "Context", plan: "Plan") -> None:
    from claude_safe.tasks import launch, start

    with launch.disposable(ctx, plan) as task:
        code = start.run_raw(ctx, task, plan.login)
        _report_aftermath(ctx, task)
    raise typer.Exit(code)


def show_preview(ctx: "Context", task: "Task") -> None:
    from claude_safe.tasks.preview import preview

    found = preview(ctx, task)
    for name, value in found.facts.items():
        output.line(f"{name + ':':<20}{value}")
    output.line("mounts:")
    for mount in found.mounts:
        source = f" from {mount.source}" * (mount.source != mount.target)
        output.line(f"  {'rw' if mount.writable else 'ro'} {mount.target}{source}")
    output.line("environment:")
    for name, value in found.env.items():
        output.line(f"  {name}={value}")


def start(
    click: typer.Context,
    name: Name = None,
    agent: Annotated[str | None, typer.Option("--agent", "-a", help="Open a window with one more agent.")] = None,
    dangerous: Dangerous = False,
    detach: Detach = False,
    dry_run: DryRun = False,
) -> None:
    """Attach to a task. A stopped one resumes its conversation.

    \b
    Examples:
      claude-safe start fix-auth
      claude-safe start fix-auth -a codex -- "review the changes"
    """
    from claude_safe.tasks import start

    if after_dashes(click) and not agent:
        click.fail("Words after '--' are for one more agent: name it with -a.")
    ctx = context(settled=not dry_run)
    task = ask.which_task(ctx, name)
    if dry_run:
        show_preview(ctx, task)
        return
    start.add_agent(ctx, task, agent, after_dashes(click), dangerous) if agent else start.start(
        ctx, task, (), dangerous
    )
    join(ctx, task, detach)


def attach(click: typer.Context, name: Name = None) -> None:
    """The same as start.

    \b
    Example:
      claude-safe attach fix-auth
    """
    start(click, name)


def join(ctx: "Context", task: "Task", detach: bool) -> None:
    from claude_safe.tasks import start

    again = "claude-safe" if task.in_place else f"claude-safe start {task.name}"
    if detach or not ask.is_possible():
        output.line(f"Running in {task.where}, with {task.agent}. Attach with: {again}")
        return
    start.attach(task)
    _report_aftermath(ctx, task)
    output.note(f"Left {task.label}, which is in {task.where}. Come back with: {again}")


def _report_aftermath(ctx: "Context", task: "Task") -> None:
    from claude_safe.tasks import start

    for heading, details in start.aftermath(ctx, task).warnings():
        output.note(heading, details, "yellow")
