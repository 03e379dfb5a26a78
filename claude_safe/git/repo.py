"""The user's repository."""

import os
from pathlib import Path
from typing import NamedTuple

from claude_safe import packages
from claude_safe.errors import Error
from claude_safe.git.run import Git, GitError, on_host


class Head(NamedTuple):
    tip: str  # empty before the first commit
    ref: str  # "HEAD" when detached

    @property
    def branch(self) -> str:
        return self.ref.removeprefix("refs/heads/") if self.ref != "HEAD" else ""


def head(git: Git) -> Head:
    found = git.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").split("\n")
    return Head(*found[:2]) if len(found) > 1 else Head("", git.ask("symbolic-ref", "HEAD"))


class Repo(NamedTuple):
    common: Path  # what all of its worktrees share
    git_dir: Path  # this worktree's own
    top: Path | None  # a bare repo has no files

    @property
    def git(self) -> Git:
        return Git(self.top or self.git_dir)

    def settings(self) -> list[tuple[str, str]]:
        """The git config that applies here, without our guards."""
        listing = on_host(["git", "-C", str(self.top or self.git_dir), "config", "--list", "-z"]).stdout
        entries = [entry.partition("\n") for entry in os.fsdecode(listing).split("\0")[:-1]]
        return [(key, value if newline else "true") for key, newline, value in entries]


def discover(directory: Path) -> Repo | None:
    # A bare repo gives the first two answers and fails on the third.
    questions = ["--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel"]
    try:
        done = Git(directory).attempt("rev-parse", *questions, env={"LC_ALL": "C"})
    except FileNotFoundError:
        raise Error("git is not installed.", packages.remedy(["git"])) from None
    paths = [Path(line) for line in os.fsdecode(done.stdout).splitlines()]
    if len(paths) >= 2:
        return Repo(paths[0], paths[1], paths[2] if len(paths) > 2 else None)
    if b"not a git repository (or any" in done.stderr:
        return None
    raise GitError("git rev-parse", done)


def checkout_of(git: Git, branch: str) -> Path | None:
    """The worktree that has this branch checked out."""
    path = None
    for field in git("worktree", "list", "--porcelain", "-z").split("\0"):
        if field.startswith("worktree "):
            path = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}":
            return path
    return None


def is_being_rewritten(common: Path, branch: str) -> bool:
    """A rebase or a bisection detaches HEAD, and yet holds on to its branch."""
    marks = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
    files = [git_dir / mark for git_dir in (common, *common.glob("worktrees/*")) for mark in marks]
    return any(file.read_text().strip().removeprefix("refs/heads/") == branch for file in files if file.exists())
