"""The list of tasks."""

from pathlib import Path

from rich.text import Text
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from claude_safe.tasks import summary
from claude_safe.tasks.listing import Row
from claude_safe.text import STATE_COLOURS, printable

Cells = tuple[tuple[str, str], ...]  # each with its colour
MAX_NAME = 28


class Tasks(OptionList):
    DEFAULT_CSS = """
    Tasks, Tasks:focus { border: none; padding: 0; height: auto; max-height: 40%; scrollbar-size-vertical: 1; }
    Tasks { text-wrap: nowrap; text-overflow: ellipsis; }
    Tasks:focus > .option-list--option-highlighted { background: $primary 30%; color: $foreground; }
    """

    def __init__(self, names_repo: bool) -> None:
        super().__init__()
        self.names_repo = names_repo
        self.rows: list[Row] = []
        self.drawn: list[Text] = []

    @property
    def selected(self) -> Row | None:
        return self.rows[self.highlighted] if self.rows and self.highlighted is not None else None

    def show(self, rows: list[Row]) -> None:
        """The cursor stays with its task when the order changes, so a key never hits another."""
        chosen, place = self.selected, self.highlighted or 0
        lines = _laid_out([self._cells(row) for row in rows], self.app.size.width)
        if len(lines) != len(self.drawn):
            self.set_options(map(Option, lines))
        else:
            for number, (line, before) in enumerate(zip(lines, self.drawn, strict=True)):
                if line != before:
                    self.replace_option_prompt_at_index(number, line)
        self.rows, self.drawn = rows, lines
        if rows:
            ids = [row.id for row in rows]
            self.highlighted = ids.index(chosen.id) if chosen and chosen.id in ids else min(place, len(rows) - 1)

    def _cells(self, row: Row) -> Cells:
        return (
            (f"{Path(row.checkout).name}: " * self.names_repo + row.name, ""),
            (summary.state(row), STATE_COLOURS.get(row.state, "")),
            (row.agent + f" on {row.machine}" * bool(row.machine), ""),
            (summary.commits(row), ""),
            (summary.lines(row), ""),
            next(iter(summary.notes(row)), ("", "")),
        )


def _laid_out(rows: list[Cells], room: int) -> list[Text]:
    """On a narrow screen, the note matters more than the columns between."""
    kept = range(6) if room >= 70 else (0, 1, 5)
    texts = [[Text(printable(cells[column][0]), cells[column][1]) for column in kept] for cells in rows]
    for column in list(zip(*texts, strict=True))[:-1]:
        if width := min(max(text.cell_len for text in column), MAX_NAME, room // 2 - 2):
            for text in column:
                text.truncate(width, overflow="ellipsis", pad=True)
                text.append("  ")
    return [Text.assemble(" ", *cells) for cells in texts]
