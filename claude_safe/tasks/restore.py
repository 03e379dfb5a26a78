"""Brings back a removed task, or the files as they were when an in-place task started."""

import os
import time
from pathlib import Path

from claude_safe.errors import Error, suggest
from claude_safe.git.run import Git
from claude_safe.system import uninterrupted
from claude_safe.tasks import names, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold, repo_lock


def find(ctx: Context, name: str) -> Task:
    """Of several by one name, the last removed."""
    everything = ctx.store.trash()
    if found := ctx.named(name, everything):
        return found[-1]
    remedy = suggest(name, [task.name for task in ctx.nearby(everything)], "`claude-safe restore` lists the trash.")
    raise Error(f"There is no task '{name}' in the trash.", remedy)


def restore(ctx: Context, task: Task, new_name: str | None = None) -> None:
    """It comes back stopped."""
    needed = Path(task.repo or task.path)
    if not needed.is_dir():
        raise Error(f"{needed} is missing.", f"Put it back. The task's files are in {task.trash_dir}.")
    with hold(task), repo_lock(task), uninterrupted():
        if task.kind == "raw":  # it has no name of its own to come back under
            task.name, task.kind = ".", "in-place"
        if not task.in_place:
            _reclaim_branch(task, new_name)
        names.check_free(ctx, task, "Remove it first." if task.in_place else "Restore it under another name with --as.")
        task.phase = "restoring"
        for landing in task.landings:
            landing.then_removed = False
        task.save()
        trash.take(task)


def _reclaim_branch(task: Task, new_name: str | None) -> None:
    view = task.views[0]
    if new_name:
        names.check(view.shared, new_name)
        task.name, task.branch, task.owns_branch, task.pushed = new_name, new_name, True, ""
    # The task's files would look like a revert of whatever an adopted branch has gained since.
    elif not task.owns_branch and view.shared.commit(f"refs/heads/{task.branch}") not in (
        "",
        view.shared.commit(view.ref("branch")),
    ):
        raise Error(
            f"The branch '{task.branch}' has moved since then.", "Restore the task under another name with --as."
        )


def write_snapshot(ctx: Context, name: str | None) -> Path:
    """To a new directory beside the checkout, so that nothing is overwritten."""
    known = [*ctx.store.tasks(), *ctx.store.trash()]
    candidates = ctx.named(name, known) if name else [task for task in known if task.path == str(ctx.checkout)]
    task = max((task for task in candidates if task.snapshot), key=lambda task: task.launched, default=None)
    if not task:
        raise Error("There is no snapshot here.", "One is taken whenever `claude-safe` starts in a git checkout.")
    target = Path(f"{task.path}-snapshot-{time.strftime('%Y%m%d-%H%M%S', time.localtime(task.launched))}")
    if os.path.lexists(target):
        raise Error(f"{target} already exists.", "Look there, or move it away.")
    target.mkdir()
    index = task.directory / "snapshot-index"
    git = Git(target, f"--git-dir={task.repo}", "--work-tree=.", "-c", "core.sparseCheckout=false")
    git("read-tree", "--reset", "-u", task.snapshot, env={"GIT_INDEX_FILE": str(index)})
    index.unlink()
    return target
