"""Waits until tasks reach a state, or never will."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from claude_safe.system import is_locked
from claude_safe.tasks import listing
from claude_safe.tasks.context import Context
from claude_safe.tasks.listing import Row
from claude_safe.tasks.live import Follower
from claude_safe.tasks.record import Task

STATES = ("working", "waiting", "idle", "exited", "stopped")
FAILURES = {"failed", "turn-failed", "setup-failed", "needs-auth", "interrupted", "unsafe"}


class Outcome(NamedTuple):
    task: Task
    row: Row
    is_success: bool


def wait(ctx: Context, tasks: list[Task], wanted: Collection[str] = (), seconds: float = math.inf) -> Iterator[Outcome]:
    """Each task as it gets there. With nothing `wanted`, that is the end of its turn. Raises TimeoutError."""
    deadline, pending = time.monotonic() + seconds, list(tasks)
    with closing(Follower()) as follower:
        while pending:
            follower.follow(pending)
            follower.await_change(min(deadline - time.monotonic(), 0.5) if _has_heard(follower, pending) else 0.5)
            is_late = time.monotonic() >= deadline and _has_heard(follower, pending)
            for task in [task for task in pending if task.id in follower.hellos]:
                if outcome := _outcome(ctx, task, follower, wanted):
                    pending.remove(task)
                    yield outcome
            if pending and is_late:
                raise TimeoutError


def _has_heard(follower: Follower, tasks: list[Task]) -> bool:
    return all(task.id in follower.hellos for task in tasks)


def _outcome(ctx: Context, task: Task, follower: Follower, wanted: Collection[str]) -> Outcome | None:
    hello = follower.hellos[task.id]
    if hello and hello.state == "working" and "working" not in wanted:
        return None
    # A command that is starting or stopping the task passes through other states.
    if (not hello or hello.state == "exited") and is_locked(task.directory / "lock"):
        return None
    with suppress(FileNotFoundError):
        task.reload()
    row = listing.statuses(ctx, [task])[0]
    if row.state in wanted:
        return Outcome(task, row, True)
    if wanted:
        is_over = row.state == "stopped" or (row.state == "exited" and "stopped" not in wanted)
        return Outcome(task, row, False) if is_over else None
    if row.state in ("creating", "working"):
        return None
    return Outcome(task, row, row.state != "stopped" and not FAILURES.intersection(row.problems))
