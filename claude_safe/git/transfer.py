"""Brings objects out of a sandbox, as packs that the host checks."""

import os
import subprocess
import tempfile

from claude_safe.errors import Error
from claude_safe.git.run import Run
from claude_safe.git.view import View

CONNECTED = ("rev-list", "--objects", "--quiet", "--stdin")


def receive(view: View, run: Run, wanted: list[str], known: list[str]) -> None:
    """Make the host hold all that `wanted` reaches. It holds `known` already. The caller pins them."""
    walk = "".join(f"{line}\n" for line in [*wanted, *(f"^{tip}" for tip in known if tip)])
    if view.shared.attempt(*CONNECTED, stdin=walk).returncode:
        _unpack(view, run, walk)
        view.shared(*CONNECTED, stdin=walk)


def _unpack(view: View, run: Run, walk: str) -> None:
    # On disk, not in memory or /tmp: a commit may hold gigabytes.
    with tempfile.TemporaryFile(dir=view.private.parent) as pack:
        view.inside(run)("pack-objects", "--revs", "--local", "--stdout", "--quiet", stdin=walk, stdout=pack)
        pack.seek(0)
        argv = [*view.shared.argv, "index-pack", "--stdin", "--strict"]
        done = subprocess.run(argv, stdin=pack, capture_output=True)
    if done.returncode:
        details = os.fsdecode(done.stderr).splitlines()
        raise Error("The host's git refused the task's commits.", "Mend them in `claude-safe shell`.", details)
