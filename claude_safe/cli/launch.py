"""Commands that start agents."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe import __version__
from claude_safe.cli import ask, output
from claude_safe.cli.common import AgentName, Detach, DryRun, Name, after_dashes, context
from claude_safe.errors import Error

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.plan import Options
    from claude_safe.tasks.record import Task


def in_place(
    click: typer.Context,
    agent: AgentName = None,
    raw: Annotated[bool, typer.Option("--raw", help="Use a disposable sandbox without tmux.")] = False,
    dangerous: Annotated[bool, typer.Option("--dangerous", help="Skip the agent's permission prompts.")] = False,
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
        if agent or raw or dangerous or detach or dry_run:
            click.fail(f"Options go after '{click.invoked_subcommand}'. --raw and --dangerous take no command.")
        if after_dashes(click) and click.invoked_subcommand not in ("new", "exec", "diff"):
            click.fail(f"'{click.invoked_subcommand}' takes nothing after '--'.")
        return
    from claude_safe.tasks import launch
    from claude_safe.tasks.plan import Options, plan_in_place

    ctx, options = context(settled=not dry_run), Options(agent, after_dashes(click), dangerous=dangerous)
    if dry_run:
        existing = None if raw else ctx.here or ctx.in_place_task()
        _preview(ctx, existing or plan_in_place(ctx, options, raw).task)
    elif raw:
        _run_raw(ctx, options)
    else:
        _join(launch.in_place(ctx, options), detach)


def _run_raw(ctx: "Context", options: "Options") -> None:
    from claude_safe.tasks import launch, start

    with launch.disposable(ctx, options) as task:
        code = start.run_raw(task)
        _report_aftermath(task)
    raise typer.Exit(code)


def new(
    click: typer.Context,
    name: Annotated[str, typer.Argument(help="The task's name, and its branch.")],
    prompt: Annotated[str, typer.Argument(help="What the agent should do.", show_default=False)] = "",
    agent: AgentName = None,
    start_at: Annotated[str | None, typer.Option("--from", metavar="REF", help="Start here, not at HEAD.")] = None,
    request: Annotated[int | None, typer.Option("--pr", metavar="N", min=1, help="Start at a pull request.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Work on the existing branch NAME.")] = False,
    prompt_file: Annotated[str | None, typer.Option(metavar="FILE", help="Read the prompt; - is stdin.")] = None,
    detach: Detach = False,
    dry_run: DryRun = False,
) -> None:
    """Start an agent on a new branch, in its own sandbox.

    It runs without permission prompts, because the sandbox is the boundary. Words after `--` go to the agent.

    \b
    Examples:
      claude-safe new fix-auth "fix the JWT refresh race"
      claude-safe new docs -d --prompt-file plan.md -- --model opus
    """
    from claude_safe.tasks import create
    from claude_safe.tasks.plan import MAX_PROMPT, Options, Origin, plan_worktree

    if [start_at is not None, request is not None, adopt].count(True) > 1:
        click.fail("Give only one of --from, --pr and --adopt.")
    if prompt and prompt_file:
        click.fail("Give a prompt or --prompt-file, not both.")
    ctx = context(settled=not dry_run)
    text = _read_prompt(prompt_file, MAX_PROMPT + 1) if prompt_file else os.fsencode(prompt)
    plan = plan_worktree(ctx, name, Origin(start_at, request, adopt), Options(agent, after_dashes(click), text))
    if dry_run:
        _preview(ctx, plan.task)
    else:
        _join(create.create(ctx, plan), detach)


def _preview(ctx: "Context", task: "Task") -> None:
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


def _read_prompt(source: str, most: int) -> bytes:
    if source != "-" and not os.path.exists(source):
        raise Error(f"There is no file {source}.", "Check the path after --prompt-file.")
    with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
        content = file.read(most)
    try:
        text = content.decode("utf-8-sig") if len(content) < most else "x" * most
    except UnicodeDecodeError:
        raise Error(f"{source} is not UTF-8 text.", "Save it as UTF-8.") from None
    if not text.strip():
        raise Error(f"The prompt in {source} is empty.", "Write one, or leave out --prompt-file.")
    return text.replace("\r\n", "\n").encode()


def start(name: Name = None, detach: Detach = False, dry_run: DryRun = False) -> None:
    """Attach to a task. A stopped one resumes its conversation.

    \b
    Example:
      claude-safe start fix-auth
    """
    from claude_safe.tasks import start

    ctx = context(settled=not dry_run)
    task = ask.which_task(ctx, name)
    if dry_run:
        _preview(ctx, task)
    else:
        start.start(ctx, task)
        _join(task, detach)


def attach(name: Name = None, detach: Detach = False, dry_run: DryRun = False) -> None:
    """The same as start.

    \b
    Example:
      claude-safe attach fix-auth
    """
    start(name, detach, dry_run)


def _join(task: "Task", detach: bool) -> None:
    from claude_safe.tasks import start

    again = "claude-safe" if task.in_place else f"claude-safe start {task.name}"
    if detach or not ask.is_possible():
        output.line(f"Running in {task.runtime}. Attach with: {again}")
        return
    start.attach(task)
    _report_aftermath(task)
    output.note(f"Left {task.label}, which is in {task.runtime}. Come back with: {again}")


def _report_aftermath(task: "Task") -> None:
    from claude_safe.tasks import start

    executables, saved = start.aftermath(task)
    if executables:
        output.note("These files changed, and your machine may run them. Look before it does:", executables, "yellow")
    if saved:
        output.note(
            f"Some commits could not go on your branch. Take them with: git merge {saved[-1]}",
            saved[:-1],
            "yellow",
        )
