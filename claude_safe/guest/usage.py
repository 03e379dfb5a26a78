"""What the sandbox has used: processor time, memory, and the tokens in its agent's own records."""

from __future__ import annotations

import contextlib
import functools
import glob
import json
import os
import threading
from typing import Any

ledger: dict[str, Any] = {}  # an agents.base.Ledger
_turn = threading.Lock()
_offsets: dict[str, int] = {}
_tokens: dict[tuple[str, str], int] = {}


def measure() -> dict[str, float]:
    ticks = pages = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            ticks += sum(map(int, fields[11:15]))  # with the children that have ended
            pages += int(fields[21])
    with _turn:
        for path in glob.glob(os.path.expanduser(ledger.get("files", "")), recursive=True):
            with contextlib.suppress(OSError):
                _read_on(path)
        tokens = sum(_tokens.values())
    return {"seconds": ticks / os.sysconf("SC_CLK_TCK"), "memory": pages * os.sysconf("SC_PAGESIZE"), "tokens": tokens}


def _read_on(path: str) -> None:
    with open(path, "rb") as file:
        file.seek(_offsets.setdefault(path, 0))
        for line in file:
            if not line.endswith(b"\n"):
                return
            _offsets[path] += len(line)
            with contextlib.suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                counts = _at(entry, ledger["counts"])
                key = str(_at(entry, ledger["key"])) if ledger["key"] else ""
                _tokens[path, key] = sum(int(counts.get(name) or 0) for name in ledger["names"])


def _at(entry: Any, path: str) -> Any:
    return functools.reduce(lambda table, name: table[name], path.split("."), entry)
