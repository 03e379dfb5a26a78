"""The host's view: a real, locked worktree in which the user's own git runs nothing of the agent's."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from claude_safe.git.repo import Repo
from claude_safe.git.view import View
from claude_safe.guest.index import GITLINK
from claude_safe.system import write_atomically

PREFIX = "claude-safe-"
GUARD_SECTION = f"includeIf.gitdir:**/worktrees/{PREFIX}*"
GUARD_FILE = "claude-safe.config"
GUARD = b"""\
# Prompts and editors run git unasked. In a task's worktree, it must not run the agent's files.
[core]
\thooksPath = /dev/null
\tfsmonitor = false
[sparse]
\texpectFilesOutsideOfPatterns = true
"""


def git_dir_name(task: str) -> str:
    return f"worktrees/{PREFIX}{task}"


def register(repo: Repo, view: View, start: str, detach: bool = False) -> None:
    """Make the worktree, still without files. The caller holds the repo's lock."""
    guard(view)
    # git names its own directory after the worktree's, and the guard goes by that name.
    draft = view.private.with_name(view.git_dir.name)
    options = ["--quiet", "--no-checkout", "--lock", "--reason=claude-safe task", *["--detach"] * detach]
    repo.git("worktree", "add", *options, str(draft), start)
    draft.replace(view.top)  # a submodule's place is an empty directory, which this replaces
    link(view)
    own_config = view.git_dir / "config.worktree"
    if own_config.exists():  # copied from the user's worktree, and read after the guard
        own_config.write_bytes(own_config.read_bytes() + GUARD)


def link(view: View) -> None:
    """Point the worktree and its git dir at each other. The sandbox never sees this `.git` uncovered."""
    write_atomically(view.git_dir / "gitdir", os.fsencode(f"{view.top}/.git\n"))
    # In place: renaming a new file over it would take a running sandbox's cover off.
    with open(os.open(view.top / ".git", os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o644), "wb") as file:
        file.write(os.fsencode(f"gitdir: {view.git_dir}\n"))


def guard(view: View) -> None:
    if not (view.common / GUARD_FILE).exists():
        view.shared("config", f"{GUARD_SECTION}.path", GUARD_FILE)
        write_atomically(view.common / GUARD_FILE, GUARD)


def check_out(view: View) -> None:
    """The one time that host git touches these files: before any sandbox has."""
    Repo(view.common, view.git_dir, view.top).git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", "HEAD")


def leave_empty(view: View) -> None:
    """For a copy. Each file is marked as left out, or a commit here would delete them all."""
    (view.git_dir / "info").mkdir(exist_ok=True)
    (view.git_dir / "info/sparse-checkout").write_text("!/*\n")
    sparse = ("-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=false")
    Repo(view.common, view.git_dir, view.top).git(*sparse, "read-tree", "--reset", "-u", "HEAD")


def gitlinks(view: View) -> dict[str, str]:
    """The submodules in the index: each one's path and commit."""
    entries = [entry for entry in view.host.paths("ls-files", "--stage") if entry.startswith(GITLINK)]
    return {entry.split("\t", 1)[1]: entry.split()[1] for entry in entries}


def hide(view: View, paths: list[str]) -> None:
    """Keep the user's `git status` out of nested repos, whose config the agent writes."""
    if paths:
        view.host("update-index", "-z", "--skip-worktree", "--stdin", stdin="".join(f"{p}\0" for p in paths))


def unregister(view: View, keep_at: Path | None = None) -> None:
    """Make git forget the worktree. The files stay. The caller holds the repo's lock."""
    if view.git_dir.exists():
        if keep_at:
            _copy_whole(view.git_dir, keep_at)
        (view.git_dir / "gitdir").unlink(missing_ok=True)  # first, so that git never reads half of it
        shutil.rmtree(view.git_dir)
    if not any(view.common.glob(f"worktrees/{PREFIX}*")):
        (view.common / GUARD_FILE).unlink(missing_ok=True)
        view.shared.attempt("config", "--remove-section", GUARD_SECTION)
        with suppress(OSError):
            view.git_dir.parent.rmdir()


def reregister(view: View, kept_at: Path) -> None:
    guard(view)
    if kept_at.exists():
        view.git_dir.parent.mkdir(exist_ok=True)
        _copy_whole(kept_at, view.git_dir)
        shutil.rmtree(kept_at)
    link(view)


def _copy_whole(source: Path, target: Path) -> None:
    """Across file systems, and so that a target which exists is complete."""
    if not target.exists():
        draft = target.parent.with_name(f".{target.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(source, draft)
        draft.rename(target)
