"""Carries the sandbox's connections to the gateway's socket, and the host's to the sandbox's ports."""

from __future__ import annotations

import functools
import os
import select
import socket
import sys
import time

from . import layout, sockets
from .wire import CHUNK, hang_up

PATIENCE = 20  # seconds for the service to start, or to start again
POLLRDHUP = 0x2000


def listen(address: str, forwards: list[str], is_remote: bool) -> None:
    """Each forward is a port or the path of a socket, and the gateway knows it by its place in the list."""
    carry = functools.partial(_carry, is_patient=is_remote)
    sockets.spawn(sockets.serve, socket.create_server((address, layout.RELAY_PORT)), carry)
    for number, place in enumerate(forwards, 1):
        listener = socket.create_server(("127.0.0.1", int(place))) if place.isdigit() else sockets.listen(place)
        sockets.spawn(sockets.serve, listener, functools.partial(_carry, target=f"{layout.FORWARDS}:{number}"))


def _carry(client: socket.socket, target: str = "", is_patient: bool = False) -> None:
    with client, _tunnel(target) if target else _gateway(client if is_patient else None) as gateway:
        join(client, gateway)


def join(one: socket.socket, other: socket.socket) -> None:
    for end in (one, other):
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    upload = sockets.spawn(_copy, one, other)
    _copy(other, one)
    upload.join()


def _gateway(client: socket.socket | None = None) -> socket.socket:
    """A laptop may sleep for hours, so a client that is given is kept waiting for as long as it will."""
    deadline, hang_ups = time.monotonic() + PATIENCE, select.poll()
    if client:
        hang_ups.register(client, POLLRDHUP)
    while True:
        try:
            return sockets.connect(f"{layout.GATE}/gateway")
        except OSError:
            is_late = time.monotonic() > deadline
            if is_late and (not client or hang_ups.poll(0)):
                raise
            time.sleep(0.5 if is_late else 0.02)


def _tunnel(target: str) -> socket.socket:
    gateway, answer = _gateway(), b""
    gateway.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    while not answer.endswith(b"\r\n\r\n") and (byte := gateway.recv(1)):  # the server may speak right behind it
        answer += byte
    if not answer.startswith(b"HTTP/1.1 200"):
        gateway.close()
        raise ConnectionError(answer.decode(errors="replace").partition("\r")[0])
    return gateway


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(CHUNK):
            sink.sendall(data)
    except OSError:
        hang_up(source)
    hang_up(sink, socket.SHUT_WR)


def main() -> None:
    """ssh's ProxyCommand. Usage: claude-safe-connect HOST PORT"""
    try:
        server = _tunnel(":".join(sys.argv[1:3]))
    except OSError as error:
        sys.exit(f"claude-safe: {error}")

    def upload() -> None:
        while data := os.read(0, CHUNK):
            server.sendall(data)
        hang_up(server, socket.SHUT_WR)

    sockets.spawn(upload)
    while data := server.recv(CHUNK):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
