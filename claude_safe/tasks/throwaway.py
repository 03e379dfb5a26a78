"""Sandboxes for a moment's job, on a scratch directory."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from claude_safe.agents.base import Login
from claude_safe.agents.store import Workshop
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.sandbox import choice
from claude_safe.system import Say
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
        shelves.make_directory(task, stack)
        stack.callback(trash.reverse_creation, task)
        task.save()
        inbox.furnish(task, b"")
        logins.attach(task, agent, login)
        kit = power.gather(choice.choose(config, say), config, say)
        power.switch_on(task, config, kit, login)
        yield task, kit


def _fetch_back(task: Task, directory: Path) -> None:
    """What a remote sandbox has made in its copy of the directory. tar keeps links from leading out of it."""
    from claude_safe.tasks import shipping

    archive = task.live_dir / shipping.ARCHIVE
    shipping.pull(task, (task.path,), archive)
    shutil.rmtree(directory)
    directory.mkdir()
    strip = f"--strip-components={len(directory.parts)}"
    subprocess.run(
        ["tar", "-xzf", archive, "-C", directory, "--no-same-owner", "--no-same-permissions", strip], check=True
    )


def workshop(config: Config, say: Say) -> Workshop:
    def run(script: str, prefix: Path) -> None:
        with sandbox(config, prefix, say) as (task, _):
            done = task.door.with_patience(None).run(["sh", "-ec", f"exec 2>&1; {script}"], env={"PREFIX": str(prefix)})
            if task.machine and not done.returncode:
                _fetch_back(task, prefix)
        if done.returncode:
            details = done.stdout.decode(errors="replace").splitlines()[-8:]
            raise Error("Installing the agent failed. Nothing has changed.", "Correct that, then try again.", details)

    return run
