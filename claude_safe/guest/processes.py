"""Ends everything in the sandbox but the guest, so that the files hold still."""

from __future__ import annotations

import contextlib
import os
import signal
import time

GRACE = 1.5  # seconds for an agent to save its conversation


def _others() -> list[int]:
    spared = {1, os.getpid(), os.getppid()}
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if pid not in spared and _is_ours(pid)]


def _is_ours(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            command = file.read()
    except OSError:
        return False
    # A zombie has no command, and the tunnel carries our answer.
    return bool(command) and b"guest.tunnel" not in command


def end_all() -> None:
    for ending in (signal.SIGHUP, signal.SIGTERM), (signal.SIGKILL,):
        for pid in _others():
            with contextlib.suppress(OSError):
                for number in ending:
                    os.kill(pid, number)
        deadline = time.monotonic() + GRACE
        while _others() and time.monotonic() < deadline:
            time.sleep(0.002)
