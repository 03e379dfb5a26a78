"""The command that makes tasks."""

import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Copy, Dangerous, Detach, DryRun, Model, On, context, read_text
from claude_safe.cli.launch import agent_arguments, join, show_preview
from claude_safe.errors import Error

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.fanout import Entry
    from claude_safe.tasks.plan import Plan
    from claude_safe.tasks.record import Task

JOBS = 4


def new(
    click: typer.Context,
    name: Annotated[str | None, typer.Argument(help="The task's name, and its branch.", show_default=False)] = None,
    prompt: Annotated[str, typer.Argument(help="What the agent should do.", show_default=False)] = "",
    agent: Annotated[
        str | None,
        typer.Option("--agent", "-a", help="claude, codex, copilot, pi, shell or your own. Commas give several."),
    ] = None,
    model: Model = None,
    start_at: Annotated[str | None, typer.Option("--from", metavar="REF", help="Start here, not at HEAD.")] = None,
    request: Annotated[int | None, typer.Option("--pr", metavar="N", min=1, help="Start at a pull request.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Work on the existing branch NAME.")] = False,
    copy: Copy = False,
    on: On = None,
    dangerous: Dangerous = False,
    prompt_file: Annotated[str | None, typer.Option(metavar="FILE", help="Read the prompt; - is stdin.")] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=200, help="Run it N times.", show_default=False)] = 1,
    batch: Annotated[str | None, typer.Option(metavar="FILE", help="A line for each task: NAME PROMPT.")] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help=f"How many work at once; {JOBS} in a batch.")
    ] = None,
    detach: Detach = False,
    dry_run: DryRun = False,
) -> None:
    """Start an agent on a new branch, in its own sandbox.

    It runs without permission prompts, because the sandbox is the boundary. Words after `--` go to the agent.

    \b
    Examples:
      claude-safe new fix-auth "fix the JWT refresh race"
      claude-safe new docs -d --prompt-file plan.md -- --model opus
      claude-safe new cache "speed up the cache" -a claude,codex
      claude-safe new --batch tasks.txt --jobs 3
    """
    from claude_safe.tasks import create
    from claude_safe.tasks.plan import MAX_PROMPT, Options, Origin, plan_worktree

    if [start_at is not None, request is not None, adopt].count(True) > 1:
        click.fail("Give only one of --from, --pr and --adopt.")
    if prompt and prompt_file:
        click.fail("Give a prompt or --prompt-file, not both.")
    if (name is None) == (batch is None) or (batch and prompt_file):
        click.fail('Give NAME and a prompt, as in: claude-safe new fix-auth "the prompt". Or give --batch alone.')
    if prompt_file and not (prompt := read_text(prompt_file, MAX_PROMPT + 1)).strip():
        raise Error(f"The prompt in {prompt_file} is empty.", "Write one, or leave out --prompt-file.")
    ctx = context(settled=not dry_run, machine=on, copy=copy)

    def plan(name: str, prompt: str, agent: str, own_model: str = "", own_start: str = "") -> "Plan":
        args, text = agent_arguments(click, own_model or model), prompt.encode(errors="surrogateescape")
        options = Options(agent, args, text, dangerous)
        return plan_worktree(ctx, name, Origin(own_start) if own_start else Origin(start_at, request, adopt), options)

    if name is None or count > 1 or "," in (agent or ""):
        from claude_safe.tasks.fanout import Entry

        entries = _read_batch(batch or "-", MAX_PROMPT) if name is None else [Entry(name, prompt)]
        plans, begun = _plan_all(ctx, entries, agent, count, plan, resumes=name is None)
        _start_all(ctx, plans, begun, jobs or (JOBS if batch else len(plans)), dry_run)
    elif dry_run:
        show_preview(ctx, plan(name, prompt, agent or ask.which_agent(ctx)).task)
    else:
        join(ctx, create.create(ctx, plan(name, prompt, agent or ask.which_agent(ctx))), detach)


def _read_batch(source: str, most: int) -> list["Entry"]:
    from claude_safe.tasks import fanout

    if len(text := read_text(source, most + 1)) > most:
        raise Error(f"{source} is over {most >> 20} MiB.", "Split it up.")
    return fanout.parse(text, source)


def _plan_all(
    ctx: "Context", entries: list["Entry"], agents: str | None, count: int, plan: Callable[..., "Plan"], resumes: bool
) -> tuple[list["Plan"], list["Task"]]:
    """Also returns the tasks that an earlier run of this batch has begun."""
    from claude_safe.tasks import fanout

    default = agents or ("" if all(entry.agent for entry in entries) else ask.which_agent(ctx))
    wanted = [
        (name, entry.prompt, agent, entry.model, entry.start_at)
        for entry in entries
        for name, agent in fanout.variants(entry.name, entry.agent or default, count).items()
    ]
    fanout.check_count(len(wanted))
    begun = fanout.earlier(ctx, {name: prompt for name, prompt, *_ in wanted}) if resumes else {}
    plans = [plan(*one) for one in wanted if one[0] not in begun]
    fanout.check(ctx, plans)
    return plans, list(begun.values())


def _start_all(ctx: "Context", plans: list["Plan"], begun: list["Task"], limit: int, dry_run: bool) -> None:
    from claude_safe.tasks import fanout

    for task in begun:
        output.line(f"Already started: {task.label}.")
    if dry_run:
        for plan in plans:
            output.line(f"Would start {plan.task.label} with {plan.task.agent}.")
        return
    if len(plans) > limit:
        output.note(f"{limit} work at once. This waits to start the rest, and goes on if the terminal is lost.")
    gc.enable()
    output.outlive_terminal()
    for task in fanout.launch(ctx, plans, limit, [task for task in begun if not task.removed]):
        output.line(f"Started {task.label} with {task.agent}.")
    output.note("Watch them with: claude-safe dash")
