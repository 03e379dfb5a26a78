"""The sandbox's end of the tunnel, on stdin and stdout. It stands in for sockets that cannot be mounted."""

from __future__ import annotations

import functools
import os
import signal
import sys

from . import layout, mux, sockets
from .wire import Frames


def _read(size: int) -> bytes:
    signal.alarm(mux.SILENCE)  # an engine need not tell us that the host has gone
    return sys.stdin.buffer.read(size)


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _give_up(*_: object) -> None:
    try:
        open(layout.SILENT, "w").close()
    finally:
        os._exit(1)


def main() -> None:
    signal.signal(signal.SIGALRM, _give_up)
    _read(0)
    sys.stdin.buffer.peek()  # type: ignore[union-attr]  # the host speaks first, once it is ready to hear
    tunnel = mux.Mux(Frames(_read, _write), {"door": f"{layout.DOOR}/door"}, first_number=1)
    os.makedirs(layout.GATE, exist_ok=True)
    for name in layout.GATE_SOCKETS:
        sockets.spawn(sockets.serve, sockets.listen(f"{layout.GATE}/{name}"), functools.partial(tunnel.carry, name))
    tunnel.run()
    os._exit(0)
