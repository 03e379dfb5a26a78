"""The guest's main program: check the boundary, then serve the door, the relay and the status."""

from __future__ import annotations

import json
import os
import socket
import sys

from . import boundary, door, layout, relay, sockets, status, user


def main() -> None:
    with open(f"{layout.INBOX}/brief.json", encoding="utf-8") as file:
        brief = json.load(file)
    first_start = not os.path.lexists(layout.PYTHON)
    # Once the agent has run, it may have deleted any file.
    refusal = boundary.fault(brief["mounts"], brief["present"] if first_start else [])
    user.become(**brief["user"])
    if first_start:
        for directory in (layout.LIVE, layout.DOOR):
            os.makedirs(directory, exist_ok=True)
        os.symlink(sys.executable, layout.PYTHON)
    if not refusal:
        os.chdir(brief["directory"])
        _set_environment(brief["env"], brief["path"])
        if first_start:
            _clear_git_locks(brief["git_dirs"])
        sockets.spawn(sockets.serve, socket.create_server(("127.0.0.1", layout.RELAY_PORT)), relay.carry)
        sockets.spawn(status.report, brief["git_dirs"])
    sockets.serve(sockets.listen(f"{layout.DOOR}/door"), lambda connection: door.answer(connection, refusal))


def _set_environment(variables: dict[str, str], path: list[str]) -> None:
    os.environ.update(variables, PWD=os.getcwd())
    os.environ["PATH"] = ":".join([*path, os.environ.get("PATH", os.defpath)])
    os.environ.update(SHELL=user.shell(), CLAUDE_SAFE_PATH=os.environ["PATH"])


def _clear_git_locks(git_dirs: list[str]) -> None:
    """No git is running yet, so a lock is what a crash or a reboot left."""
    for git_dir in git_dirs:
        paths = [os.path.join(git_dir, name) for name in os.listdir(git_dir)]
        paths += [os.path.join(top, name) for top, _, names in os.walk(f"{git_dir}/refs") for name in names]
        for path in paths:
            if path.endswith(".lock") and os.path.isfile(path):
                os.unlink(path)
