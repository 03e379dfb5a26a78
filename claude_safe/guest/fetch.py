"""A git remote helper. The host fetches with the user's credentials, into the store that we read."""

from __future__ import annotations

import json
import os
import sys

from . import layout, sockets


def _ask(wanted: list[str] | None) -> dict[str, str]:
    private = os.stat(os.environ["GIT_DIR"])
    numbers = [int(n) for n in os.listdir(layout.GIT) if os.path.samestat(private, os.stat(f"{layout.GIT}/{n}"))]
    request = {"view": numbers[0] if numbers else 0, "remote": sys.argv[1], "wanted": wanted}
    with sockets.connect(f"{layout.GATE}/fetch") as host:
        host.sendall(json.dumps(request).encode() + b"\n")
        answer = json.load(host.makefile("rb"))
    if "error" in answer:
        sys.exit(f"claude-safe: {answer['error']}")
    return dict(answer["refs"])


def _reply(*lines: str) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines) + "\n")
    sys.stdout.flush()


def main() -> None:
    wanted: list[str] = []
    for words in map(str.split, iter(sys.stdin.readline, "")):
        if words == ["capabilities"]:
            _reply("fetch", "push", "option", "object-format")
        elif words[:1] == ["option"]:
            sys.stdout.write("ok\n" if words[1] == "object-format" else "unsupported\n")
            sys.stdout.flush()
        elif words == ["list"]:
            refs = _ask(None)
            is_sha256 = any(len(target) == 64 for target in refs.values())
            _reply(*[":object-format sha256"] * is_sha256, *(f"{target} {name}" for name, target in refs.items()))
        elif words[:1] == ["fetch"]:
            wanted.append(words[1])
        elif words:
            sys.exit("claude-safe: remotes are read-only in the sandbox. The user pushes, with `claude-safe pr`.")
        elif wanted:
            _ask(wanted)
            _reply()
            wanted = []
        else:
            return
