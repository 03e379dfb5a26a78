"""The first agent's pane, as a person at its terminal has it."""

import os
import re
import time
from collections.abc import Iterator
from difflib import SequenceMatcher
from types import SimpleNamespace
from typing import Any

import libtmux

from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox.door import Door

HISTORY = 50_000  # lines, as tmux.conf has it
SLACK = 2000
NAMED_KEYS = ["Enter", "Escape", "Tab", "BTab", "Space", "BSpace", "Delete", "Up", "Down", "Left", "Right"]
NAMED_KEYS += ["Home", "End", "PageUp", "PageDown", *(f"F{number}" for number in range(1, 13))]
OTHER_NAMES = {"esc": "Escape", "return": "Enter", "backspace": "BSpace", "ctrl": "C", "alt": "M", "shift": "S"}


class _Server(libtmux.Server):
    """Its commands run in the sandbox, with the door's time limit in place of libtmux's."""

    def __init__(self, door: Door) -> None:
        super().__init__()
        self.door = door

    def cmd(self, cmd: str, *args: Any, target: str | int | None = None, stdin: bytes = b"", **_: Any) -> Any:
        done = self.door.run(["tmux", "-u", cmd, *(["-t", str(target)] if target else []), *map(str, args)], stdin)
        if done.returncode:
            details = done.stderr.decode(errors="replace").splitlines()
            raise Error("The agent's pane is gone.", "`claude-safe start` opens it again.", details)
        return SimpleNamespace(stdout=done.stdout.decode(errors="replace").rstrip().split("\n"), stderr=[])


class Screen:
    def __init__(self, door: Door, pane_id: str) -> None:
        self.door = door.with_patience(10)
        self.server = _Server(self.door)
        self.pane = libtmux.Pane(server=self.server, pane_id=pane_id)

    def lines(self, history: int = 0, coloured: bool = False) -> list[str]:
        """What it shows, after that many lines of its history. Lines that wrapped are whole again."""
        found = self.pane.capture_pane(start=-history, join_wrapped=True, escape_sequences=coloured)
        return [line.rstrip() for line in found or []]

    def new_lines(self) -> Iterator[str]:
        """Each line that appears or changes from now on, as wide as the pane has it."""
        (size, shown), latest = self._rows(0), list[str]()
        while True:
            time.sleep(0.1)
            reach = self._scrolled(size, self._rows(0)[0]) + SLACK
            now, rows = self._rows(reach)
            # Counted again, since more may have scrolled by between the two looks.
            scrolled = min(self._scrolled(size, now), reach)
            before, latest = latest, rows[max(min(now, reach) - scrolled, 0) :]
            settled = latest if latest == before else latest[:-1]  # the last line may be half written
            for change, _, _, first, last in SequenceMatcher(None, shown, settled, autojunk=False).get_opcodes():
                yield from settled[first:last] if change in ("insert", "replace") else ()
            size, shown = now, settled[scrolled:]

    def _scrolled(self, size: int, now: int) -> int:
        """When the history is full, tmux drops a tenth of it."""
        return now - size if now >= size else min((now - size) % (HISTORY // 10), now)

    def _rows(self, history: int) -> tuple[int, list[str]]:
        """With the history's size at the same moment."""
        capture = ("capture-pane", "-p", "-t", str(self.pane.pane_id), "-S", f"-{history}")
        size, *rows = self.pane.cmd("display-message", "-p", "#{history_size}", ";", *capture).stdout
        return int(size) if size.isdigit() else 0, rows

    def _format(self, text: str) -> str:
        return "".join(self.pane.display_message(text, get_text=True))

    def await_interface(self, seconds: float, calm: float) -> None:
        """An agent that is still loading would lose what is typed. It has loaded once its screen stays calm."""
        deadline, before = time.monotonic() + seconds, None
        while time.monotonic() < deadline:
            is_raw = b"-icanon" in self.door.run(["stty", "-aF", self._format("#{pane_tty}")]).stdout
            if (now := self.lines()) == before and any(now) and is_raw:
                return
            before = now
            time.sleep(calm)

    def paste(self, text: str) -> None:
        """From a buffer, so that no byte of it is ever read as a key's name or a command."""
        buffer = f"claude-safe-{os.urandom(4).hex()}"
        self._leave_scrollback()
        self.server.cmd("load-buffer", "-b", buffer, "-", stdin=text.encode(errors="replace"))
        self.pane.paste_buffer(buffer_name=buffer, delete_after=True, bracket=True)

    def press(self, key: str) -> None:
        """One that `key_name` gave."""
        self._leave_scrollback()
        if len(key) == 1:  # tmux would take ; and - for its own
            self.pane.cmd("send-keys", "-H", *key.encode().hex(" ").split())
        else:
            self.pane.send_keys(key, enter=False)

    def _leave_scrollback(self) -> None:
        """While someone has scrolled back, keys would go to tmux itself."""
        self.pane.cmd("copy-mode", "-q")

    def note_sent(self, state: str) -> None:
        """The guest then reports `working` until the agent has dealt with it."""
        self.door.run(["tee", layout.SENT], state.encode())


def key_name(text: str) -> str:
    """tmux's name for a key. It would type any other word letter by letter."""
    if len(text) == 1 and text.isprintable():
        return text
    names = {name.lower(): name for name in NAMED_KEYS} | OTHER_NAMES
    *modifiers, key = [names.get(part, part) for part in re.split(r"[-+]", text.lower())]
    if {*map(str.upper, modifiers)} <= {"C", "M", "S"} and (key in NAMED_KEYS or re.fullmatch(r"[a-z0-9]", key)):
        return "-".join([*map(str.upper, modifiers), key])
    raise Error(f"There is no key '{text}'.", "Give one character, or a name such as Enter, Escape, Down or C-c.")
