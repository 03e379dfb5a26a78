"""Moves a ref and its index together, and leaves the files alone. The host uses this too.

With only the ref moved, the next commit on this side would revert the other side's.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable

GITLINK = "160000"
UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Busy(Exception):
    """Someone else is using this git dir. Try again later."""


class Index:
    def __init__(self, git_dir: str, env: dict[str, str], staged_refs: str = "refs/staged") -> None:
        self.git_dir = git_dir
        self.staged_refs = staged_refs
        self.path = f"{git_dir}/index"
        self.lock = f"{self.path}.lock"
        self.draft = f"{git_dir}/claude-safe-index"
        # While the lock is ours it is a hard link to this file, which says what we are doing.
        self.plan = f"{git_dir}/claude-safe-plan"
        self.env = {**env, "GIT_DIR": git_dir, "GIT_WORK_TREE": git_dir, "GIT_INDEX_FILE": self.draft}

    def git(self, *args: str, stdin: str = "") -> str:
        options = [
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.splitIndex=false",
        ]
        done = subprocess.run(
            ["git", *options, "--literal-pathspecs", *args],
            input=os.fsencode(stdin),
            capture_output=True,
            cwd=self.git_dir,
            env=self.env,
            start_new_session=True,  # killed with our group, it would leave its locks
        )
        if done.returncode:
            raise Busy(os.fsdecode(done.stderr).strip())
        return os.fsdecode(done.stdout).rstrip("\n")

    def _head(self) -> list[str]:
        try:
            return self.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").split()[:2]
        except Busy:  # before the first commit
            return ["", self.git("symbolic-ref", "HEAD")]

    def move(
        self,
        branch: str,
        old: str,
        new: str,
        also: str = "",
        hide: Callable[[str, str], bool] = lambda mode, path: False,
    ) -> None:
        """Move `branch`, which must be checked out ("HEAD" when detached), from `old` to `new`.

        `also` holds more commands for the same `update-ref` transaction. Changed entries that `hide`
        picks are marked skip-worktree.
        """
        self.recover()
        with open(self.plan, "w") as plan:
            plan.write(new)
        try:
            os.link(self.plan, self.lock)
            if any(os.path.exists(f"{self.git_dir}/{name}") for name in UNFINISHED):
                raise Busy("a merge or rebase is unfinished")
            if self._head() != [old, branch]:
                raise Busy("HEAD has moved")
            also += self._draft(old or self.git("hash-object", "-t", "tree", "--stdin"), new, hide)
            old = old or "0" * len(new)
            self.git("update-ref", "-m", "claude-safe", "--stdin", stdin=f"update HEAD {new} {old}\n{also}")
            os.replace(self.draft, self.path)
        except FileExistsError:
            raise Busy(f"{self.lock} exists") from None
        finally:
            self.recover()

    def _draft(self, old: str, new: str, hide: Callable[[str, str], bool]) -> str:
        """Write the next index. Returns ref updates that keep staged content that it had to replace."""
        shutil.copy2(self.path, self.draft) if os.path.exists(self.path) else self.git("read-tree", "--empty")
        stamp = os.stat(self.draft)
        fields = self.git("diff-tree", "-r", "-z", "--ignore-submodules=none", old, new).split("\0")
        changes = [(fields[at].split(), fields[at + 1]) for at in range(0, len(fields) - 1, 2)]
        keep = ""
        try:
            self.git("read-tree", "-m", "-i", old, new)
        except Busy:  # both sides changed one path
            staged = self.git("write-tree")
            keep = f"update {self.staged_refs}/{staged} {staged}\n"
            entries = "".join(f"{change[1]} {change[3]}\t{path}\0" for change, path in changes)
            self.git("update-index", "-z", "--replace", "--index-info", stdin=entries)
        hidden = {path for change, path in changes if change[4] != "D" and hide(change[1], path)}
        if hidden:
            hidden &= set(self.git("ls-files", "-z").split("\0"))
            self.git("update-index", "-z", "--skip-worktree", "--stdin", stdin="".join(f"{p}\0" for p in hidden))
        # A newer time would make git trust entries whose files changed in the same second as the index.
        os.utime(self.draft, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        return keep

    def recover(self) -> None:
        """Finish or drop a move that was cut short."""
        if not os.path.exists(self.plan):
            return
        # By content, since a virtual machine's file share may give each link an inode of its own.
        if (planned := _start_of(self.plan)) and _start_of(self.lock) == planned:
            if os.path.exists(self.draft) and self._head()[0].encode() == planned:
                os.replace(self.draft, self.path)
            os.unlink(self.lock)
        for path in (self.draft, f"{self.draft}.lock", self.plan):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)


def _start_of(path: str) -> bytes:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read(100)
    return b""


def absent_from(top: str) -> Callable[[str, str], bool]:
    """In a sparse checkout, a new file outside the patterns must not look deleted."""
    return lambda mode, path: not os.path.lexists(os.path.join(top, path))


def main() -> None:
    request = json.load(sys.stdin)
    sparse = os.path.exists(f"{request['git_dir']}/info/sparse-checkout")
    index = Index(request["git_dir"], dict(os.environ))
    is_absent = absent_from(request["top"])
    try:
        index.move(request["ref"], request["old"], request["new"], hide=lambda *entry: sparse and is_absent(*entry))
    except Busy as busy:
        sys.exit(str(busy))
