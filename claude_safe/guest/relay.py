"""Carries the sandbox's connections from 127.0.0.1 to the gateway's socket."""

from __future__ import annotations

import socket
import time

from . import layout, sockets
from .wire import CHUNK, hang_up

PATIENCE = 20  # seconds for the service to start, or to start again


def carry(client: socket.socket) -> None:
    with client, _gateway() as gateway:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upload = sockets.spawn(_copy, client, gateway)
        _copy(gateway, client)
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


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(CHUNK):
            sink.sendall(data)
    except OSError:
        hang_up(source)
    hang_up(sink, socket.SHUT_WR)
