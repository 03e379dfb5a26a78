"""What the sandbox has used: processor time, memory, and the tokens in its agent's own records."""

from __future__ import annotations

import contextlib
import functools
import glob
import json
import os
import threading
from typing import Any

from . import processes

ledger: dict[str, Any] = {}  # an agents.base.Ledger
_turn = threading.Lock()
_offsets: dict[str, int] = {}
_tokens: dict[tuple[str, str], int] = {}


def measure() -> dict[str, float]:
    seconds, memory = 0.0, 0
    for pid in processes.pids():
        with contextlib.suppress(OSError):
            stat = processes.stat(pid)
            seconds, memory = seconds + stat.seconds + stat.children_seconds, memory + stat.memory
    with _turn:
        for path in glob.glob(os.path.expanduser(ledger.get("files", "")), recursive=True):
            with contextlib.suppress(OSError):
                _read_on(path)
        tokens = sum(_tokens.values())
    return {"seconds": seconds, "memory": memory, "tokens": tokens}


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
