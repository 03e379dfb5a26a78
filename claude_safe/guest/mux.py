"""Many socket connections over one stream. Both ends of the tunnel run this.

It is our own because the guest has only the standard library, and an image need not have SSH.
"""

from __future__ import annotations

import contextlib
import itertools
import queue
import socket
import struct
import threading

from . import sockets
from .wire import CHUNK, Frames, hang_up

OPEN, DATA, TAKEN, CLOSE, PING = range(5)  # an empty DATA ends one direction
NUMBER = struct.Struct("!I")
WINDOW = 2 * CHUNK  # bytes in flight per connection, so that a slow reader holds up no other
MAX_STREAMS = 320
HEARTBEAT = 2  # seconds
SILENCE = 10  # seconds after which the other end counts as gone, as after a laptop's sleep


class Mux:
    def __init__(self, frames: Frames, targets: dict[str, str], first_number: int) -> None:
        """`targets` are the sockets here that the other end may ask for. One end counts odd, the other even."""
        self.frames = frames
        self.targets = targets
        self.numbers = itertools.count(first_number, 2)
        self.streams: dict[int, _Stream] = {}
        self.ended = threading.Event()

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        self.frames.send(kind, NUMBER.pack(number) + payload)

    def carry(self, name: str, connection: socket.socket) -> None:
        """Join a connection here to the other end's socket of that name."""
        stream = _Stream(self, next(self.numbers))
        with connection:
            if len(self.streams) < MAX_STREAMS:
                self.streams[stream.number] = stream
                self.send(OPEN, stream.number, name.encode())
                stream.pump(connection)

    def _accept(self, stream: _Stream, name: str) -> None:
        try:
            connection = sockets.connect(self.targets.get(name, ""))
        except OSError:
            stream.finish()
        else:
            with connection:
                stream.pump(connection)

    def run(self) -> None:
        """Until the other end goes, or breaks the rules."""
        sockets.spawn(self._beat)
        try:
            with contextlib.suppress(OSError, ValueError, struct.error):
                while True:
                    kind, payload = self.frames.receive()
                    self._handle(kind, NUMBER.unpack_from(payload)[0], payload[NUMBER.size :])
        finally:
            self.ended.set()
            for stream in list(self.streams.values()):
                stream.cut()

    def _beat(self) -> None:
        while not self.ended.is_set():
            self.send(PING, 0)
            self.ended.wait(HEARTBEAT)

    def _handle(self, kind: int, number: int, payload: bytes) -> None:
        stream = self.streams.get(number)
        if kind == OPEN:
            if stream or len(self.streams) >= 2 * MAX_STREAMS:
                raise ValueError("too many connections")
            self.streams[number] = _Stream(self, number)
            sockets.spawn(self._accept, self.streams[number], payload.decode())
        elif stream and kind == DATA:
            stream.arrive(payload)
        elif stream and kind == TAKEN:
            stream.credit(NUMBER.unpack(payload)[0])
        elif stream and kind == CLOSE:
            stream.cut()


class _Stream:
    def __init__(self, mux: Mux, number: int) -> None:
        self.mux = mux
        self.number = number
        self.arrivals: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.changed = threading.Condition()
        self.unread = 0  # bytes from the other end that wait here
        self.room = WINDOW  # bytes that the other end will take
        self.is_cut = self.is_complete = False

    def arrive(self, data: bytes) -> None:
        with self.changed:
            self.unread += len(data)
            if self.unread > WINDOW or self.is_complete:
                raise ValueError("the window was overrun")
            self.is_complete = not data
        self.arrivals.put(data)

    def credit(self, size: int) -> None:
        with self.changed:
            self.room += size
            self.changed.notify()

    def cut(self) -> None:
        """What has arrived is still delivered."""
        with self.changed:
            if not self.is_cut:
                self.is_cut = True
                self.arrivals.put(None)
            self.changed.notify()

    def finish(self) -> None:
        self.mux.streams.pop(self.number, None)
        self.mux.send(CLOSE, self.number)

    def pump(self, connection: socket.socket) -> None:
        delivery = sockets.spawn(self._deliver, connection)
        try:
            with contextlib.suppress(OSError):
                while (size := self._await_room()) and (data := connection.recv(size)):
                    self.credit(-len(data))
                    self.mux.send(DATA, self.number, data)
            self.mux.send(DATA, self.number)
            delivery.join()
        finally:
            self.cut()
            self.finish()

    def _await_room(self) -> int:
        with self.changed:
            self.changed.wait_for(lambda: self.room or self.is_cut)
            return 0 if self.is_cut else min(self.room, CHUNK)

    def _deliver(self, connection: socket.socket) -> None:
        while data := self.arrivals.get():
            connection.sendall(data)
            with self.changed:
                self.unread -= len(data)
            self.mux.send(TAKEN, self.number, NUMBER.pack(len(data)))
        hang_up(connection, socket.SHUT_RDWR if data is None else socket.SHUT_WR)
