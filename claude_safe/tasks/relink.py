"""A repo that was moved keeps its tasks."""

import os
from pathlib import Path

from claude_safe.git import worktree
from claude_safe.git.repo import Repo
from claude_safe.tasks import stop
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold


def adopt_if_moved(repo: Repo, task: Task) -> None:
    """The task's repo is missing. Its refs here prove that this is the one."""
    if not repo.git("for-each-ref", "--count=1", f"refs/claude-safe/{task.id}/"):
        return
    if task.in_place and task.running:  # it has the files at their old path
        stop.stop(task)
    with hold(task):
        beside = Path(os.path.normpath(repo.common / os.path.relpath(task.checkout, task.repo)))
        task.checkout = str(beside if beside.is_dir() else repo.top or repo.common)
        task.repo = str(repo.common)
        if task.in_place:
            task.path = task.checkout
        for view in task.views:
            if not task.in_place and view.git_dir.exists():
                worktree.link(view)
        task.save()
