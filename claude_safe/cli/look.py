"""Commands that only report."""

from typing import Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Json, Name, context
from claude_safe.text import age

COLOURS = {"working": "green", "waiting": "yellow", "idle": "cyan", "exited": "red"}


def ls(
    everywhere: Annotated[bool, typer.Option("--all", help="List the tasks of every repo.")] = False,
    json: Json = False,
) -> None:
    """List this repo's tasks.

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
        is_mixed = any(row.checkout != str(ctx.checkout) for row in rows)
        cells = [(r.name, r.state, r.agent, age(r.created), r.checkout * is_mixed, ", ".join(r.problems)) for r in rows]
        output.table(("NAME", "STATE", "AGENT", "AGE", "CHECKOUT", "PROBLEMS"), cells, COLOURS)
        for problem in sorted({problem for row in rows for problem in row.problems} & set(listing.PROBLEMS)):
            output.note(f"{problem}: {listing.PROBLEMS[problem]}")
        for row in filter(lambda row: row.denied, rows):
            output.note(f"{row.name} was denied {', '.join(row.denied[-3:])}. To allow one: claude-safe net allow HOST")
    for error in ctx.store.unreadable.values():
        output.note(f"{error.cause} {error.remedy}", colour="yellow")


def path(name: Name = None) -> None:
    """Print the path of a task's worktree.

    \b
    Example:
      cd "$(claude-safe path fix-auth)"
    """
    output.line(ask.which_task(context(settled=False), name).path)
