"""All that the command line prints. Any text may come from a sandbox, so none of it may drive the terminal."""

import os
import shutil
import signal
import sys
import unicodedata
from collections.abc import Sequence
from typing import TextIO

import typer

from claude_safe.errors import Error
from claude_safe.text import printable

MAX_DETAILS = 20
CLEAR_LINE = "\r\033[K"


def _write(stream: TextIO, *pieces: str | tuple[str, str]) -> None:
    """One line. A piece may come with a colour."""
    coloured = stream.isatty() and not os.environ.get("NO_COLOR")
    texts = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    line = "".join(typer.style(printable(t), fg=colour) if colour and coloured else printable(t) for t, colour in texts)
    stream.write(line.rstrip() + "\n")
    stream.flush()


def outlive_terminal() -> None:
    """When it hangs up, go on in silence."""
    signal.signal(signal.SIGHUP, lambda *_: [os.dup2(os.open(os.devnull, os.O_WRONLY), end) for end in (1, 2)])


def line(*pieces: str | tuple[str, str]) -> None:
    _write(sys.stdout, *pieces)


def note(text: str, details: Sequence[str] = (), colour: str = "") -> None:
    """For the person, not for a script. A text that starts with a carriage return is passing progress."""
    if text.startswith("\r"):
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 3
            sys.stderr.write(f"{CLEAR_LINE}  {printable(text[1:])[:width]}\r")
            sys.stderr.flush()
        return
    sys.stderr.write("\033[K" if sys.stderr.isatty() else "")
    _write(sys.stderr, (text, colour))
    for detail in details[:MAX_DETAILS]:
        _write(sys.stderr, f"  {detail}")
    if len(details) > MAX_DETAILS:
        _write(sys.stderr, f"  and {len(details) - MAX_DETAILS} more")


def error(problem: Error) -> None:
    note(f"error: {problem.cause}", problem.details, "red")
    note(problem.remedy)


def json(value: object) -> None:
    import json

    import msgspec

    # In ASCII, so that it is safe on a terminal too.
    sys.stdout.write(json.dumps(msgspec.to_builtins(value), indent=2) + "\n")


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def clipped(text: str, room: int) -> str:
    while width(text) > max(room, 2):
        text = text[:-2] + "…"
    return text


def indented(text: str, room: int, colour: str = "") -> None:
    import textwrap

    for part in textwrap.wrap(text, max((room - 2) * len(text) // max(width(text), 1), 8), break_on_hyphens=False):
        line("  ", (part, colour))


def aligned(
    header: Sequence[str], rows: Sequence[Sequence[str]], colours: dict[str, str] | None = None
) -> list[list[tuple[str, str]]]:
    """A table's lines. Columns that are empty are left out. `colours` goes by a cell's text."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [max(map(width, column)) + 2 for column in columns]
    return [
        [
            (cell + " " * (room - width(cell)), (colours or {}).get(cell, ""))
            for cell, room in zip(cells, widths, strict=True)
        ]
        for cells in zip(*columns, strict=True)
    ]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], colours: dict[str, str] | None = None) -> None:
    for pieces in aligned(header, rows, colours):
        line(*pieces)
