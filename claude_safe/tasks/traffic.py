"""A task's network log. It has hosts and sizes, and never a path or a header."""

import time
from contextlib import suppress
from pathlib import Path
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


def files(task: Task) -> list[Path]:
    return [task.directory / "net.log.1", task.directory / "net.log"]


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


def read(task: Task) -> list[Entry]:
    entries = []
    for file in files(task):
        with suppress(FileNotFoundError):
            for line in file.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # still being written
                    entries.append(msgspec.json.decode(line, type=Entry))
    return entries
