"""A task's work as one commit: its tip, or a last commit with what is uncommitted."""

from contextlib import suppress
from typing import NamedTuple

from claude_safe.errors import Error
from claude_safe.git import exchange, merge, snapshot
from claude_safe.git.exchange import Outcome
from claude_safe.git.repo import Head
from claude_safe.git.view import View
from claude_safe.guest.index import Busy
from claude_safe.tasks import work
from claude_safe.tasks.record import Task


class Part(NamedTuple):
    view: View
    inside: Head
    commit: str


class Source(NamedTuple):
    parts: list[Part]  # the repo, then its submodules
    obstacle: Error | None  # why it can be looked at and not landed

    @property
    def commit(self) -> str:
        return self.parts[0].commit

    @property
    def tip(self) -> str:
        return self.parts[0].inside.tip


def capture(task: Task, landing: bool) -> Source:
    """The caller holds the task's lock, and its sandbox is on. Only for `landing` is a last commit the user's."""
    run, parts = task.door.run, list[Part]()
    obstacles = []
    for view, outcome in reversed(list(zip(task.views, work.exchange(task, run), strict=True))):
        tip = outcome.inside.tip
        if not tip:
            raise Error(
                f"git in {task.label} has no commit checked out.", f"Look with `claude-safe shell {task.name}`."
            )
        if outcome.state != "agreed":
            exchange.take_commit(view, run, tip, outcome.host_tip)
        taken = snapshot.take(view, run, _gitlinks(task, view, parts))
        obstacles.append(_obstacle(task, outcome, taken))
        parts.insert(0, Part(view, outcome.inside, _last_commit(task, view, taken, tip, landing)))
    return Source(parts, next(filter(None, obstacles), None))


def _gitlinks(task: Task, view: View, parts: list[Part]) -> dict[str, str]:
    """Of its own submodules that have a last commit."""
    changed = [part for part in parts if part.commit != part.inside.tip and task.parent_of(part.view) == view]
    return {str(part.view.top.relative_to(view.top)): part.commit for part in changed}


def _last_commit(task: Task, view: View, taken: snapshot.Snapshot, tip: str, landing: bool) -> str:
    git = view.shared
    if taken.tree == merge.tree_of(git, tip):
        return tip
    snapshot.keep(view, task.door.run, taken, tip)
    if not landing:
        return git.scaffold(taken.tree, [tip])
    last = merge.commit(git, taken.tree, [tip], f"Uncommitted work from {task.name}", merge.signs(git))
    git.update_refs([view.pin(last)])
    return last


def _obstacle(task: Task, outcome: Outcome, taken: snapshot.Snapshot) -> Error | None:
    there = f"in `claude-safe shell {task.name}`"
    if taken.unfinished:
        return Error(
            f"{task.label} is in the middle of a merge or rebase.", f"Let the agent finish it, or do so {there}."
        )
    if outcome.state == "detached":
        return Error(f"{task.label} has no branch checked out.", f"Run `git switch {task.branch}` {there}.")
    if outcome.state == "diverged":
        cause = f"{task.label} has diverged: you and the agent have both committed."
        return Error(cause, f"Join the two with `claude-safe sync {task.name}`.")
    if outcome.state == "held":
        return Error(
            f"The commits of {task.label} are held: {outcome.reason}.", "Let git finish there, then try again."
        )
    if taken.unread:
        return Error(
            f"git cannot read all of {task.label}.", f"Mend, ignore or delete those files {there}.", taken.unread
        )
    return None


def adopt(task: Task, source: Source) -> None:
    """Give the task the last commits that were made for it. If its agent has moved on, it can do without."""
    if pending := [part for part in reversed(source.parts) if part.commit != part.inside.tip]:
        with suppress(Busy, Error):
            for part in pending:
                exchange.move_inside(part.view, task.door.run, part.inside, part.commit)
            work.exchange(task, task.door.run)
