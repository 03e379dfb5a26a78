"""Runs one command for the host. When the host hangs up so does the command, so no client goes stale."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import struct
import termios
import threading

from . import boundary, monitor, processes, relay, sockets, usage, wire
from .wire import Wire

TERMINFO = ("/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo")


def answer(connection: socket.socket) -> None:
    with contextlib.closing(Wire(connection)) as host:
        state = _greet(host, monitor.state())
        request = json.loads(host.receive()[1])
        if boundary.refusal:
            return
        while "follow" in request:  # also without a change, so that each end learns when the other has gone
            state = _greet(host, monitor.next_state(state, wire.FOLLOW_SECONDS))
        if "usage" in request:
            host.send(wire.STDOUT, json.dumps(usage.measure()).encode())
            return
        if "port" in request:
            with socket.create_connection(("localhost", request["port"])) as server:
                host.send(wire.EXIT)  # from here on, plain bytes
                relay.join(connection, server)
            return
        if request["argv"] is None:
            processes.end_all()
            code = 0
        else:
            code = _run(host, request["argv"], {**os.environ, **request["env"]}, request["size"])
        host.send(wire.EXIT, b"%d" % code)


def _greet(host: Wire, state: dict[str, object]) -> dict[str, object]:
    host.send(wire.HELLO, json.dumps({**state, "refusal": boundary.refusal}).encode())
    return state


def _run(host: Wire, argv: list[str], env: dict[str, str], size: list[int] | None) -> int:
    try:
        child = _Child(argv, env, size)
    except OSError as error:
        host.send(wire.STDERR, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126
    sockets.spawn(child.feed, host)
    return child.drain(host)


class _Child:
    """A process on a terminal of the given size, or on pipes."""

    def __init__(self, argv: list[str], env: dict[str, str], size: list[int] | None) -> None:
        actions: list[tuple[object, ...]]
        if size:
            self.input, terminal = os.openpty()
            self.outputs = {os.dup(self.input): wire.STDOUT}
            self._resize(*size)
            env["TERM"] = _known_terminal(env.get("TERM", ""))
            theirs = [terminal]
            # Opening it by name makes it the new session's controlling terminal.
            actions = [(os.POSIX_SPAWN_OPEN, 0, os.ttyname(terminal), os.O_RDWR, 0)]
            actions += [(os.POSIX_SPAWN_DUP2, 0, 1), (os.POSIX_SPAWN_DUP2, 0, 2)]
        else:
            (stdin, self.input), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
            self.outputs = {out: wire.STDOUT, err: wire.STDERR}
            theirs = [stdin, stdout, stderr]
            actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(theirs)]
        try:
            ignored = [signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP]
            self.pid = os.posix_spawnp(
                argv[0], argv, env, file_actions=actions, setsid=True, setsigdef=ignored, setsigmask=[]
            )
        except OSError:
            theirs += [self.input, *self.outputs]
            raise
        finally:
            for end in theirs:
                os.close(end)
        self.code = 0
        self.ended = threading.Event()

    def _resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.input, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def feed(self, host: Wire) -> None:
        try:
            with open(self.input, "wb") as stdin:
                while True:
                    kind, payload = host.receive()
                    if kind == wire.RESIZE:
                        self._resize(*json.loads(payload))
                        continue
                    with contextlib.suppress(OSError, ValueError):  # the command may not want it all
                        stdin.write(payload)
                        stdin.flush() if payload else stdin.close()
        finally:
            for ending in (signal.SIGHUP, signal.SIGKILL):
                if not self.ended.is_set():
                    os.killpg(self.pid, ending)
                    self.ended.wait(3)

    def _wait(self, alarm: int) -> None:
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self.code = code if code >= 0 else 128 - code
        self.ended.set()
        os.close(alarm)

    def drain(self, host: Wire) -> int:
        """Send the output until the process ends, without waiting for what it left in the background."""
        exited, alarm = os.pipe()
        sockets.spawn(self._wait, alarm)
        poller = select.poll()
        for end in (exited, *self.outputs):
            poller.register(end, select.POLLIN)
        try:
            while ready := [end for end, _ in poller.poll() if end != exited]:
                for end in ready:
                    if data := _read(end):
                        host.send(self.outputs[end], data)
                    else:
                        poller.unregister(end)
        finally:
            for end in (exited, *self.outputs):
                os.close(end)
        return self.code


def _read(end: int) -> bytes:
    try:
        return os.read(end, wire.CHUNK)
    except OSError:  # how a terminal ends
        return b""


def _known_terminal(name: str) -> str:
    known = name != "dumb" and any(os.path.isfile(f"{top}/{name[:1]}/{name}") for top in TERMINFO)
    return name if known else "xterm-256color"
