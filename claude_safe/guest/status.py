"""What the agent is doing, by its hooks and by its own report.

A hook writes a word to the state file. What follows the word is the hook's event, a question or an exit status.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import time
from typing import Any

from . import layout

START_SECONDS = 60
UNHEARD_SECONDS = 5  # for an agent to begin the turn that a message asks for; a slash command begins none
MAX_EVENT = 100_000
TAIL = 256 * 1024
PROBLEMS = {"needs-auth": "idle", "turn-failed": "idle", "setup-failed": "exited"}
STARTING = {"starting": "working", "setting-up": "working", "opened": "idle"}
ALIASES = {**PROBLEMS, **STARTING, "background": "working"}
STATES = ("working", "waiting", "idle", "exited")
# Where the agents' events say what they ask, the most telling first.
ASKING = ("question", "command", "fullCommandText", "plan", "file_path", "fileName", "url", "title", "tool_name")

markers: dict[str, str] = {}


def read(path: str) -> str:
    """Unbuffered, since it runs many times a second."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(MAX_EVENT).decode(errors="replace").strip()
    except OSError:
        return ""


def first_pane() -> tuple[str, str]:
    """Its process and its id in tmux. Both are empty until an agent has started."""
    pid, _, pane = read(layout.PANE).partition(" ")
    return pid, pane


def written(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


class Status:
    """Not safe for threads."""

    def __init__(self) -> None:
        self.told: dict[str, Any] = {"state": "", "question": "", "since": 0}
        self.actual = ("", 0.0)  # the state, whatever was sent, and since when
        self.hooked = 0.0
        self.worked_until = 0.0
        self.is_cut_off = False

    def look(self) -> dict[str, Any]:
        pid, pane = first_pane()
        has_pane = pid.isdigit() and os.path.exists(f"/proc/{pid}")
        hooked = written(layout.STATE)
        word, detail = _said(hooked) if has_pane else ("exited", "")
        state = ALIASES.get(word, word if word in STATES else "working")
        # A short turn can begin and end between two looks.
        if state != self.actual[0] or (hooked != self.hooked and state == "idle"):
            self.worked_until = time.time() if self.actual[0] == "working" and word != "opened" else 0
            self.is_cut_off = False
            self.actual = state, time.time()
        self.hooked = hooked
        state, since = self._heeding_messages(*self.actual)
        problem = word if word in PROBLEMS else "failed" if word == "exited" and detail not in ("", "0") else ""
        if self.is_cut_off and state == "idle":
            state, problem = "working", "cut-off"
        is_same = state == self.told["state"] and state != "idle"
        question = _question(state, detail) or (self.told["question"] if is_same else "")
        self.told = {
            "state": state,
            "since": self.told["since"] if is_same and question == self.told["question"] else since,
            "question": question,
            "problem": problem,
            "starting": word in STARTING,
            "pane": has_pane,
            "pane_id": pane or "task",
        }
        return self.told

    def note_absence(self, since: float) -> None:
        """Of the host, and with it the model. A turn that has ended since then did not finish: the agent gave up."""
        self.is_cut_off |= self.worked_until > since + 0.5

    def _heeding_messages(self, state: str, since: float) -> tuple[str, float]:
        """After `send`, the end of the turn before must not pass for the end of the next."""
        sent = written(layout.SENT)
        if not sent or state == "working":
            return state, since
        is_new = since > sent and (state != "idle" or read(layout.SENT) != "working")
        if state == "waiting" and max(since, self.hooked) > sent:
            return state, max(since, self.hooked)
        if is_new or state == "exited" or time.time() - max(sent, since) > UNHEARD_SECONDS:
            os.unlink(layout.SENT)
            self.is_cut_off = False
            return state, since
        return "working", sent


def _said(hooked: float) -> tuple[str, str]:
    """By the agent's hooks, or by its own report if that is newer."""
    word, detail = [*read(layout.STATE).split(None, 1), "", ""][:2]
    if word == "starting" and time.time() - hooked > START_SECONDS:
        return "waiting", ""  # it has not taken the prompt, so a dialog or an error needs the user
    if word in ("working", "waiting", "idle", "opened") and markers and (reported := written(layout.REPORT)):
        with contextlib.suppress(OSError):
            state, line = _reported(reported)
            # A queued message or another tool fires a hook while a dialog is open.
            is_newer = reported >= hooked or (state, word) == ("waiting", "working")
            if is_newer and state and state != ALIASES.get(word, word):
                return state, line
    return word or "working", detail  # the file is empty for a moment while a hook rewrites it


@functools.lru_cache(maxsize=1)
def _reported(_written_at: float) -> tuple[str, str]:
    with open(layout.REPORT, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - TAIL, 0))
        tail = file.read(TAIL)
    place, marker = max((tail.rfind(marker.encode()), marker) for marker in markers)
    line = tail[tail.rfind(b"\n", 0, max(place, 0)) + 1 :].partition(b"\n")[0]
    return markers[marker] if place >= 0 else "", line.decode(errors="replace")


@functools.lru_cache(maxsize=1)
def _question(state: str, detail: str) -> str:
    texts: dict[str, Any] = {}
    try:
        json.loads(detail, object_hook=lambda table: texts.update({**table, **texts}))
    except (ValueError, RecursionError):
        texts = {} if detail.startswith("{") else {"question": detail}  # an event that is too long was cut
    if state == "waiting":
        key = next((key for key in ASKING if isinstance(texts.get(key), str)), "")
        text = texts.get(key, "") if key in ("question", "title", "") else f"Allow {texts[key]}?"
    else:  # with no permission prompts, an agent asks by ending its turn
        last = str(texts.get("last_assistant_message") or "").strip().rpartition("\n")[2]
        text = last if state == "idle" and last.rstrip("*_)").endswith("?") else ""
    return " ".join(text.split())[:300].encode(errors="replace").decode()
