"""Reverses this repo's last merge or removal."""

from claude_safe.errors import Error
from claude_safe.git import merge
from claude_safe.system import uninterrupted
from claude_safe.tasks import restore
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold, repo_lock
from claude_safe.tasks.target import Target, repo_of


def _last_merge(task: Task) -> float:
    return task.landings[-1].time if task.landings else 0


def undo(ctx: Context) -> list[str]:
    """Returns what it did."""
    tasks = [task for task in [*ctx.store.tasks(), *ctx.store.trash()] if ctx.owns(task) and task.kind != "raw"]
    task = max(tasks, key=lambda task: max(task.removed, _last_merge(task)), default=None)
    if not task or not (task.removed or task.landings):
        raise Error("There is no merge or removal to undo here.", "Run this in the repo where you made it.")
    done = []
    if task.landings and (not task.removed or task.landings[-1].then_removed):
        done.append(_unmerge(ctx, task))
    if task.removed:
        restore.restore(ctx, task)
        done.append(f"Restored {task.label}.")
    return done


def _unmerge(ctx: Context, task: Task) -> str:
    with hold(task), repo_lock(task), uninterrupted():
        landing = task.landings[-1]
        target = Target(repo_of(ctx, task), landing.target)
        git, tip, what = target.git, target.tip(), f"the merge of {task.label}"
        by_hand = f"Use `git revert`: it is {landing.before[:8]}..{landing.after[:8]}."
        if tip not in (landing.after, landing.before):
            raise Error(f"{target.branch} has changed since {what}, and undoing it would drop that.", by_hand)
        if tip == landing.after and git("for-each-ref", "--contains", tip, f"refs/remotes/*/{target.branch}"):
            raise Error(f"You have pushed {what}.", by_hand)
        if task.removed:  # before the branch moves, or it could expire with the only copy
            task.unmerged.append("a merge that was undone")
            task.save()
        if tip == landing.after:
            merge.take_back(git, target.branch, landing.before, landing.after, target.checkout(ctx))
        task.landings.pop()
        task.save()
    return f"Undid {what}: {target.branch} is back at {landing.before[:8]}."
