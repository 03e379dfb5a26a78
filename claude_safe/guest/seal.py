"""Tries the addresses in its arguments, and prints those that answer. It travels as a command's argument."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import time

SILENCE = 0.15  # seconds; inside a cluster, an answer takes a few milliseconds
LAG = 2  # seconds for a plug-in to apply its policy to a new pod


def answering(targets: list[tuple[str, int]]) -> list[str]:
    with contextlib.ExitStack() as stack:
        pending, found = {}, []
        for host, port in targets:
            probe = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
            probe.setblocking(False)
            probe.connect_ex((host, port))
            pending[probe] = f"{host}:{port}"
        while pending and (ended := select.select([], pending, [], SILENCE)[1]):
            for probe in ended:
                name = pending.pop(probe)
                with contextlib.suppress(OSError):
                    probe.getpeername()
                    found.append(name)
        return found


def main() -> None:
    pairs = [os.path.expandvars(text).rpartition(":") for text in sys.argv[1:]]
    targets = [(host, int(port)) for host, _, port in pairs if host and "$" not in host and port.isdigit()]
    deadline = time.monotonic() + LAG
    while (found := answering(targets)) and time.monotonic() < deadline:
        time.sleep(0.1)
    sys.stdout.write(" ".join(["tried", *found]) + "\n")
    sys.stdout.flush()
    sys.stdin.read()  # an exec that ends first can lose its last output


if __name__ == "__main__":
    main()
