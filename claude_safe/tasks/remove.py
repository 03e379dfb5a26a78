"""Moves a task to the trash, from which `restore` brings all of it back."""

import time
from collections.abc import Callable
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.system import uninterrupted
from claude_safe.tasks import power, stop, toolchain, trash, unmerged, work
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold

UNKNOWN = "work that could not be checked"


def _unmerged(ctx: Context, task: Task) -> list[str]:
    branches = {other.branch for other in ctx.store.tasks() if other.repo == task.repo and other.owns_branch}
    run = task.door.with_patience(60).run
    try:
        work.catch_up(task, run)
        return unmerged.describe(task, run, branches)
    except Error as error:
        return [f"{UNKNOWN} ({error.cause})"]


def _final_look(ctx: Context, task: Task) -> list[str]:
    """With the agent gone, so that nothing is written after it."""
    try:
        power.ensure_on(task, ctx.config_for(task), ctx.say)
        task.door.with_patience(stop.PATIENCE).end_processes()
    except (Error, OSError) as error:
        return [f"{UNKNOWN} ({error})"]
    return _unmerged(ctx, task)


def survey(ctx: Context, task: Task) -> list[str]:
    """The unmerged work that `remove` would ask about."""
    try:
        with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
            return _unmerged(ctx, task)
    except (Error, OSError) as error:
        return [f"{UNKNOWN} ({error})"]


def remove(ctx: Context, task: Task, confirm: Callable[[Task, list[str]], None] | None = None) -> list[str]:
    """`confirm` hears of unmerged work, and raises to keep the task. Returns that work."""
    with hold(task):
        was_on = _is_on(ctx, task)
        # A refusal must leave a running agent alone, so it is asked about before the agent is ended.
        if confirm and was_on:
            with suppress(Error):
                power.answering(task)
            if found := _unmerged(ctx, task):
                confirm(task, found)
        found = _final_look(ctx, task)
        if confirm and not was_on and found:
            try:
                confirm(task, found)
            except BaseException:
                power.switch_off(task, power.runtime_of(task))
                raise
        if task.kind == "in-place":
            toolchain.keep_installs(task, power.runtime_of(task), ctx.config_for(task))
        _discard(task, found, _bring_home(ctx, task) if task.machine else "")
    return found


def _is_on(ctx: Context, task: Task) -> bool:
    """Raises without its engine, since the sandbox could then not be removed."""
    try:
        return bool(task.running and power.knock(task, ctx.say)) or (power.is_on(task) and task.running)
    except Error as error:
        raise (_kept(task, error) if task.machine else error) from None


def _kept(task: Task, error: Error) -> Error:
    cause = f"{task.label} is kept, since its files did not come home. {error.cause}"
    return Error(cause, f"{error.remedy} If {task.machine} is gone for good, give --abandon.", error.details)


def _bring_home(ctx: Context, task: Task) -> str:
    from claude_safe.tasks import shipping

    try:
        power.ensure_on(task, ctx.config_for(task), ctx.say)
        return shipping.bring_home(task)
    except Error as error:
        raise _kept(task, error) from None


def abandon(task: Task) -> list[str]:
    """Without a word to its machine. Its sandbox stays there, so `restore` finds it if the machine comes back."""
    with hold(task):
        if not task.machine:
            raise Error(f"{task.label} runs on this machine, so nothing need be left behind.", "Leave out --abandon.")
        task.is_abandoned = True
        _discard(task, [f"whatever is left on {task.machine}"], task.archive)
    return task.unmerged


def _discard(task: Task, unmerged: list[str], archive: str) -> None:
    """One write, since an archive counts only once the sandbox can no longer change."""
    with uninterrupted():
        task.phase, task.removed, task.unmerged, task.archive = "removing", time.time(), unmerged, archive
        task.stopped = task.removed
        task.save()
        trash.put(task)
