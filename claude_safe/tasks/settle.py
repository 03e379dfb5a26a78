"""Finishes or reverses what a killed command left, and empties the trash of what nobody needs."""

import time
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.system import is_locked, uninterrupted
from claude_safe.tasks import remove, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold, repo_lock

WEEK = 7 * 24 * 3600


def is_abandoned(task: Task) -> bool:
    if task.phase in ("ready", "removed"):
        owner = task.live_dir / "owner"
        return owner.exists() and not is_locked(owner)
    return not is_locked(task.directory / "lock")


def settle(ctx: Context) -> None:
    ctx.store.sweep_husks()
    for task in [*ctx.store.tasks(), *ctx.store.trash()]:
        # Trouble with one task, such as its engine being down, must not stop a command about another.
        with suppress(Error, OSError):
            if is_abandoned(task):
                _finish(ctx, task)


def _finish(ctx: Context, task: Task) -> None:
    if task.phase == "ready":
        remove.remove(ctx, task)
        return
    with hold(task, patience=0), uninterrupted():
        if task.phase == "creating":
            trash.reverse_creation(task)
        elif task.phase == "removing":
            trash.put(task)
        elif task.phase == "restoring":
            with repo_lock(task):
                trash.take(task)


def is_expired(task: Task) -> bool:
    return task.phase == "removed" and not task.unmerged and time.time() - task.removed > WEEK
