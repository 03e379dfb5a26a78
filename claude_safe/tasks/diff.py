"""Exactly what `merge` would land."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from claude_safe.errors import Error
from claude_safe.git import hooks
from claude_safe.git.changes import Change, Comparison
from claude_safe.tasks import power, source
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.source import Source
from claude_safe.tasks.store import hold
from claude_safe.tasks.target import Proposal, Target, target_of


class Review(NamedTuple):
    task: Task
    target: Target
    work: Source
    proposal: Proposal
    paths: Sequence[str] = ()

    def _comparisons(self) -> Iterator[Comparison]:
        """The repo's, then that of each submodule which moves."""
        task, trees = self.task, {0: (self.proposal.before, self.proposal.tree)}
        yield Comparison(self.target.git, *trees[0], paths=self.paths)
        for view, module in zip(task.views[1:], task.modules[1:], strict=True):
            parent = task.parent_of(view)
            place = view.top.relative_to(parent.top)
            links = [parent.shared.ask("rev-parse", f"{tree}:{place}") for tree in trees.get(parent.number, ())]
            if len(set(links)) == 2 and all(link and view.shared.commit(link) for link in links):
                trees[view.number] = links[0], links[1]
                prefix = module.path + "/"
                inner = [path.removeprefix(prefix) for path in self.paths if path.startswith(prefix)]
                is_whole = not self.paths or any(fnmatch(prefix, path.rstrip("/") + "/*") for path in self.paths)
                if is_whole or inner:
                    yield Comparison(view.shared, links[0], links[1], prefix, () if is_whole else inner)

    def changes(self, counted: bool = False) -> list[Change]:
        repo, submodules = self.target.repo, {module.path for module in self.task.modules}
        hooks_dir = os.path.relpath(hooks.directory(repo), repo.top or repo.common)
        found = [change for one in self._comparisons() for change in one.changes(hooks_dir, submodules, counted)]
        return sorted(found, key=lambda change: not change.flag)

    def patch(self, changes: list[Change]) -> Iterator[bytes]:
        for comparison in self._comparisons():
            yield from comparison.patch([change.path for change in changes if change.flag])


def review(ctx: Context, task: Task, into: str | None, paths: Sequence[str]) -> Review:
    """Paths count from the current directory, as in git."""
    target = target_of(ctx, task, into)
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        work = source.capture(task, landing=False)
    top = ctx.here.path if ctx.here else ctx.checkout
    whole = [path if path.startswith(":") else os.path.relpath(path, top) for path in paths]
    return Review(task, target, work, target.propose(task, work.commit), [] if "." in whole else whole)


def compare(ctx: Context, first: Review, other: Task) -> Review:
    """From one task's result to another's. Each is as it would land, so that their bases do not show."""
    if other.repo != first.task.repo:
        raise Error(f"{first.task.label} and {other.label} are in different repos.", "Name two tasks of one repo.")
    second = review(ctx, other, first.target.branch, ())
    is_clean = not (first.proposal.conflicts or second.proposal.conflicts)
    old, new = (one.proposal.tree if is_clean else one.work.commit for one in (first, second))
    return second._replace(proposal=Proposal(old, "", new, []), paths=first.paths)


def warnings(task: Task, target: Target, work: Source, proposal: Proposal) -> list[str]:
    found = [work.obstacle.cause] if work.obstacle else []
    if proposal.conflicts:
        found.append(f"These conflict with {target.branch}: {', '.join(proposal.conflicts[:20])}.")
    if not target.git.is_ancestor(task.start, work.tip):
        found.append(f"The task no longer descends from {task.start[:8]}, where it started.")
    elif not task.landings and not target.git.is_ancestor(task.start, proposal.before):
        found.append(f"{target.branch} lacks {task.start[:8]}, where the task started, so earlier commits come along.")
    return found
