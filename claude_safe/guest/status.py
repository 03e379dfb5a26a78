"""What the agent is doing, and when its git refs move."""

from __future__ import annotations

import contextlib
import os
import select
import time

from . import layout, sockets

INTERVAL = 0.1


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(4096).strip()
    except OSError:
        return ""


def has_pane() -> bool:
    pid = _read(layout.PANE_PID)
    return pid.isdigit() and os.path.exists(f"/proc/{pid}")


def state() -> str:
    # The file is empty for a moment while a hook rewrites it.
    return (_read(layout.STATE) or "working") if has_pane() else "exited"


def _tip(git_dir: str) -> tuple[str, str]:
    """Read without git, ten times a second. Hooks would miss resets and merges."""
    head = _read(f"{git_dir}/HEAD")
    return head, _read(f"{git_dir}/{head.removeprefix('ref: ')}")


def report(git_dirs: list[str]) -> None:
    """Send the service a byte whenever a tip moves. The open connection tells it that we are alive."""
    while True:
        with contextlib.suppress(OSError), sockets.connect(f"{layout.GATE}/status") as service:
            told = None
            while not select.select([service], [], [], INTERVAL)[0]:
                tips = [_tip(git_dir) for git_dir in git_dirs]
                if tips != told:
                    service.sendall(b".")
                    told = tips
        time.sleep(INTERVAL)
