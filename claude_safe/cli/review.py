"""Commands for looking at a task's work."""

import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Into, Json, Name, after_dashes, context
from claude_safe.errors import Error
from claude_safe.text import PATCH_COLOURS, count, printable

if TYPE_CHECKING:
    from claude_safe.git.changes import Change

FLAGGED = "Your machine may run these, or they do not land whole. Look closely:"


def diff(
    click: typer.Context,
    name: Name = None,
    other: Annotated[str | None, typer.Argument(help="A second task, to compare with.", show_default=False)] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Count the lines of each file.")] = False,
    name_only: Annotated[bool, typer.Option("--name-only", help="List the files.")] = False,
    json: Json = False,
    into: Into = None,
) -> None:
    """Show exactly what merge would land.

    Files that your machine may run come first. Paths after `--` narrow it down. With two tasks, show how
    the second one's result differs from the first one's.

    \b
    Examples:
      claude-safe diff fix-auth
      claude-safe diff fix-auth --stat -- src
      claude-safe diff fix-auth-claude fix-auth-codex
    """
    from claude_safe.tasks.diff import compare, review, warnings

    ctx = context(settled=False)
    found = review(ctx, ask.which_task(ctx, name), into, after_dashes(click))
    notes, same = warnings(*found[:4]), f"{found.target.branch} has all of {found.task.label}."
    if other:
        found, notes, same = compare(ctx, found, ctx.find(other)), [], "The two have the same result."
    changes = found.changes(counted=stat or json)
    if json:
        output.json(
            {
                "target": found.target.branch,
                "changes": changes,
                "conflicts": found.proposal.conflicts,
                "warnings": notes,
            }
        )
    elif stat or name_only or not sys.stdout.isatty():
        note_flags(changes, notes)
        if stat:
            _stat(changes)
        elif name_only:
            for change in changes:
                output.line(change.path)
        else:  # byte for byte, so that it can be applied
            sys.stdout.buffer.writelines(found.patch(changes))
    elif changes or notes:
        flags = [f"  {change.path}  ({change.flag})" for change in changes if change.flag]
        heading = [f"! {printable(line)}\n".encode() for line in [*notes, *([FLAGGED] if flags else []), *flags]]
        _page(found.target.git.ask("var", "GIT_PAGER") or "cat", heading, found.patch(changes))
    else:
        output.note(same)


def note_flags(changes: list["Change"], warnings: list[str]) -> None:
    if flagged := [f"{change.path}  ({change.flag})" for change in changes if change.flag]:
        output.note(FLAGGED, flagged, "yellow")
    for warning in warnings:
        output.note(warning, colour="yellow")


def _stat(changes: list["Change"]) -> None:
    rows = [
        (c.status, c.path, *(("binary", "") if c.added is None else (f"+{c.added}", f"-{c.deleted}"))) for c in changes
    ]
    output.table(("", "FILE", "ADDED", "DELETED"), rows)
    added, deleted = sum(c.added or 0 for c in changes), sum(c.deleted or 0 for c in changes)
    output.line(f"{count(len(changes), 'file')}, +{added} -{deleted}")


def _page(pager: str, *sections: Iterable[bytes]) -> None:
    """We colour it ourselves: among git's escape sequences, the agent's could hide a line."""
    coloured = not os.environ.get("NO_COLOR")
    env = {"LESS": "FRX", "LV": "-c", **os.environ}
    with suppress(BrokenPipeError), subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env=env) as process:
        assert process.stdin
        for raw in (line for section in sections for line in section):
            text = raw.decode(errors="replace").removesuffix("\n").removesuffix("\r")
            line = "\t".join(map(printable, text.split("\t")))
            colour = PATCH_COLOURS.get(line[:1]) if coloured else None
            process.stdin.write(f"{typer.style(line, fg=colour) if colour else line}\n".encode())


def open_task(name: Name = None) -> None:
    """Open a task's worktree in your editor.

    An editor that trusts the folder may run what the agent wrote there.

    \b
    Example:
      VISUAL=code claude-safe open fix-auth
    """
    from claude_safe.cli.settings import open_in_editor

    task = ask.which_task(context(settled=False), name)
    if task.is_copied:
        remedy = f"Use `claude-safe diff {task.name}` or `claude-safe shell {task.name}`."
        raise Error(f"{task.label} works on a copy, so its worktree here has no files.", remedy)
    open_in_editor(Path(task.path))
