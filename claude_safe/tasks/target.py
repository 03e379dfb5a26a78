"""The branch that a task lands on, and what it would become."""

from pathlib import Path
from typing import NamedTuple

from claude_safe.errors import Error, suggest
from claude_safe.git import merge
from claude_safe.git.repo import Repo, checkout_of, discover, head, is_being_rewritten
from claude_safe.git.run import Git
from claude_safe.tasks import landings
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task


class Proposal(NamedTuple):
    before: str  # the target's tip
    landed: str  # what an earlier squash or rebase has already brought
    tree: str
    conflicts: list[str]


class Target(NamedTuple):
    repo: Repo
    branch: str

    @property
    def git(self) -> Git:
        return self.repo.git

    def tip(self) -> str:
        if tip := self.git.commit(f"refs/heads/{self.branch}"):
            return tip
        known = self.git.lines("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
        raise Error(f"There is no branch '{self.branch}'.", suggest(self.branch, known, "Name one with --into."))

    def propose(self, task: Task, source: str) -> Proposal:
        before = self.tip()
        landed = landings.landed_ancestor(self.git, task, before, source)
        return Proposal(before, landed, *merge.merged(self.git, before, source, landed))

    def checkout(self, ctx: Context) -> Path | None:
        """Where it is checked out, once it is sure that we may move it."""
        if is_being_rewritten(self.repo.common, self.branch):
            raise Error(f"You are in the middle of rebasing or bisecting {self.branch}.", "Finish that first.")
        checkout = checkout_of(self.git, self.branch)
        if checkout and (owner := ctx.store.owner_of(checkout)):
            raise Error(f"{self.branch} is the branch of the task {owner.label}.", "Name one of your own with --into.")
        return checkout


def repo_of(ctx: Context, task: Task) -> Repo:
    """Seen from a checkout of the user's, whose config and attributes then apply."""
    if ctx.repo and ctx.owns(task):
        return ctx.repo
    return recorded_repo(task)


def recorded_repo(task: Task) -> Repo:
    common = Path(task.repo)
    if not common.is_dir():
        raise Error(f"The repo of {task.label} is gone from {task.checkout}.", "If you moved it, run this there.")
    repo = discover(Path(task.checkout)) if Path(task.checkout).is_dir() else None
    return repo if repo and repo.common == common else Repo(common, common, None)


def target_of(ctx: Context, task: Task, into: str | None) -> Target:
    """The branch checked out where the command runs. From anywhere else, the task's base."""
    if task.in_place:
        raise Error("An in-place task works straight on your branch.", "Use git in your checkout.")
    repo = repo_of(ctx, task)
    branch = into or (head(repo.git).branch if repo is ctx.repo else task.base)
    if not branch:
        raise Error("No branch is checked out here.", "Finish any rebase, or name a branch with --into.")
    return Target(repo, branch)
