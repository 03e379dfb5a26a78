"""Carries a task's commits. The caller holds the task's lock, and its sandbox is on."""

from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.git import exchange as two_views
from claude_safe.git import inplace, merge, snapshot, transfer
from claude_safe.git.run import Run
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold, repo_lock


def exchange(task: Task, run: Run) -> list[two_views.Outcome]:
    """Submodules go first, so that the host has every commit that the repo names."""
    outcomes = [two_views.exchange(v, run, "" if v.number else task.branch) for v in reversed(task.views)]
    states = {outcome.state for outcome in outcomes}
    task.flag(diverged="diverged" in states, held="held" in states, exchange_failed=False)
    return outcomes[::-1]


def note_draft(task: Task, run: Run) -> None:
    """Keep what is uncommitted, for `standing`. It takes the lock itself, and late, so no command waits."""
    if task.in_place:
        return
    view = task.views[0]
    tip, taken = view.shared.commit(view.ref("agreed")), snapshot.take(view, run)
    is_draft = taken.tree != merge.tree_of(view.shared, tip) and not taken.unfinished
    if is_draft:
        transfer.receive(view, run, [taken.tree], [f"{tip}^{{tree}}"])
    with hold(task):
        ref = view.ref("draft")
        view.shared.update_refs(
            [f"update {ref} {view.shared.scaffold(taken.tree, [tip])}" if is_draft else f"delete {ref}"]
        )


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


def catch_up_if_possible(task: Task) -> None:
    """A shell is how the user mends a broken git dir, so that must not keep them out."""
    if task.running:
        with suppress(Error):
            catch_up(task, task.door.with_patience(10).run)


def take_commits(task: Task) -> None:
    """So that a script's next line finds them. It takes the lock itself."""
    with suppress(Error, OSError), hold(task):
        catch_up_if_possible(task)
