"""Commands with which a script takes turns with an agent."""

import gc
import math
import sys
from typing import Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Json, Name, Names, after_dashes, context, read_text
from claude_safe.errors import suggest

TIMED_OUT = 124  # as timeout(1) has it


def send(
    click: typer.Context,
    name: Name = None,
    text: Annotated[str | None, typer.Argument(help="Without one, or as -, stdin.", show_default=False)] = None,
    keys: Annotated[
        list[str] | None, typer.Option("--key", "-k", metavar="KEY", help="Such as Enter, Escape, Down, C-c or y.")
    ] = None,
) -> None:
    """Send an agent a message, or press keys.

    Text that starts with a dash goes after `--`. A `wait` that follows waits for the answer.

    \b
    Examples:
      claude-safe send fix-auth "now add a test"
      claude-safe send fix-auth --key Down --key Enter
    """
    from claude_safe.tasks import alerts, talk

    if text is not None and after_dashes(click):
        click.fail("Give the text once, in quotes.")
    ctx = context(settled=False)
    task, text = ask.which_task(ctx, name), " ".join(after_dashes(click)) or text
    if text == "-" or (text is None and not keys and not sys.stdin.isatty()):
        text = read_text("-", 4 * talk.MAX_TEXT + 1)
    if not keys and not (text or "").strip():
        click.fail('Give some text or --key, as in: claude-safe send NAME "the message"')
    alerts.note_terminal(ctx.store.root)
    talk.send(task, text or "", keys or (), ctx.say)


def wait(
    names: Names = None,
    states: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="STATE", help="working, waiting, idle, exited or stopped. Commas give several."),
    ] = None,
    first: Annotated[bool, typer.Option("--any", help="Return when one of them has.")] = False,
    seconds: Annotated[float | None, typer.Option("--timeout", metavar="SECONDS", min=0, help="Then give up.")] = None,
    json: Json = False,
) -> None:
    """Wait until tasks have ended their turn, or ask something.

    It exits with 0 then, with 1 if one has failed or can no longer get there, and with 124 after the timeout.

    \b
    Examples:
      claude-safe wait fix-auth --for idle --timeout 600
      claude-safe wait fix-auth add-tests --any
    """
    from claude_safe.tasks import wait, work

    wanted = {state.strip().lower() for text in states or () for state in text.split(",")}
    for state in wanted - set(wait.STATES):
        remedy = suggest(state, wait.STATES, f"Choose from {', '.join(wait.STATES)}.")
        raise typer.BadParameter(f"There is no state '{state}'. {remedy}")
    ctx, outcomes, code = context(settled=False), [], 0
    tasks = ask.which_tasks(ctx, names)
    gc.enable()
    try:
        for outcome in wait.wait(ctx, tasks, wanted, math.inf if seconds is None else seconds):
            outcomes.append(outcome)
            row, code = outcome.row, max(code, int(not outcome.is_success))
            if not json:
                output.line(f"{row.name}: {', '.join([row.state, *row.problems])}  {row.question}")
            work.take_commits(outcome.task)
            if first:
                break
    except TimeoutError:
        late = [task.name for task in tasks if task.id not in {outcome.task.id for outcome in outcomes}]
        output.note(f"Gave up after {seconds:g} s on {', '.join(late)}.")
        code = TIMED_OUT
    if json:
        output.json(
            [{key: getattr(one.row, key) for key in ("name", "state", "problems", "question")} for one in outcomes]
        )
    raise typer.Exit(code)
