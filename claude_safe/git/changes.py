"""What differs between two trees, with what the host may run coming first."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from claude_safe.git import risky
from claude_safe.git.run import Git
from claude_safe.guest.index import GITLINK

SYMLINK = "120000"
# The user's diff programs would be run on the agent's files.
DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class Change(Struct):
    path: str
    status: str  # git's letter
    old_path: str
    flag: str  # why it needs a close look
    added: int | None = None  # lines; a binary file has none
    deleted: int | None = None


class Comparison(NamedTuple):
    git: Git
    old: str
    new: str
    prefix: str = ""  # of a submodule
    paths: Sequence[str] = ()

    def _diff(self, *options: str) -> list[str]:
        return [*DIFF, *options, self.old, self.new, "--", *self.paths]

    def changes(self, hooks: str, submodules: set[str], counted: bool) -> list[Change]:
        fields = iter(self.git(*self._diff("-z", "--raw", *(["--numstat"] if counted else []))).split("\0")[:-1])
        found: list[Change] = []
        counts = []
        for field in fields:
            if field.startswith(":"):
                _, mode, _, blob, status = field.split()
                old_path = next(fields)
                path = next(fields) if status[0] in "RC" else old_path
                flag = self._flag(path, mode, blob, submodules) or risky.reason(self.prefix + path, hooks)
                flag = flag or risky.reason(self.prefix + old_path, hooks)
                found.append(Change(self.prefix + path, status[0], self.prefix + old_path, flag))
            else:
                *numbers, path = field.split("\t", 2)
                counts.append([int(number) if number != "-" else None for number in numbers])
                _ = path or (next(fields), next(fields))  # a rename's two names follow
        for change, (added, deleted) in zip(found, counts, strict=False):
            change.added, change.deleted = added, deleted
        return found

    def _flag(self, path: str, mode: str, blob: str, submodules: set[str]) -> str:
        if mode == GITLINK and self.prefix + path not in submodules:
            return "nested repo: only its commit id lands"
        if mode == SYMLINK and risky.leaves_tree(self.prefix + path, self.git("cat-file", "blob", blob)):
            return "link that leaves the tree"
        return ""

    def patch(self, first: list[str]) -> Iterator[bytes]:
        """Line by line, so that its size does not matter."""
        prefixes = [f"--src-prefix=a/{self.prefix}", f"--dst-prefix=b/{self.prefix}"]
        with tempfile.NamedTemporaryFile() as order:
            own = [path.removeprefix(self.prefix) for path in first if path.startswith(self.prefix)]
            order.writelines(os.fsencode(re.sub(r"[][*?\\#\n]", "?", path)) + b"\n" for path in own)
            order.flush()
            argv = [*self.git.argv, *self._diff("--patch", f"-O{order.name}", *prefixes)]
            with subprocess.Popen(argv, stdout=subprocess.PIPE) as git:
                yield from git.stdout or ()
            if git.returncode:
                raise OSError("git could not print the diff")
