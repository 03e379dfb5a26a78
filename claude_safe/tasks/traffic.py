"""A task's network log. It has hosts and sizes, and never a path or a header."""

import os
import time
from contextlib import suppress
from typing import Literal

import msgspec

from claude_safe.system import write_atomically
from claude_safe.tasks.record import Task

MAX_BYTES = 1 << 20  # in each of two files
RECENT = 900  # seconds for which `ls` shows a denial
Verdict = Literal["allowed", "keyed", "denied", "failed"]


class Entry(msgspec.Struct):
    time: float
    task: str
    host: str
    port: int
    verdict: Verdict
    sent: int = 0
    received: int = 0

    @property
    def pattern(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in (80, 443) else f"{host}:{self.port}"


def append(task: Task, entry: Entry) -> None:
    older, current = task.live_dir / "net.log.1", task.live_dir / "net.log"
    with suppress(OSError), current.open("ab") as log:  # a full disk must not stop the traffic
        log.write(msgspec.json.encode(entry) + b"\n")
        if log.tell() > MAX_BYTES:
            current.replace(older)
        if entry.verdict == "denied" and entry.pattern not in (recent := denials(task)) and len(recent) < 20:
            write_atomically(task.run_dir / "denied", "\n".join([*recent, entry.pattern]).encode())


def denials(task: Task) -> list[str]:
    file = task.run_dir / "denied"
    with suppress(FileNotFoundError):
        if time.time() - file.stat().st_mtime < RECENT:
            return file.read_text().split()
    return []


def forget_denials(task: Task, patterns: list[str]) -> None:
    if recent := denials(task):
        write_atomically(task.run_dir / "denied", "\n".join(one for one in recent if one not in patterns).encode())


class Reader:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.offsets: dict[int, int] = {}  # by inode, which a file keeps when it becomes the older one

    def more(self) -> list[Entry]:
        """What has been written since the last call."""
        entries, offsets = [], {}
        for name in ("net.log.1", "net.log"):
            with suppress(FileNotFoundError), (self.task.directory / name).open("rb") as log:
                inode = os.fstat(log.fileno()).st_ino
                start = log.seek(self.offsets.get(inode, 0))
                whole = log.read().rpartition(b"\n")
                offsets[inode] = start + len(whole[0] + whole[1])
                for line in whole[0].splitlines():
                    with suppress(msgspec.DecodeError):  # cut short by a full disk
                        entries.append(msgspec.json.decode(line, type=Entry))
        self.offsets = offsets
        return entries
