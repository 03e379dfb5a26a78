"""What the agent is doing, and when its git refs move."""

from __future__ import annotations

import contextlib
import os
import select
import time

from . import layout, sockets

INTERVAL = 0.1
START_SECONDS = 60
TAIL = 256 * 1024
ALIASES = {"starting": "working", "background": "working", "needs-auth": "idle"}
ALIASES |= {"setting-up": "working", "setup-failed": "exited"}
PROBLEMS = ("needs-auth", "setup-failed")
markers: dict[str, str] = {}


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(4096).strip()
    except OSError:
        return ""


def has_pane() -> bool:
    pid = _read(layout.PANE_PID)
    return pid.isdigit() and os.path.exists(f"/proc/{pid}")


def state() -> dict[str, object]:
    said = _said() if has_pane() else "exited"
    return {"state": ALIASES.get(said, said), "problem": said if said in PROBLEMS else "", "pane": has_pane()}


def _said() -> str:
    """By the agent's hooks, or by its own report if that is newer."""
    hooked = _read(layout.STATE) or "working"  # the file is empty for a moment while a hook rewrites it
    with contextlib.suppress(OSError, ValueError):
        if hooked == "starting" and time.time() - os.stat(layout.STATE).st_mtime > START_SECONDS:
            return "waiting"  # it has not taken the prompt, so a dialog or an error needs the user
        if (
            hooked in ("working", "waiting", "idle")
            and os.stat(layout.REPORT).st_mtime >= os.stat(layout.STATE).st_mtime
        ):
            return _reported() or hooked
    return hooked


def _reported() -> str:
    with open(layout.REPORT, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - TAIL, 0))
        tail = file.read(TAIL)
    place, marker = max((tail.rfind(marker.encode()), marker) for marker in markers)
    return markers[marker] if place >= 0 else ""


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
