"""Watches the agent's state and the git refs, and tells whoever follows them."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import threading
import time
from typing import Any

from . import layout, mux, sockets, status

INTERVAL = 0.08
MOVED, CHANGED = b".", b"!"  # to the service: a tip, or the state

_status = status.Status()
_changed = threading.Condition()


def state() -> dict[str, Any]:
    with _changed:
        before = _status.told
        if _status.look() != before:
            _changed.notify_all()
        return _status.told


def next_state(known: dict[str, Any], seconds: float) -> dict[str, Any]:
    with _changed:
        _changed.wait_for(lambda: _status.told != known, seconds)
        return _status.told


def _tip(git_dir: str) -> tuple[str, str]:
    """Read without git, many times a second. Hooks would miss resets and merges."""
    head = status.read(f"{git_dir}/HEAD")
    return head, status.read(f"{git_dir}/{head.removeprefix('ref: ')}")


def watch(git_dirs: list[str], may_be_cut_off: bool) -> None:
    """The open connection tells the service that we are alive."""
    sockets.spawn(_show_in_tmux)
    last_heard = time.time()
    while True:
        with contextlib.suppress(OSError), sockets.connect(f"{layout.GATE}/status") as service:
            try:
                _report(service, git_dirs)
            finally:
                was_silent = time.time() - status.written(layout.SILENT) < 1
                last_heard = time.time() - mux.SILENCE * was_silent
        if state() and may_be_cut_off:
            _status.note_absence(last_heard)
        time.sleep(INTERVAL)


def _report(service: socket.socket, git_dirs: list[str]) -> None:
    told: dict[bytes, object] = {}
    while not select.select([service], [], [], INTERVAL)[0]:
        now = {CHANGED: state(), MOVED: [_tip(git_dir) for git_dir in git_dirs]}
        service.sendall(b"".join(sign for sign in now if now[sign] != told.get(sign)))
        told = dict(now)


def _show_in_tmux() -> None:
    known: dict[str, Any] = {}
    while True:
        before, known = known, next_state(known, 3600)
        if known.get("pane") and (known["state"], True) != (before.get("state"), before.get("pane")):
            with contextlib.suppress(OSError):
                argv = ["tmux", "set-option", "-gq", "@state", known["state"]]
                os.waitpid(os.posix_spawnp("tmux", argv, os.environ), 0)
