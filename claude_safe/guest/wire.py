"""Frames on a socket: what both the door and the tunnel are made of."""

from __future__ import annotations

import contextlib
import socket
import struct
import threading
from collections.abc import Callable

CHUNK = 256 * 1024
MAX_FRAME = 4 * 1024 * 1024  # above the kernel's limit for a command line
FOLLOW_SECONDS = 20
HEADER = struct.Struct("!BI")

# The guest greets with HELLO. The host may then send one RUN; an empty STDIN ends the input.
HELLO, RUN, STDIN, RESIZE, STDOUT, STDERR, EXIT = range(7)


class Frames:
    def __init__(self, read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
        """Both functions wait for all of their bytes."""
        self._read_some = read
        self._write = write
        self._sending = threading.Lock()

    def send(self, kind: int, payload: bytes = b"") -> None:
        with self._sending:
            self._write(HEADER.pack(kind, len(payload)) + payload)

    def receive(self) -> tuple[int, bytes]:
        kind, size = HEADER.unpack(self._read(HEADER.size))
        if size > MAX_FRAME:
            raise ConnectionError("an oversized frame arrived")
        return kind, self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._read_some(size)
        if len(data) < size:
            raise ConnectionError("the connection ended")
        return data


class Wire(Frames):
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._reader = connection.makefile("rb")
        super().__init__(self._reader.read, connection.sendall)

    def close(self) -> None:
        hang_up(self.socket)
        self._reader.close()
        self.socket.close()


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    """Unlike closing, this also wakes a thread that is waiting on the socket."""
    with contextlib.suppress(OSError):
        connection.shutdown(how)
