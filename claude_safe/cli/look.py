"""Commands that only report."""

import gc
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Json, Name, context
from claude_safe.text import STATE_COLOURS

if TYPE_CHECKING:
    from claude_safe.tasks.listing import Row

Everywhere = Annotated[bool, typer.Option("--all", help="The tasks of every repo.")]
HEADER = ("NAME", "STATE", "AGENT", "COMMITS", "LINES", "ON", "REPO")


def ls(everywhere: Everywhere = False, json: Json = False) -> None:
    """List this repo's tasks, those that need you first.

    \b
    Example:
      claude-safe ls --json
    """
    from claude_safe.tasks import listing

    ctx = context(settled=False)
    rows = listing.rows(ctx, ctx.store.tasks() if everywhere else ctx.tasks())
    if json:
        output.json(rows)
    elif not rows:
        output.line('No tasks. Start one with: claude-safe new NAME "the prompt"')
    else:
        _show(rows, is_mixed=any(row.checkout != str(ctx.checkout) for row in rows))
        for problem in sorted({problem for row in rows for problem in row.problems} & set(listing.PROBLEMS)):
            output.note(f"{problem}: {listing.PROBLEMS[problem]}")
        if any(row.denied for row in rows):
            output.note("To allow a host: claude-safe net allow HOST")
    for error in ctx.store.unreadable.values():
        output.note(f"{error.cause} {error.remedy}", colour="yellow")


def _show(rows: list["Row"], is_mixed: bool) -> None:
    """A table. Where that is too wide, as on a phone, two short lines for each task."""
    from claude_safe.tasks import summary

    def place(row: "Row") -> str:
        return row.checkout.replace(f"{Path.home()}/", "~/", 1) * is_mixed

    cells = [
        (r.name, summary.state(r), r.agent, summary.commits(r), summary.lines(r), r.machine, place(r)) for r in rows
    ]
    colours = {cell[1]: STATE_COLOURS.get(row.state, "") for row, cell in zip(rows, cells, strict=True)}
    room = shutil.get_terminal_size((0, 0)).columns or sys.maxsize
    heading, *table = output.aligned(HEADER, cells, colours)
    is_narrow = sum(output.width(text) for text, _ in heading) - 2 > room
    if not is_narrow:
        output.line(*heading)
    for row, (name, state, *rest), pieces in zip(rows, cells, table, strict=True):
        if is_narrow:
            name = output.clipped(name, room - len(state) - 2)
            output.line(name, " " * (room - output.width(name) - len(state)), (state, colours[state]))
            output.indented(" ".join(filter(None, rest)), room)
        else:
            output.line(*pieces)
        for text, colour in summary.notes(row):
            output.indented(text, room, colour)


def dash(everywhere: Everywhere = False) -> None:
    """Watch and drive all tasks on one screen.

    Without a terminal it prints the list once.

    \b
    Example:
      claude-safe dash --all
    """
    if not ask.is_possible():
        ls(everywhere)
        return
    from claude_safe.dashboard.app import Dashboard

    app = Dashboard(context(), everywhere)
    gc.freeze()
    gc.enable()
    app.run()
    if app.failure:
        raise app.failure
    raise typer.Exit(app.return_code or 0)


def peek(
    name: Name = None,
    lines: Annotated[
        int | None, typer.Option("--lines", "-n", metavar="N", min=1, max=50_000, help="The last N, with history.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on showing lines that appear.")] = False,
) -> None:
    """Print an agent's screen, without attaching.

    \b
    Example:
      claude-safe peek fix-auth --lines 200
    """
    from claude_safe.tasks import talk

    task = ask.which_task(context(settled=False), name)
    gc.enable()
    for line in talk.peek(task, lines, follow, output.note):
        output.line(line)


def path(name: Name = None) -> None:
    """Print the path of a task's worktree.

    \b
    Example:
      cd "$(claude-safe path fix-auth)"
    """
    output.line(ask.which_task(context(settled=False), name).path)
