"""Slows a pane that prints without end, which would else take two cores: its own and tmux's.

tmux has no limit on what it reads. So it is paused in short spells, and the writer then waits on its terminal.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time

from . import processes, status

SPELLS, PAUSE, RUN = 10, 0.09, 0.01  # together a second
IDLE = 0.015  # seconds of work in one; the pauses alone make an idle tmux queue for a core


def watch() -> None:
    while True:
        with contextlib.suppress(OSError, ValueError):  # there is no pane yet, or tmux has ended
            pid, _ = status.first_pane()
            _pace(processes.stat(int(pid)).parent)
        time.sleep(1)


def _seconds_used(server: int) -> float:
    stat = processes.stat(server)
    if not stat.name.startswith(b"tmux"):
        raise ProcessLookupError
    return stat.seconds


def _pace(server: int) -> None:
    """It counts as flooded while it uses a core, or queues for one, for half of the time that it may run."""
    used, queued, is_flooded = _seconds_used(server), processes.seconds_queued(server), False
    os.kill(server, signal.SIGCONT)  # an earlier guest may have been killed during a pause
    while True:
        awake = _hold_back(server) if is_flooded else _let_run()
        ran, waited = _seconds_used(server) - used, processes.seconds_queued(server) - queued
        used, queued = used + ran, queued + waited
        is_flooded = ran > IDLE and ran + waited >= awake / 2


def _let_run() -> float:
    time.sleep(1)
    return 1


def _hold_back(server: int) -> float:
    for _ in range(SPELLS):
        os.kill(server, signal.SIGSTOP)
        time.sleep(PAUSE)
        os.kill(server, signal.SIGCONT)
        time.sleep(RUN)
    return SPELLS * RUN
