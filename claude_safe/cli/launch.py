"""Commands that start agents."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe import __version__
from claude_safe.cli import ask, output
from claude_safe.cli.common import AgentName, Dangerous, Detach, DryRun, Model, Name, after_dashes, context
from claude_safe.errors import Error

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.plan import Plan
    from claude_safe.tasks.record import Task


def in_place(
    click: typer.Context,
    agent: AgentName = None,
    model: Model = None,
    raw: Annotated[bool, typer.Option("--raw", help="Use a disposable sandbox without tmux.")] = False,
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
        if agent or model or raw or dangerous or detach or dry_run:
            click.fail(f"Options go after '{click.invoked_subcommand}'. --raw takes no command.")
        if after_dashes(click) and click.invoked_subcommand not in ("new", "start", "exec", "diff", "shims"):
            click.fail(f"'{click.invoked_subcommand}' takes nothing after '--'.")
        return
    from claude_safe.tasks import launch
    from claude_safe.tasks.plan import Options, plan_in_place

    ctx = context(settled=not dry_run)
    task = None if raw else launch.existing(ctx)
    options = Options(
        agent or (task.agent if task else ask.which_agent(ctx)), _arguments(click, model), dangerous=dangerous
    )
    if dry_run:
        _preview(ctx, task or plan_in_place(ctx, options, raw).task)
    elif raw:
        _run_raw(ctx, plan_in_place(ctx, options, raw))
    else:
        _join(ctx, launch.in_place(ctx, task, options), detach)


def _arguments(click: typer.Context, model: str | None) -> tuple[str, ...]:
    return (*(("--model", model) if model else ()), *after_dashes(click))


def _run_raw(ctx: "Context", plan: "Plan") -> None:
    from claude_safe.tasks import launch, start

    with launch.disposable(ctx, plan) as task:
        code = start.run_raw(ctx, task, plan.login)
        _report_aftermath(ctx, task)
    raise typer.Exit(code)


def new(
    click: typer.Context,
    name: Annotated[str, typer.Argument(help="The task's name, and its branch.")],
    prompt: Annotated[str, typer.Argument(help="What the agent should do.", show_default=False)] = "",
    agent: AgentName = None,
    model: Model = None,
    start_at: Annotated[str | None, typer.Option("--from", metavar="REF", help="Start here, not at HEAD.")] = None,
    request: Annotated[int | None, typer.Option("--pr", metavar="N", min=1, help="Start at a pull request.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Work on the existing branch NAME.")] = False,
    dangerous: Dangerous = False,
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
    plan = plan_worktree(
        ctx,
        name,
        Origin(start_at, request, adopt),
        Options(agent or ask.which_agent(ctx), _arguments(click, model), text, dangerous),
    )
    if dry_run:
        _preview(ctx, plan.task)
    else:
        _join(ctx, create.create(ctx, plan), detach)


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
        _preview(ctx, task)
        return
    start.add_agent(ctx, task, agent, after_dashes(click), dangerous) if agent else start.start(
        ctx, task, (), dangerous
    )
    _join(ctx, task, detach)


def attach(click: typer.Context, name: Name = None) -> None:
    """The same as start.

    \b
    Example:
      claude-safe attach fix-auth
    """
    start(click, name)


def _join(ctx: "Context", task: "Task", detach: bool) -> None:
    from claude_safe.tasks import start

    again = "claude-safe" if task.in_place else f"claude-safe start {task.name}"
    if detach or not ask.is_possible():
        output.line(f"Running in {task.runtime}, with {task.agent}. Attach with: {again}")
        return
    start.attach(task)
    _report_aftermath(ctx, task)
    output.note(f"Left {task.label}, which is in {task.runtime}. Come back with: {again}")


def _report_aftermath(ctx: "Context", task: "Task") -> None:
    from claude_safe.tasks import start

    executables, saved = start.aftermath(ctx, task)
    if executables:
        output.note("These files changed, and your machine may run them. Look before it does:", executables, "yellow")
    if saved:
        output.note(
            f"Some commits could not go on your branch. Take them with: git merge {saved[-1]}",
            saved[:-1],
            "yellow",
        )
