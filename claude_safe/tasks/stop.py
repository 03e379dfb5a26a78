"""Stops a task. Its files, its conversation and what it installed all stay."""

import time
from contextlib import ExitStack, suppress

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.system import meanwhile
from claude_safe.tasks import power, toolchain, work
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold

PATIENCE = 5  # seconds; a hung guest must not be able to prevent this


def wind_down(task: Task) -> None:
    """End the agent gently and take its last commits, as far as the guest allows."""
    door = task.door.with_patience(PATIENCE)
    with suppress(Error):
        door.end_processes()
        work.catch_up(task, door.run)


def stop(task: Task, config: Config | None = None) -> bool:
    """Returns whether it was running."""
    with ExitStack() as stack:
        try:
            stack.enter_context(hold(task, patience=PATIENCE))
        except BlockingIOError:  # whoever holds the lock is waiting on the sandbox
            power.runtime_of(task).stop(task.id)
            stack.enter_context(hold(task))
        if not task.running:
            return False
        with meanwhile(lambda: wind_down(task)):
            runtime = power.runtime_of(task)
        task.stopped = time.time()
        power.switch_off(task, runtime)
        if config:
            toolchain.keep_installs(task, runtime, config)
    return True
