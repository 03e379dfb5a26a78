"""A task's row in words. `ls` and the dashboard show the same ones."""

from claude_safe.tasks.listing import Row
from claude_safe.text import age

SHOWN = 3


def state(row: Row) -> str:
    return f"{row.state} {age(row.since)}" if row.since else row.state


def commits(row: Row) -> str:
    return " ".join(f"{arrow}{number}" for arrow, number in (("↑", row.ahead), ("↓", row.behind)) if number)


def lines(row: Row) -> str:
    return f"+{row.added} -{row.deleted}" if row.added or row.deleted else ""


def _some(items: list[str]) -> str:
    return ", ".join(items[:SHOWN]) + f" and {len(items) - SHOWN} more" * (len(items) > SHOWN)


def notes(row: Row) -> list[tuple[str, str]]:
    """What the user should know beyond the columns, each with its colour."""
    by_files: dict[str, list[str]] = {}
    for conflict in row.conflicts:
        by_files.setdefault(_some(conflict.files), []).append(conflict.other)
    conflicts = [f"conflicts with {_some(others)}: {files}" for files, others in by_files.items()]
    found = [
        (row.question and f"asks: {row.question}", "yellow"),
        (", ".join(row.problems), "red"),
        *((text, "magenta") for text in conflicts[:SHOWN]),
        (f"and with {_some([one for rest in [*by_files.values()][SHOWN:] for one in rest])}", "magenta")
        if len(conflicts) > SHOWN
        else ("", ""),
        (f"denied: {_some(row.denied[::-1])}" if row.denied else "", "yellow"),
    ]
    return [(text, colour) for text, colour in found if text]
