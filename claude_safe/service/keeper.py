"""The service's parent. It holds the keys and restarts the worker, and reads nothing from a sandbox."""

import json
import resource
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

GRACE = 1  # seconds in which a message may have crossed the worker's decision to end


class Keeper:
    def __init__(self, data: str) -> None:
        self.data = data
        self.keys: dict[str, str] = {}
        self.build = (sys.executable, 0)
        self.last_message = time.monotonic()
        self.worker: socket.socket | None = None
        self.processes: list[subprocess.Popen[bytes]] = []

    def start_worker(self) -> None:
        """An earlier one finishes the answers that it is streaming, and then ends."""
        if self.worker:
            self.worker.close()
        self.worker, theirs = socket.socketpair()
        with theirs:
            argv = [self.build[0], "-P", "-m", "claude_safe.service.worker", self.data]
            self.processes = [process for process in self.processes if process.poll() is None]
            self.processes.append(subprocess.Popen(argv, stdin=theirs.fileno()))
        self.tell_worker()

    def tell_worker(self) -> None:
        if self.worker:
            with suppress(OSError):
                self.worker.sendall(json.dumps(self.keys).encode() + b"\n")

    def hear(self, message: dict[str, Any]) -> None:
        self.keys |= message["keys"]
        self.last_message = time.monotonic()
        build = (message["python"], message["build"])
        if build != self.build:  # the first message, or an upgrade
            self.build = build
            self.start_worker()
        else:
            self.tell_worker()

    def answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream, suppress(OSError, ValueError):
            connection.settimeout(5)
            if message := json.load(stream):
                self.hear(message)
            connection.sendall(json.dumps(list(self.keys)).encode())

    def run(self, listener: socket.socket) -> None:
        while ready := select.select(list(filter(None, [listener, self.worker])), [], [], None if self.worker else 10)[
            0
        ]:
            if listener in ready:
                self.answer(listener.accept()[0])
                continue
            crashed = self.processes[-1].wait() != 0  # it never writes, so it has ended
            if not crashed and time.monotonic() - self.last_message > GRACE:
                return
            time.sleep(0.1)
            self.start_worker()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the keys
    Keeper(sys.argv[1]).run(socket.socket(fileno=0))
