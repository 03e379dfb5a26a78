"""A worktree's files as a tree, taken in the sandbox: host git never scans the agent's files."""

import os
from typing import NamedTuple

from claude_safe.git import transfer
from claude_safe.git.run import GitError, Run
from claude_safe.git.view import View, object_id
from claude_safe.guest import layout
from claude_safe.guest.index import GITLINK


class Snapshot(NamedTuple):
    tree: str
    unfinished: bool  # a merge or a rebase, so the files may hold conflict markers
    unread: list[str]  # git's complaints, if it left files out


def take(view: View, run: Run, gitlinks: dict[str, str] | None = None) -> Snapshot:
    """`gitlinks` gives some submodules another commit than the one that they have checked out."""
    entries = os.fsencode("".join(f"{GITLINK} {commit}\t{path}\0" for path, commit in (gitlinks or {}).items()))
    done = run(
        ["sh", f"{layout.INBOX}/guest/snapshot.sh", str(view.top), view.private_inside, "more" if entries else ""],
        entries,
    )
    words = os.fsdecode(done.stdout).split()
    if done.returncode or len(words) != 3:
        raise GitError("git add", done)
    complaints = [line for line in os.fsdecode(done.stderr).splitlines() if line.startswith(("error", "fatal"))]
    unread = (complaints or ["git add failed"]) if words[0] != "whole" else []
    return Snapshot(object_id(words[2]), words[1] != "settled", unread)


def keep(view: View, run: Run, snapshot: Snapshot, tip: str) -> None:
    """Bring it to the host, which holds the commit `tip`."""
    transfer.receive(view, run, [snapshot.tree], [tip and f"{tip}^{{tree}}"])
    view.shared.update_refs([view.pin(snapshot.tree)])
