"""The sandbox's processes."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import NamedTuple

GRACE = 1.5  # seconds for an agent to save its conversation


class Stat(NamedTuple):
    name: bytes
    parent: int
    seconds: float  # of processor time
    children_seconds: float  # of those that have ended
    memory: int
    started: int  # clock ticks after boot
    is_zombie: bool


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def stat(pid: int) -> Stat:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        name, _, rest = file.read().partition(b"(")[2].rpartition(b")")
    fields = rest.split()
    own, children = (sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") for ticks in (fields[11:13], fields[13:15]))
    memory = int(fields[21]) * os.sysconf("SC_PAGESIZE")
    return Stat(name, int(fields[1]), own, children, memory, int(fields[19]), fields[0] == b"Z")


def seconds_queued(pid: int) -> float:
    """How long it has waited for a core. Not every kernel counts that."""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/{pid}/schedstat", "rb", buffering=0) as file:
        return int(file.read().split()[1]) / 1e9
    return 0


def _others() -> list[int]:
    spared = {1, os.getpid(), os.getppid()}
    return [pid for pid in pids() if pid not in spared and _is_ours(pid)]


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
    """But for the guest, so that the files hold still."""
    for ending in (signal.SIGHUP, signal.SIGTERM), (signal.SIGKILL,):
        for pid in _others():
            with contextlib.suppress(OSError):
                for number in ending:
                    os.kill(pid, number)
        deadline = time.monotonic() + GRACE
        while _others() and time.monotonic() < deadline:
            time.sleep(0.002)
