"""Unix sockets and their threads. The host uses these too."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def _short(path: str, flags: int = 0) -> Iterator[str]:
    """Another name for a path, since a socket's address holds only about 100 bytes."""
    if sys.platform != "linux":
        yield path
        return
    descriptor = os.open(path, os.O_PATH | flags)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def listen(path: str) -> socket.socket:
    """Take over the path from any earlier listener."""
    directory, name = os.path.split(path)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    with _short(directory) as alias:
        listener.bind(f"{alias}/{name}")
    listener.listen(1024)
    return listener


def connect(path: str, timeout: float | None = None) -> socket.socket:
    """Never follows a link: a sandbox could point its own socket at one of the host's."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        with _short(path, os.O_NOFOLLOW) as alias:
            connection.connect(alias)
    except OSError:
        connection.close()
        raise
    return connection


def answers(path: str) -> bool:
    try:
        connect(path).close()
    except OSError:
        return False
    return True


def spawn(job: Callable[..., object], *args: object) -> threading.Thread:
    """Run a job whose peer may hang up at any time."""

    def run() -> None:
        with contextlib.suppress(OSError, ValueError):
            job(*args)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def serve(listener: socket.socket, handle: Callable[[socket.socket], object]) -> None:
    """Until the listener is closed."""
    while listener.fileno() >= 0:
        try:
            spawn(handle, listener.accept()[0])
        except (OSError, RuntimeError):  # out of descriptors or threads, for now
            time.sleep(0.1)
