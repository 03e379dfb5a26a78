"""The dashboard's screen and keys."""

import copy
import queue
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.events import Click
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from claude_safe.dashboard.detail import TABS, Detail, Subject
from claude_safe.dashboard.feed import Feed
from claude_safe.dashboard.table import Tasks
from claude_safe.errors import Error
from claude_safe.system import unheard
from claude_safe.tasks import alerts
from claude_safe.tasks.context import Context
from claude_safe.tasks.listing import Row
from claude_safe.tasks.record import Task
from claude_safe.text import printable

if TYPE_CHECKING:
    from claude_safe.dashboard.actions import Actions

# Each key, its word and its action.
KEYS = [
    ("enter", "attach", "attach"),
    ("a", "answer", "act('answer')"),
    ("n", "new", "new"),
    ("m", "merge", "act('merge')"),
    ("y", "sync", "act('sync')"),
    ("s", "stop", "act('stop')"),
    ("x", "remove", "act('remove')"),
    ("h", "allow", "act('allow')"),
    ("q", "quit", "quit"),
]


class Listed(Message):
    def __init__(self, rows: list[Row]) -> None:
        super().__init__()
        self.rows = rows


class Dashboard(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = "#keys { dock: bottom; background: $panel; padding: 0 1; link-style: none; }"
    BINDINGS = [
        *(Binding(key, action, priority=key == "enter") for key, _, action in KEYS),
        *(Binding(str(number), f"tab('{tab}')") for number, tab in enumerate(TABS, 1)),
        *(Binding(key, f"move({step})") for key, step in (("j", 1), ("k", -1))),
        *(
            Binding(key, f"page({step})", priority=True)
            for key, step in (("pagedown", 1), ("space", 1), ("pageup", -1))
        ),
        Binding("ctrl+c", "quit"),
    ]

    def __init__(self, ctx: Context, everywhere: bool = False) -> None:
        super().__init__()
        self.ctx = replace(ctx, say=self._say)
        self.feed = Feed(self.ctx, everywhere)
        self.tasks = Tasks(names_repo=everywhere or not (ctx.repo or ctx.here))
        self.detail = Detail(replace(ctx, say=unheard))
        self.tab = TABS[0]
        self.failure: Exception | None = None
        self.questions: list[queue.SimpleQueue[Any]] = []

    def compose(self) -> ComposeResult:
        yield self.tasks
        yield self.detail
        hints = (f"[@click=app.{action}][b]{key}[/]:{word}[/]" for key, word, action in KEYS)
        yield Static(" ".join(hints), id="keys")

    def on_mount(self) -> None:
        self.on_listed(Listed(self.feed.first()))
        self.call_after_refresh(self._go_live)

    def _go_live(self) -> None:
        """After the first frame, which it would hold up."""
        alerts.note_terminal(self.ctx.store.root)
        sys.stdout.encoding = "utf-8"  # type: ignore[misc]  # libtmux asks for it, and Textual's stand-in has none
        for job in (self.detail.keep_fetching, lambda: self.feed.run(lambda rows: self.post_message(Listed(rows)))):
            threading.Thread(target=self._end_if_it_fails, args=[job], daemon=True).start()

    def _end_if_it_fails(self, job: Callable[[], object]) -> None:
        """Or the screen would go stale without a word."""
        try:
            job()
        except Exception as error:
            self.failure = error
            self.call_later(self.exit)

    def on_unmount(self) -> None:
        self.feed.close()
        self.detail.end()
        for question in self.questions:
            question.put(None)

    def on_listed(self, listed: Listed) -> None:
        self.tasks.show(listed.rows)
        self._show_selected()

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self.tasks.show(self.tasks.rows))

    def on_option_list_option_highlighted(self) -> None:
        self._show_selected()

    def on_click(self, click: Click) -> None:
        if click.widget is self.tasks and click.chain == 2:
            self.action_attach()

    def _selected(self) -> tuple[Task, Row] | None:
        """A copy, since operations change the record that they are given."""
        row = self.tasks.selected
        task = self.feed.tasks.get(row.id) if row else None
        return (copy.deepcopy(task), row) if task and row else None

    def _show_selected(self) -> None:
        chosen = self._selected()
        self.detail.show(Subject(*chosen, self.tab) if chosen else None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While a dialog is open, the keys are its own."""
        return len(self.screen_stack) == 1 or action in ("quit", "focus_next", "focus_previous")

    def action_tab(self, tab: str) -> None:
        self.tab = tab
        self._show_selected()

    def action_move(self, step: int) -> None:
        self.tasks.action_cursor_down() if step > 0 else self.tasks.action_cursor_up()

    def action_page(self, step: int) -> None:
        self.detail.page(step)

    def action_new(self) -> None:
        self._in_background(lambda actions: actions.new())

    def action_act(self, name: str) -> None:
        if chosen := self._selected():
            self._in_background(lambda actions: getattr(actions, name)(*chosen))

    def action_attach(self) -> None:
        if chosen := self._selected():
            self._in_background(lambda actions: actions.attach(chosen[0], self._lend_terminal))

    def _lend_terminal(self, use: Callable[[], object]) -> None:
        """From a thread. Textual would stay suspended after an error."""

        def lend() -> Error | None:
            with self.suspend():
                try:
                    use()
                except Error as error:
                    return error
            return None

        if error := self.call_from_thread(lend):
            raise error

    def _in_background(self, act: Callable[["Actions"], str]) -> None:
        def work() -> None:
            from claude_safe.dashboard.actions import Actions

            actions = Actions(self.ctx, self._ask)
            try:
                self._say(act(actions))
            except (Error, OSError) as error:
                actions.explain(error)

        self.run_worker(work, thread=True)

    def _ask(self, dialog: Callable[[], Screen[Any]]) -> Any:
        """From a thread. Leaving the dashboard counts as no answer."""
        answer: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.questions.append(answer)
        if not self.call_later(lambda: self.push_screen(dialog(), answer.put)):
            return None
        return answer.get()

    def _say(self, text: str) -> None:
        if text and not text.startswith("\r"):
            self.notify(printable(text), markup=False)
