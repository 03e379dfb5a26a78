"""Lands a task's work on a branch of the user's."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from claude_safe.errors import Error
from claude_safe.git import exchange, merge, snapshot
from claude_safe.git.repo import Head, Repo, checkout_of, head, is_being_rewritten
from claude_safe.git.run import Git
from claude_safe.guest.index import Busy
from claude_safe.system import uninterrupted
from claude_safe.tasks import power, work
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Landing, Task
from claude_safe.tasks.store import hold, repo_lock

Style = Literal["merge", "squash"]
HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")


class Merged(Struct, frozen=True):
    task: str
    target: str
    commit: str  # empty when there was nothing new
    files: list[str] = []
    skipped_hooks: list[str] = []


class Source(NamedTuple):
    """The task's work as one commit: its tip, or a last commit with what was uncommitted."""

    commit: str
    inside: Head


def merge_task(ctx: Context, task: Task, style: Style, message: str | None) -> Merged:
    if task.in_place:
        raise Error("An in-place task commits straight to your branch.", "There is nothing to merge.")
    view = task.views[0]
    repo = ctx.repo if ctx.repo and ctx.owns(task) else Repo(view.common, view.common, None)
    git, target = repo.git, _target(ctx, task)
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        source = _source(git, task)
        with repo_lock(task):
            checkout = _checkout(ctx, git, task, target)
            before = git.commit(f"refs/heads/{target}")
            landed = work.landed_ancestor(git, task, before, source.commit)
            try:
                tree = merge.merged_tree(git, before, source.commit, landed)
            except merge.Conflict as conflict:
                cause = f"'{task.name}' conflicts with {target}. Nothing has changed."
                remedy = f"Merge {target} into the task's branch, resolve the conflicts there, and merge again."
                raise Error(cause, remedy, conflict.paths) from None
            files = git.paths("diff-tree", "-r", "--name-only", before, tree)
            if not files:
                return Merged(task.name, target, "")
            if style == "squash":
                commits = [source.inside.tip, f"^{before}", *([f"^{landed}"] if landed else [])]
                parents, default = [before], merge.squash_message(git, task.name, commits)
            else:
                parents, default = [before, source.commit], f"Merge task '{task.name}'"
            after = merge.commit(git, tree, parents, message or default, merge.signs(git))
            with uninterrupted():
                task.landings.append(Landing(target, before, after, source.commit, time.time()))
                task.save()
                merge.land(git, target, before, after, checkout)
        _adopt_last_commit(task, source)
    return Merged(task.name, target, after, files, _hooks(repo))


def _target(ctx: Context, task: Task) -> str:
    target = head(ctx.repo.git).branch if ctx.repo and ctx.owns(task) else task.base
    if not target:
        raise Error("No branch is checked out to merge into.", "Finish any rebase, or switch to a branch.")
    return target


def _checkout(ctx: Context, git: Git, task: Task, target: str) -> Path | None:
    if not git.commit(f"refs/heads/{target}"):
        raise Error(f"There is no branch '{target}' to merge into.", "Run this where the right one is checked out.")
    if is_being_rewritten(Path(task.repo), target):
        raise Error(f"You are in the middle of rebasing or bisecting {target}.", "Finish that, then merge again.")
    checkout = checkout_of(git, target)
    if checkout and (owner := ctx.store.owner_of(checkout)):
        raise Error(f"{target} is the branch of the task '{owner.name}'.", "Merge into a branch of your own.")
    return checkout


def _source(git: Git, task: Task) -> Source:
    view, run = task.views[0], task.door.run
    outcome = work.exchange(task, run)
    if outcome.state != "agreed":
        raise Error(
            f"'{task.name}' is {outcome.state}. {outcome.reason}",
            f"Look with `claude-safe shell {task.name}`.",
        )
    tip, taken = outcome.inside.tip, snapshot.take(view, run)
    if taken.unfinished:
        raise Error(f"'{task.name}' is in the middle of a merge or rebase.", "Finish it in the task, then try again.")
    if taken.unread:
        raise Error(f"git cannot read all of '{task.name}'.", "Mend, ignore or delete those files.", taken.unread)
    if taken.tree == merge.tree_of(git, tip):
        return Source(tip, outcome.inside)
    snapshot.keep(view, run, taken, tip)
    last = merge.commit(git, taken.tree, [tip], f"Uncommitted work from {task.name}", sign=False)
    view.shared.update_refs([view.pin(last)])
    return Source(last, outcome.inside)


def _adopt_last_commit(task: Task, source: Source) -> None:
    """Give the task the commit that landed for it. If its agent has moved on, it can do without."""
    if source.commit != source.inside.tip:
        with suppress(Busy, Error):
            exchange.move_inside(task.views[0], task.door.run, source.inside, source.commit)
            work.exchange(task, task.door.run)


def _hooks(repo: Repo) -> list[str]:
    setting = dict(repo.settings()).get("core.hookspath")
    directory = (repo.top or repo.common) / Path(setting).expanduser() if setting else repo.common / "hooks"
    return [name for name in HOOKS if (directory / name).exists()]
