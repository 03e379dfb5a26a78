"""Carries the sandbox's connections to the gateway's socket, and the host's to the sandbox's ports."""

from __future__ import annotations

import functools
import os
import socket
import sys
import time

from . import layout, sockets
from .wire import CHUNK, hang_up

PATIENCE = 20  # seconds for the service to start, or to start again


def listen(address: str, forwards: list[str]) -> None:
    """Each forward is a port or the path of a socket, and the gateway knows it by its place in the list."""
    sockets.spawn(sockets.serve, socket.create_server((address, layout.RELAY_PORT)), _carry)
    for number, place in enumerate(forwards, 1):
        listener = socket.create_server(("127.0.0.1", int(place))) if place.isdigit() else sockets.listen(place)
        sockets.spawn(sockets.serve, listener, functools.partial(_carry, target=f"{layout.FORWARDS}:{number}"))


def _carry(client: socket.socket, target: str = "") -> None:
    with client, _tunnel(target) if target else _gateway() as gateway:
        join(client, gateway)


def join(one: socket.socket, other: socket.socket) -> None:
    for end in (one, other):
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    upload = sockets.spawn(_copy, one, other)
    _copy(other, one)
    upload.join()


def _gateway() -> socket.socket:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return sockets.connect(f"{layout.GATE}/gateway")
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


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
