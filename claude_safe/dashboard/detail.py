"""The lower part of the dashboard: the selected task's screen, diff or network log."""

import threading
from contextlib import suppress
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Static

from claude_safe.dashboard import panels
from claude_safe.errors import Error
from claude_safe.tasks import summary
from claude_safe.tasks.context import Context
from claude_safe.tasks.listing import Row
from claude_safe.tasks.record import Task
from claude_safe.text import printable

TABS = ("screen", "diff", "network")
BUSY, CALM = 0.25, 1.0  # seconds between looks, while the panel changes and while it does not


class Subject(NamedTuple):
    task: Task
    row: Row
    tab: str

    @property
    def key(self) -> tuple[str, str]:
        return self.row.id, self.tab


class Detail(Vertical):
    DEFAULT_CSS = """
    Detail #tabs { background: $panel; link-style: none; }
    Detail #notes { max-height: 5; }
    Detail #body { min-height: 100%; }
    Detail VerticalScroll { scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """

    class Fetched(Message):
        def __init__(self, subject: Subject, body: Text | None, usage: str) -> None:
            super().__init__()
            self.subject, self.body, self.usage = subject, body, usage

    def __init__(self, ctx: Context) -> None:
        super().__init__()
        self.ctx = ctx
        self.subject: Subject | None = None
        self.usage = ""
        self.is_stale = threading.Event()
        self.has_ended = False

    def compose(self) -> ComposeResult:
        yield Static(id="tabs")
        yield Static(id="notes")
        with VerticalScroll(can_focus=False):
            yield Static(id="body")

    def end(self) -> None:
        self.has_ended = True

    def page(self, step: int) -> None:
        scroll = self.query_one(VerticalScroll)
        scroll.scroll_page_down(animate=False) if step > 0 else scroll.scroll_page_up(animate=False)

    def show(self, subject: Subject | None) -> None:
        before, self.subject = self.subject, subject
        if subject and before and subject[1:] == before[1:]:
            return
        if not (subject and before and subject.key == before.key):
            self.usage = ""
            self.query_one("#body", Static).update("" if subject else "There are no tasks. Press n to start one.")
            scroll = self.query_one(VerticalScroll)
            scroll.scroll_home(animate=False, immediate=True)
            scroll.anchor(bool(subject and subject.tab != "diff"))
        notes = [Text(printable(text), colour) for text, colour in summary.notes(subject.row)] if subject else []
        self.query_one("#notes", Static).update(Text("\n").join(notes))
        self.query_one("#notes").display = bool(notes)
        self._show_tabs()
        self.is_stale.set()

    def _show_tabs(self) -> None:
        current = self.subject.tab if self.subject else ""
        labels = (
            f"[@click=app.tab('{tab}')][{'b reverse' if tab == current else 'none'}] {number} {tab.title()} [/][/]"
            for number, tab in enumerate(TABS, 1)
        )
        self.query_one("#tabs", Static).update(f"{''.join(labels)} [dim]{self.usage.replace(' ', chr(0xA0))}[/]")

    def on_detail_fetched(self, fetched: Fetched) -> None:
        if self.subject and fetched.subject.key == self.subject.key:
            if fetched.body is not None:
                self.query_one("#body", Static).update(fetched.body)
            if fetched.usage != self.usage:
                self.usage = fetched.usage
                self._show_tabs()

    def keep_fetching(self) -> None:
        pause, fetcher = CALM, None
        while not self.has_ended:
            is_new = self.is_stale.wait(pause)
            self.is_stale.clear()
            if subject := self.subject:
                if not fetcher or fetcher.key != subject.key:
                    fetcher = _Fetcher(self.ctx, subject)
                before, body = fetcher.usage, fetcher.fetch(subject, self.size.width - 1)
                if body is not None or fetcher.usage != before or is_new:
                    self.post_message(self.Fetched(subject, fetcher.body if is_new else body, fetcher.usage))
                pause = CALM if body is None else BUSY


class _Fetcher:
    """For one tab of one task."""

    def __init__(self, ctx: Context, subject: Subject) -> None:
        self.ctx = ctx
        self.key = subject.key
        self.network, self.meter = panels.Network(subject.task), panels.Meter(subject.task)
        self.source: object = None  # what the body was made from
        self.body, self.usage = Text(), ""

    def fetch(self, subject: Subject, width: int) -> Text | None:
        """Nothing, if it is as it was."""
        before = self.body
        try:
            self._update(subject, width)
        except (Error, OSError) as error:
            self.body = Text(printable(f"{error} {getattr(error, 'remedy', '')}"), "yellow")
        with suppress(Error, OSError):
            self.usage = "" if subject.row.state == "stopped" else self.meter.text()
        return None if self.body == before else self.body

    def _update(self, subject: Subject, width: int) -> None:
        task, row, tab = subject
        if tab == "network":
            self.body = self.network.text()
        elif tab == "diff":
            if (source := (row.ahead, row.behind, row.added, row.deleted, row.since)) != self.source:
                self.source = source
                self.body = panels.diff(self.ctx, task)
        elif not (hello := task.door.hello()) or not hello.pane:
            self.source, self.body = None, Text("No agent is running. Enter starts it.")
        elif (text := panels.screen(task, hello.pane_id, width)) != self.source:
            self.source, self.body = text, Text.from_ansi(text)
