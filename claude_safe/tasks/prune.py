"""Finds what is stale, and frees it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from claude_safe import agents
from claude_safe.agents import store
from claude_safe.errors import Error
from claude_safe.sandbox import choice
from claude_safe.sandbox.runtime import Runtime
from claude_safe.system import unheard
from claude_safe.tasks import remove, toolchain, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold
from claude_safe.text import megabytes


class Stale(NamedTuple):
    what: str
    free: Callable[[], object]
    unmerged: tuple[str, ...] = ()


def is_orphan(task: Task) -> bool:
    return not Path(task.repo or task.path).exists()


def find(ctx: Context, orphans: bool) -> Iterator[Stale]:
    for task in ctx.store.trash():
        # With the repo gone, what it had merged may be nowhere else.
        if orphans or not is_orphan(task):
            yield _stale_task(ctx, task, "in the trash")
    if orphans:
        yield from (_stale_task(ctx, task, "whose repo is gone") for task in ctx.store.tasks() if is_orphan(task))
    for runtime in runtimes_in_use(ctx):
        with suppress(Error):
            yield from _stale_in(ctx, runtime)
    in_use = {toolchain.cache_dir(task) for task in ctx.store.tasks() if task.running}
    for cache in sorted(set(ctx.store.root.glob("caches/*")) - in_use):
        if size := toolchain.size(cache):
            yield Stale(f"the package caches {cache.name}, {megabytes(size)}", partial(free_cache, ctx, cache))
    if not any(task.running for task in ctx.store.tasks()):
        known = [agents.find(name, ctx.config) for name in agents.names(ctx.config)]
        current = tuple(f"{a.name}-{version}-" for a in known for version in store.history(ctx.config, a)[:2])
        old = [path for path in ctx.store.root.glob("agents/[!.]*") if not path.name.startswith(current)]
        yield from (Stale(f"agent {path.name}", partial(shutil.rmtree, path)) for path in old)


def _stale_in(ctx: Context, runtime: Runtime) -> Iterator[Stale]:
    sandboxes, images = runtime.sandboxes(), runtime.list_images(ctx.config)
    live = {directory.name for directory in ctx.store.root.glob("tasks/*")}  # read last: a task comes first
    live |= {task.id for task in ctx.store.trash() if task.is_abandoned}
    yield from (Stale(f"sandbox {one}", partial(runtime.remove, one)) for one in sandboxes if one not in live)
    yield from (Stale(f"image {one.tag}", partial(runtime.remove_image, one.tag)) for one in images if one.is_stale)
    if not sandboxes:
        yield from (Stale(f"volume {one}", partial(runtime.remove_volume, one)) for one in runtime.shared_volumes())


def _stale_task(ctx: Context, task: Task, why: str) -> Stale:
    unmerged = (*task.unmerged, *(["files that may be the last copy"] if is_orphan(task) else []))
    return Stale(f"{task.name} of {task.checkout}, {why}", partial(delete, ctx, task), unmerged)


def free_cache(ctx: Context, cache: Path) -> None:
    if not trash.delete_tree(cache):  # sudo has written there
        choice.choose(ctx.config, ctx.say).delete_files(cache, ctx.config.image)
        cache.rmdir()


def delete(ctx: Context, task: Task) -> None:
    if task.phase != "removed":
        remove.remove(ctx, task)
    with hold(task):
        trash.purge(task)


def runtimes_in_use(ctx: Context) -> list[Runtime]:
    """Those that answer."""
    found: dict[tuple[str, str], Runtime] = {}
    recorded = {(task.runtime, task.endpoint) for task in [*ctx.store.tasks(), *ctx.store.trash()] if task.runtime}
    openers = [partial(choice.reopen, name, endpoint, ctx.store.root) for name, endpoint in recorded]
    for machine in (ctx.config.machine, *ctx.config.machines):
        openers.append(partial(choice.choose, replace(ctx.config, machine=machine), unheard))
    for opener in openers:
        with suppress(Error):
            runtime = opener()
            found[runtime.name, runtime.endpoint] = runtime
    return list(found.values())
