"""tmux in a sandbox. Its clients run inside too, because a server can make its client run commands."""

import os
import shlex
from collections.abc import Mapping

from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox import terminal
from claude_safe.sandbox.door import Door


def launch(door: Door, window: str, env: Mapping[str, str]) -> None:
    """Start an agent at the size of the terminal that is about to attach."""
    columns, rows = terminal.size()
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    argv = ["sh", f"{layout.INBOX}/guest/launch.sh", window, str(columns), str(max(rows - 1, 1))]
    done = door.run(argv, os.fsencode(exports), env=env)
    if done.returncode:
        details = done.stderr.decode(errors="replace").splitlines()
        raise Error("tmux did not start in the sandbox.", "Stop the task, then start it again.", details)


def is_attended(door: Door, seconds: int) -> bool:
    """Whether someone who is attached has pressed a key that lately, by the sandbox's own clock."""
    times = door.run(["sh", "-c", "date +%s; tmux list-clients -F '#{client_activity}'"]).stdout.split()[:100]
    now, *latest = [int(word) for word in times if word.isdigit() and len(word) < 20] or [0]
    return any(now - moment < seconds for moment in latest)


def attach(door: Door) -> int:
    return terminal.join(door, ["tmux", "-u", "attach-session", "-t", "task"], {})
