"""A task's servers, on the host's loopback."""

import functools
import socket
import threading
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.guest import relay, sockets
from claude_safe.guest.wire import hang_up
from claude_safe.tasks.record import Task

MAX_CONNECTIONS = 256


class Ports:
    def __init__(self) -> None:
        self.listeners: dict[tuple[int, int], socket.socket] = {}
        self.room = threading.Semaphore(MAX_CONNECTIONS)

    def follow(self, task: Task) -> None:
        wanted = set(task.ports.items())
        self._close(set(self.listeners) - wanted)
        for inside, outside in wanted - set(self.listeners):
            with suppress(OSError):  # something else has taken it since
                self.listeners[inside, outside] = listener = socket.create_server(("127.0.0.1", outside))
                sockets.spawn(sockets.serve, listener, functools.partial(self._carry, task, inside))

    def _carry(self, task: Task, port: int, client: socket.socket) -> None:
        with client:
            if self.room.acquire(blocking=False):
                try:
                    with suppress(Error), task.door.dial(port) as server:
                        relay.join(client, server)
                finally:
                    self.room.release()

    def _close(self, pairs: set[tuple[int, int]]) -> None:
        for listener in map(self.listeners.pop, pairs):
            hang_up(listener)
            listener.close()

    def close(self) -> None:
        self._close(set(self.listeners))
