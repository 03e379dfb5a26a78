"""Joins the user's terminal, or their pipes, to a command in a sandbox."""

import json
import os
import select
import shutil
import signal
import termios
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from claude_safe.guest import sockets, wire
from claude_safe.guest.wire import Wire
from claude_safe.sandbox.door import Door, drain, feed

# What a program undoes when it ends properly: the other screen, the mouse, focus and paste reports,
# extended keys, the keypad, the scroll region, colours and a hidden cursor.
RESET = b"\033[?1049l\033[?1000;1002;1003;1004;1006;2004l\033[>4m\033[?1l\033>\0337\033[r\0338\033[m\033[?25h"
VARIABLES = ("TERM", "COLORTERM")


def is_present() -> bool:
    return os.isatty(0) and os.isatty(1)


def size() -> tuple[int, int]:
    if is_present() and all(actual := os.get_terminal_size()):
        return actual.columns, actual.lines
    return shutil.get_terminal_size()


def join(door: Door, argv: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a command as if it were local, and return its exit status."""
    door = door.with_patience(None)
    if not is_present():
        with door.open(argv, env) as guest:
            sockets.spawn(feed, guest, partial(os.read, 0))
            return drain(guest, partial(_write, 1), partial(_write, 2))
    env = {**{name: os.environ[name] for name in VARIABLES if name in os.environ}, **env}
    with door.open(argv, env, size()) as guest, _lent(guest):
        return drain(guest, partial(_write, 1), partial(_write, 2))


def _write(descriptor: int, data: bytes) -> None:
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except OSError:  # the reader or the terminal has gone, which is no fault of the sandbox
        raise SystemExit(128 + signal.SIGPIPE) from None


@contextmanager
def _lent(guest: Wire) -> Iterator[None]:
    """Give the terminal's keys and size to the guest, and get the terminal back as it was."""
    before = termios.tcgetattr(0)
    events, alarm = os.pipe()
    on_resize = signal.signal(signal.SIGWINCH, lambda *_: os.write(alarm, b"."))
    tty.setraw(0, termios.TCSANOW)
    typist = sockets.spawn(_forward_keys, guest, events)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            os.write(1, RESET + b"\r\n")
        raise
    finally:
        signal.signal(signal.SIGWINCH, on_resize)
        os.close(alarm)
        wire.hang_up(guest.socket)
        typist.join()
        os.close(events)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)


def _forward_keys(guest: Wire, events: int) -> None:
    while True:
        source = select.select([events, 0], [], [])[0][0]
        if not (data := os.read(source, wire.CHUNK)):
            return
        if source == events:
            guest.send(wire.RESIZE, json.dumps(size()).encode())
        else:
            guest.send(wire.STDIN, data)
