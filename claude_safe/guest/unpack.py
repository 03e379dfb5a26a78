"""Receives what sandbox/parcels.py sends. It travels as a command's argument, so it stands alone."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import zlib
from typing import Any

HEADER = struct.Struct("!BI")  # as in wire.py
MORE = 2
SILENCE = 120  # seconds; an engine need not tell us that the host has gone
STAMPS = "/claude-safe/stamps"


def receive() -> tuple[int, bytes]:
    signal.alarm(SILENCE)
    kind, size = HEADER.unpack(sys.stdin.buffer.read(HEADER.size))
    return kind, sys.stdin.buffer.read(size)


def send(payload: bytes) -> None:
    sys.stdout.buffer.write(HEADER.pack(0, len(payload)) + payload)
    sys.stdout.buffer.flush()


def empty(directory: str) -> None:
    """It may be a mount, so it stays."""
    for entry in os.scandir(directory) if os.path.isdir(directory) else ():
        with contextlib.suppress(OSError):
            shutil.rmtree(entry.path, True) if entry.is_dir(follow_symlinks=False) else os.unlink(entry.path)


def unpack(parcel: dict[str, Any]) -> str:
    """Returns what went wrong. It reads to the end either way."""
    for directory in parcel["replaces"]:
        empty(directory)
        os.makedirs(directory, exist_ok=True)
    checksum, unzip = hashlib.sha256(), zlib.decompressobj(31)
    with tempfile.TemporaryFile() as log:
        tar = subprocess.Popen(["tar", "-xf", "-", "-C", "/"], stdin=subprocess.PIPE, stdout=log, stderr=log, bufsize=0)
        assert tar.stdin
        while (frame := receive())[0] == MORE:
            checksum.update(frame[1])
            with contextlib.suppress(BrokenPipeError):
                tar.stdin.write(unzip.decompress(frame[1]))
        tar.stdin.close()
        if tar.wait() or frame[1] != checksum.digest() or not unzip.eof:
            log.seek(0)
            return log.read(2000).decode(errors="replace") or "They were damaged on the way."
    return ""


def main() -> None:
    order, problem = json.loads(receive()[1]), ""
    os.makedirs(STAMPS, exist_ok=True)
    had = os.listdir(STAMPS)
    send(bytes(parcel["stamp"] not in had for parcel in order["parcels"]))
    for parcel in order["parcels"]:
        if parcel["stamp"] not in had:
            problem = unpack(parcel) or problem
    problem = problem or ("" if os.path.exists(order["needs"]) else "lost")
    if not problem:
        for path in [*(f"{STAMPS}/{one['stamp']}" for one in order["parcels"] if one["stamp"]), order["then_touch"]]:
            open(path, "w").close()
    send(problem.encode() or b"done")
    sys.stdin.buffer.read()  # an exec that ends first can lose its last output


if __name__ == "__main__":
    main()
