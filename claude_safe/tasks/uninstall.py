"""Removes all that claude-safe made."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claude_safe.config import dirs
from claude_safe.errors import Error
from claude_safe.sandbox import runtime as runtimes
from claude_safe.tasks import remove, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold

# By name, because data_dir may be a directory that holds other things too.
OURS = ("tasks", "trash", "run", "locks", "agents", "images", "trust", "service.log")


class Inventory(NamedTuple):
    tasks: list[Task]  # each with its `unmerged` work
    paths: list[Path]


def inventory(ctx: Context) -> Inventory:
    live, removed = ctx.store.tasks(), ctx.store.trash()
    if error := next(iter(ctx.store.unreadable.values()), None):
        raise error
    for task in live:
        task.unmerged = remove.survey(ctx, task)
    paths = [*(ctx.store.root / name for name in OURS), *sorted(dirs.user_file().parent.glob("config.toml*"))]
    return Inventory([*live, *removed], [path for path in paths if path.exists()])


def uninstall(ctx: Context, found: Inventory) -> None:
    for task in found.tasks:
        agreed = bool(task.unmerged)
        if task.phase != "removed" and remove.remove(ctx, task) and not agreed:
            raise Error(
                f"{task.label} has done new work, which is now in the trash.", "Restore it, or uninstall again."
            )
        with hold(task):
            trash.purge(task, ctx.config)
    for name, endpoint in {(task.runtime, task.endpoint) for task in found.tasks if task.runtime} | {("", "")}:
        with suppress(Error):  # an engine that is off keeps its image
            runtime = runtimes.reopen(name, endpoint, ctx.store.root) if name else runtimes.choose(ctx.config, ctx.say)
            for sandbox in runtime.sandboxes():
                runtime.remove(sandbox)
            runtime.remove_images()
    for path in [*found.paths, *(ctx.store.root / name for name in OURS)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for directory in (ctx.store.root, dirs.user_file().parent):
        with suppress(OSError):
            directory.rmdir()
