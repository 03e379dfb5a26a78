"""The dashboard's questions. Escape leaves each of them with nothing done."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.events import Paste
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from claude_safe.text import printable

Answer = TypeVar("Answer")
MAX_DETAILS = 200


class _Dialog(ModalScreen[Answer | None]):
    DEFAULT_CSS = """
    _Dialog { align: center middle; }
    _Dialog > VerticalScroll { width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1; }
    _Dialog > VerticalScroll { border: round $primary; background: $surface; border-subtitle-color: $text-muted; }
    _Dialog OptionList, _Dialog OptionList:focus { border: none; margin-top: 1; padding: 0; }
    _Dialog Input { margin-top: 1; }
    """
    BINDINGS = [("escape", "dismiss")]

    def __init__(self, question: str, details: Sequence[str]) -> None:
        super().__init__()
        more = [f"and {len(details) - MAX_DETAILS} more"] if len(details) > MAX_DETAILS else []
        lines = [Text(printable(line)) for line in [*details[:MAX_DETAILS], *more]]
        self.text = Text("\n").join([Text(printable(question), "bold"), *lines])

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as frame:
            frame.border_subtitle = "Esc: back"
            yield Static(self.text)
            yield from self.controls()

    def controls(self) -> ComposeResult:
        yield from ()


class Choice(_Dialog[str]):
    """Gives the chosen label. Put the harmless one first, where Enter finds it."""

    def __init__(self, question: str, details: Sequence[str], labels: Sequence[str]) -> None:
        super().__init__(question, details)
        self.labels = labels

    def controls(self) -> ComposeResult:
        yield OptionList(*(Text(printable(label)) for label in self.labels))

    def on_option_list_option_selected(self, chosen: OptionList.OptionSelected) -> None:
        chosen.stop()
        self.dismiss(self.labels[chosen.option_index])


class Form(_Dialog[list[str]]):
    """Enter goes on to the next field, and after the last gives them all."""

    def __init__(self, question: str, details: Sequence[str], fields: Mapping[str, str]) -> None:
        super().__init__(question, details)
        self.inputs = [_Field(value, label, compact=True) for label, value in fields.items()]

    def controls(self) -> ComposeResult:
        yield from self.inputs

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        if submitted.input is self.inputs[-1]:
            self.dismiss([field.value.replace(_Field.BREAK, "\n") for field in self.inputs])
        else:
            self.focus_next()


class _Field(Input):
    BREAK = "⏎"

    def _on_paste(self, event: Paste) -> None:
        """Textual's own would drop all but the first line."""
        event.prevent_default().stop()
        self.replace(self.BREAK.join(map(printable, event.text.splitlines())), *self.selection)
