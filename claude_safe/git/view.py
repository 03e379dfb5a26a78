"""A repository as both sides see it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.git.run import Git, Run
from claude_safe.guest import layout


@dataclass(frozen=True)
class View:
    task: str  # its id
    number: int  # 0 for the task's repo, and then each of its submodules
    top: Path  # the files, at the same path on both sides
    common: Path  # the host's repo
    git_dir: Path  # the host's HEAD and index for these files
    private: Path  # the sandbox's git dir, which the host writes once and never opens again
    is_copied: bool = False  # the sandbox has files and objects of its own, and the host's worktree is empty

    @property
    def host(self) -> Git:
        """git on the host. It is kept away from the files."""
        return Git(self.git_dir, "--git-dir=.", "--work-tree=.")

    @property
    def shared(self) -> Git:
        """git on the host, for refs and objects alone. It works while the task is in the trash."""
        return Git(self.common, "--git-dir=.", "--work-tree=.")

    @property
    def is_partial(self) -> bool:
        return any(self.common.glob("objects/pack/*.promisor"))

    @property
    def private_inside(self) -> str:
        return f"{layout.GIT}/{self.number}"

    def inside(self, run: Run) -> Git:
        return Git(self.top, f"--git-dir={self.private_inside}", "--work-tree=.", run=run)

    def ref(self, name: str) -> str:
        """One of the host's refs for this task. They keep its objects from `git gc`."""
        return f"refs/claude-safe/{self.task}/{name}"

    def pin(self, object_id: str) -> str:
        return f"update {self.ref('tips/' + object_id)} {object_id}"

    def agree(self, tip: str) -> list[str]:
        return [f"update {self.ref('agreed')} {tip}", self.pin(tip)]

    def unpin_all(self) -> None:
        self.shared.update_refs(self.shared.lines("for-each-ref", "--format=delete %(refname)", self.ref("")))
        with suppress(OSError):
            (self.common / "refs/claude-safe").rmdir()


def object_id(text: str) -> str:
    """Whatever the sandbox names must be an id before host git sees it."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text):
        raise Error("git in the sandbox gave an answer that makes no sense.", "Look with `claude-safe shell`.")
    return text
