"""Carries a task's commits. The caller holds the task's lock, and its sandbox is on."""

from claude_safe.git import exchange as two_views
from claude_safe.git import inplace
from claude_safe.git.run import Run
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import repo_lock


def exchange(task: Task, run: Run) -> list[two_views.Outcome]:
    """Submodules go first, so that the host has every commit that the repo names."""
    outcomes = [two_views.exchange(v, run, "" if v.number else task.branch) for v in reversed(task.views)]
    states = {outcome.state for outcome in outcomes}
    task.flag(diverged="diverged" in states, held="held" in states, exchange_failed=False)
    return outcomes[::-1]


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
