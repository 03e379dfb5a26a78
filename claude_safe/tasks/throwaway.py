"""Sandboxes for a moment's job, on a scratch directory."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from claude_safe.agents.base import Login
from claude_safe.agents.store import Workshop
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.sandbox import runtime as runtimes
from claude_safe.system import Say, locked, uninterrupted
from claude_safe.tasks import inbox, logins, power, store, trash
from claude_safe.tasks.record import Task


@contextmanager
def sandbox(
    config: Config, directory: Path, say: Say, agent: str = "shell", login: Login | None = None
) -> Iterator[tuple[Task, power.Kit]]:
    """One in which the directory is writable, and no agent has been started."""
    place, shelves = str(directory), store.Store(config.data_path)
    task = Task(
        id=store.new_id(directory, ""),
        name="setting-up",
        kind="raw",
        created=time.time(),
        data=str(shelves.root),
        path=place,
        checkout=place,
        agent=agent,
    )
    login = login or Login("none needed")
    shelves.prepare()
    with ExitStack() as stack:
        with shelves.shelf_lock(), uninterrupted():
            task.live_dir.mkdir()
            stack.enter_context(locked(task.live_dir / "lock"))
            stack.callback(trash.reverse_creation, task)
            task.save()
        inbox.furnish(task, b"")
        logins.attach(task, agent, login)
        kit = power.gather(runtimes.choose(config, say), config, say)
        power.switch_on(task, config, kit, login)
        yield task, kit


def workshop(config: Config, say: Say) -> Workshop:
    def run(script: str, prefix: Path) -> None:
        with sandbox(config, prefix, say) as (task, _):
            done = task.door.with_patience(None).run(["sh", "-ec", f"exec 2>&1; {script}"], env={"PREFIX": str(prefix)})
        if done.returncode:
            details = done.stdout.decode(errors="replace").splitlines()[-8:]
            raise Error("Installing the agent failed. Nothing has changed.", "Correct that, then try again.", details)

    return run
