"""Removes all that claude-safe made."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claude_safe.config import dirs, vault
from claude_safe.errors import Error
from claude_safe.tasks import prune, remove
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task

# By name, because data_dir may be a directory that holds other things too.
OURS = ("tasks", "trash", "run", "locks", "agents", "setups", "logins", "cache", "caches", "images", "trust", "rules")
OUR_FILES = ("service.log", "authority.pem", "identity")


class Inventory(NamedTuple):
    tasks: list[Task]  # each with its `unmerged` work
    paths: list[Path]


def inventory(ctx: Context) -> Inventory:
    live, removed = ctx.store.tasks(), ctx.store.trash()
    if error := next(iter(ctx.store.unreadable.values()), None):
        raise error
    for task in live:
        task.unmerged = remove.survey(ctx, task)
    paths = [
        *(ctx.store.root / name for name in OURS + OUR_FILES),
        *sorted(dirs.user_file().parent.glob("config.toml*")),
    ]
    return Inventory([*live, *removed], [path for path in paths if path.exists()])


def uninstall(ctx: Context, found: Inventory) -> None:
    in_use = prune.runtimes_in_use(ctx)
    for task in found.tasks:
        agreed = bool(task.unmerged)
        if task.phase != "removed" and remove.remove(ctx, task) and not agreed:
            raise Error(
                f"{task.label} has done new work, which is now in the trash.", "Restore it, or uninstall again."
            )
        prune.delete(ctx, task)
    for runtime in in_use:
        for sandbox in runtime.sandboxes():
            runtime.remove(sandbox)
        for image in runtime.list_images(ctx.config):
            runtime.remove_image(image.tag)
        for volume in runtime.shared_volumes():
            runtime.remove_volume(volume)
    for cache in ctx.store.root.glob("caches/*"):
        prune.free_cache(ctx, cache)
    for name in vault.stored():
        vault.remove(name)
    for path in [*found.paths, *(ctx.store.root / name for name in OURS + OUR_FILES)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for directory in (ctx.store.root, dirs.user_file().parent):
        with suppress(OSError):
            directory.rmdir()
