"""Runs commands in a sandbox, through the socket on which its guest listens.

It takes 2 ms where an engine's exec takes 38, and it is the same on every runtime. The agent can replace
the guest, so no answer is trusted.
"""

import io
import json
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from subprocess import CompletedProcess
from typing import IO, Annotated, Literal

import msgspec

from claude_safe.errors import Error
from claude_safe.guest import sockets, wire
from claude_safe.guest.wire import Wire

MAX_CAPTURE = 256 << 20
MAX_STDERR = 64 << 10
GREETING_SECONDS = 2
Sink = Callable[[bytes], object]


class Hello(msgspec.Struct, frozen=True):
    state: Literal["working", "waiting", "idle", "exited"]
    pane: bool  # the agent's, which outlives the agent
    refusal: str
    problem: Literal["", "needs-auth", "setup-failed", "turn-failed", "failed", "cut-off"] = ""
    since: Annotated[float, msgspec.Meta(ge=0, le=1e11)] = 0
    question: Annotated[str, msgspec.Meta(max_length=300)] = ""
    starting: bool = False  # the agent has not yet said a word
    pane_id: Annotated[str, msgspec.Meta(pattern=r"\A(%\d+|task)\Z")] = "task"

    def check(self) -> None:
        if self.refusal:
            remedy = "Stop the task, then try again. If this comes back, check the engine's settings, or update it."
            raise Error(f"The sandbox is not safe to use: {self.refusal}.", remedy)


class Usage(msgspec.Struct, frozen=True):
    seconds: float  # of processor time
    memory: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
    tokens: Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class Unreachable(Error):
    def __init__(self, reason: object) -> None:
        super().__init__(f"The sandbox stopped answering: {reason}.", "Stop the task, then try again.")


def _greeting(guest: Wire) -> Hello:
    return msgspec.json.decode(guest.receive()[1], type=Hello)


class Door:
    def __init__(self, directory: Path, patience: float | None = 300) -> None:
        self.directory = directory
        self.path = str(directory / "door")
        self.patience = patience  # seconds of silence

    def with_patience(self, seconds: float | None) -> "Door":
        return Door(self.directory, seconds)

    def hello(self) -> Hello | None:
        return greet([self])[0]

    def wait(self, seconds: float) -> Hello | None:
        deadline = time.monotonic() + seconds
        while not (hello := self.hello()) and time.monotonic() < deadline:
            time.sleep(0.002)
        return hello

    @contextmanager
    def open(
        self, argv: Sequence[str] | None, env: Mapping[str, str], size: tuple[int, int] | None = None
    ) -> Iterator[Wire]:
        """Start a command, on a terminal if it has a size. Leaving the block hangs up on it."""
        with self._ask({"argv": argv, "env": dict(env), "size": size}) as guest:
            _greeting(guest).check()
            yield guest

    def follow(self) -> Iterator[Hello]:
        """The greeting, and a new one at each change."""
        with self._ask({"follow": True}, GREETING_SECONDS) as guest:
            while True:
                yield _greeting(guest)
                guest.socket.settimeout(2 * wire.FOLLOW_SECONDS)

    def usage(self) -> Usage:
        with self._ask({"usage": True}) as guest:
            _greeting(guest)
            return msgspec.json.decode(guest.receive()[1], type=Usage)

    @contextmanager
    def _ask(self, request: object, patience: float | None = None) -> Iterator[Wire]:
        try:
            with closing(Wire(sockets.connect(self.path, patience or self.patience))) as guest:
                guest.send(wire.RUN, json.dumps(request).encode())
                yield guest
        except (ConnectionError, TimeoutError, FileNotFoundError, msgspec.DecodeError) as error:
            raise Unreachable(getattr(error, "strerror", None) or error) from None

    def run(
        self,
        argv: Sequence[str],
        stdin: bytes | IO[bytes] = b"",
        stdout: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CompletedProcess[bytes]:
        out, err = io.BytesIO(), io.BytesIO()

        def capture(data: bytes) -> None:
            if out.tell() > MAX_CAPTURE:
                raise ConnectionError(f"it sent more than {MAX_CAPTURE >> 20} MiB")
            out.write(data)

        with self.open(argv, env or {}) as guest:
            sockets.spawn(feed, guest, (io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin).read)
            code = drain(guest, stdout.write if stdout else capture, lambda d: err.write(d[: MAX_STDERR - err.tell()]))
        return CompletedProcess(argv, code, out.getvalue(), err.getvalue())

    @contextmanager
    def dial(self, port: int) -> Iterator[socket.socket]:
        """A connection to a port on the sandbox's localhost."""
        with sockets.connect(self.path, 10) as connection:
            # Unbuffered, since the server may speak right behind the guest.
            guest = wire.Frames(
                lambda size: connection.recv(size, socket.MSG_WAITALL) if size else b"", connection.sendall
            )
            guest.send(wire.RUN, json.dumps({"port": port}).encode())
            connection.settimeout(None)
            guest.receive(), guest.receive()
            yield connection

    def end_processes(self) -> None:
        """End the agent and all else but the guest."""
        with self.open(None, {}) as guest:
            guest.receive()


def feed(guest: Wire, read: Callable[[int], bytes]) -> None:
    while data := read(wire.CHUNK):
        guest.send(wire.STDIN, data)
    guest.send(wire.STDIN)


def drain(guest: Wire, stdout: Sink, stderr: Sink) -> int:
    """Pass on a command's output, and return its exit status."""
    while True:
        kind, payload = guest.receive()
        if kind == wire.EXIT:
            return msgspec.json.decode(payload, type=int) & 255
        (stdout if kind == wire.STDOUT else stderr)(payload)


def greet(doors: Sequence[Door]) -> list[Hello | None]:
    """What each guest says of itself. They are asked at once, so the waits for silent ones do not add up."""
    began, guests = time.monotonic(), [_knock(door) for door in doors]
    deadlines = [began + min(door.patience or GREETING_SECONDS, GREETING_SECONDS) for door in doors]
    return [_listen(guest, deadline) if guest else None for guest, deadline in zip(guests, deadlines, strict=True)]


def _knock(door: Door) -> Wire | None:
    try:
        return Wire(sockets.connect(door.path, 0.1))
    except OSError:
        return None


def _listen(guest: Wire, deadline: float) -> Hello | None:
    with closing(guest):
        guest.socket.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            return _greeting(guest)
        except (OSError, msgspec.DecodeError):
            return None
