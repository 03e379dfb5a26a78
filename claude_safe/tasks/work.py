"""Reads a task's work. The caller holds the task's lock, and its sandbox is on."""

from contextlib import suppress
from typing import NamedTuple

from claude_safe.git import exchange as two_views
from claude_safe.git import inplace, merge, snapshot, transfer
from claude_safe.git.repo import head
from claude_safe.git.run import Git, GitError, Run
from claude_safe.git.view import View, object_id
from claude_safe.tasks.record import Landing, Task
from claude_safe.tasks.store import repo_lock
from claude_safe.text import count


def exchange(task: Task, run: Run) -> two_views.Outcome:
    """Submodules go first, so that the host has every commit that the repo names."""
    outcomes = [two_views.exchange(v, run, "" if v.number else task.branch) for v in reversed(task.views)]
    states = {outcome.state for outcome in outcomes}
    task.flag(diverged="diverged" in states, held="held" in states, exchange_failed=False)
    return outcomes[-1]


def _follow_checkout(task: Task, run: Run) -> None:
    with repo_lock(task):
        outcomes = [inplace.follow(v, run, m.followed) for v, m in zip(task.views, task.modules, strict=True)]
    for outcome, module in zip(outcomes, task.modules, strict=True):
        if outcome.followed != module.followed or outcome.saved:
            module.followed = outcome.followed
            task.saved += [outcome.saved] if outcome.saved else []
            task.save()
    task.flag(commits_saved=bool(task.saved), held=any(o.held for o in outcomes), exchange_failed=False)


def catch_up(task: Task, run: Run) -> None:
    """Carry commits between any kind of task and the host."""
    if task.in_place:
        _follow_checkout(task, run)
    else:
        exchange(task, run)


def landed_ancestor(git: Git, task: Task, target: str, source: str) -> str:
    """The latest of `source`'s ancestors that was merged into `target`, where history does not show it."""
    for landing in reversed(task.landings):
        if git.is_ancestor(landing.after, target) and git.is_ancestor(landing.source, source):
            return "" if git.is_ancestor(landing.after, source) else landing.source
    return ""


class Holdings(NamedTuple):
    """What one of a sandbox's git dirs has that the host did not give it."""

    tips: set[str]
    stashes: list[str]


def _collect(view: View, run: Run) -> Holdings:
    """Bring every branch and stash to the host."""
    git = view.inside(run)
    tips = {object_id(tip) for tip in git.lines("rev-list", "--no-walk", "--exclude=refs/stash", "--all")}
    stashes = [object_id(tip) for tip in git.ask("rev-list", "--walk-reflogs", "refs/stash", "--").split()]
    given = view.shared.lines("for-each-ref", "--format=%(objectname)", view.ref("seed"), view.ref("fetched"))
    transfer.receive(view, run, [*tips, *stashes], given)
    tips &= set(_only_in(view.shared, tips, given))
    view.shared.update_refs([view.pin(tip) for tip in {*tips, *stashes}])
    if host_tip := head(view.host).tip:
        tips.add(host_tip)
    return Holdings(set(_only_in(view.shared, tips, given)) & tips, stashes)


def _only_in(git: Git, tips: set[str], others: list[str]) -> list[str]:
    return git.lines("rev-list", "--stdin", stdin="".join(f"{t}\n" for t in [*tips, *(f"^{o}" for o in others)]))


def unmerged(task: Task, run: Run, task_branches: set[str]) -> list[str]:
    """The work that only this task has, in the user's words. Other tasks' branches are no safe place."""
    found = []
    for view in task.views:
        where = f" in {view.top.relative_to(task.path)}" if view.number else ""
        found += [item + where for item in _unmerged_in(task, view, run, set() if view.number else task_branches)]
    return found


def _unmerged_in(task: Task, view: View, run: Run, task_branches: set[str]) -> list[str]:
    git, found = view.shared, []
    holdings = _collect(view, run)
    landings = [] if view.number else [x for x in task.landings if git.is_ancestor(x.after, f"refs/heads/{x.target}")]
    if commits := _unkept(task, view, holdings.tips, landings, task_branches):
        found.append(count(len(commits), "commit"))
    if holdings.stashes:
        found.append(count(len(holdings.stashes), "stash", "stashes"))
    if not task.in_place:
        taken, tip = snapshot.take(view, run), head(view.inside(run)).tip
        tip = tip and object_id(tip)
        snapshot.keep(view, run, taken, tip)
        if taken.tree not in [merge.tree_of(git, commit) for commit in (tip, *(x.source for x in landings)) if commit]:
            changed = git.paths("diff-tree", "-r", "--name-only", tip, taken.tree) if tip else ["all"]
            found.append(count(len(changed), "uncommitted file"))
        if taken.unread:
            found.append("files that git could not read")
    return found


def _unkept(task: Task, view: View, tips: set[str], landings: list[Landing], task_branches: set[str]) -> list[str]:
    if not tips:
        return []
    git = view.shared
    places = [
        "refs/heads",
        "refs/tags",
        "refs/remotes",
        "refs/claude-safe/saved",
        view.ref("seed"),
        view.ref("fetched"),
    ]
    refs = [line.split(" ") for line in git.lines("for-each-ref", "--format=%(objectname) %(refname)", *places)]
    keepers = [tip for tip, name in refs if name.removeprefix("refs/heads/") not in task_branches]
    keepers += [landing.source for landing in landings]
    if task.in_place:
        keepers += filter(None, [head(view.host).tip])
    lone = tips & set(_only_in(git, tips, keepers))
    if task.base and not view.number:
        lone = {tip for tip in lone if not _adds_nothing(git, task.base, tip)}
    return _only_in(git, lone, keepers) if lone else []


def _adds_nothing(git: Git, branch: str, tip: str) -> bool:
    """As after a squash by hand, or on a forge."""
    with suppress(merge.Conflict, GitError):
        target = f"refs/heads/{branch}"
        has_changes = merge.tree_of(git, git("merge-base", target, tip)) != merge.tree_of(git, tip)
        return has_changes and merge.merged_tree(git, target, tip) == merge.tree_of(git, target)
    return False
