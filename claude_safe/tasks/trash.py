"""The steps into and out of the trash. Each can be run again after a crash. The caller holds the task's lock."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.git import exchange, worktree
from claude_safe.git.repo import checkout_of, is_being_rewritten
from claude_safe.git.view import View
from claude_safe.tasks import power, standing
from claude_safe.tasks.record import RECORD, Task
from claude_safe.tasks.store import repo_lock


def _views(task: Task) -> list[View]:
    """Those whose repo is still there."""
    return [view for view in task.views if (view.common / "objects").is_dir()]


def _remove_sandbox(task: Task) -> None:
    if task.runtime and not task.is_abandoned:
        with suppress(*[Error] if task.machine else []):  # nothing is left in it, and `prune` will find it
            power.runtime_of(task).remove(task.id)
    shutil.rmtree(task.run_dir, ignore_errors=True)
    task.running = False


def _kept_git_dir(task: Task, view: View) -> Path:
    return task.directory / f"host-git-{view.number}"


def _delete_branch(task: Task, view: View) -> None:
    """Only one that we made, and that the user has not taken up elsewhere. Its tip is noted either way."""
    git, ref = view.shared, f"refs/heads/{task.branch}"
    if tip := git.commit(ref):
        is_ours = task.owns_branch and git.commit(view.ref("agreed"))
        is_used = checkout_of(git, task.branch) or is_being_rewritten(view.common, task.branch)
        git.update_refs(
            [f"update {view.ref('branch')} {tip}", *([f"delete {ref} {tip}"] if is_ours and not is_used else [])]
        )


def put(task: Task) -> None:
    """Finish `removing`."""
    _remove_sandbox(task)
    with repo_lock(task):
        for view in _views(task) if not task.in_place else []:
            if (view.git_dir / "gitdir").exists():
                exchange.recover(view)
                # Once git forgets the worktree, nothing else keeps what the user staged or checked out there.
                held = {view.host.commit("HEAD"), view.host.ask("write-tree")} - {""}
                view.shared.update_refs([view.pin(object_id) for object_id in held])
            worktree.unregister(view, keep_at=_kept_git_dir(task, view))
            if not view.number:
                _delete_branch(task, view)
    (task.directory / "owner").unlink(missing_ok=True)
    task.directory.rename(task.trash_dir)
    task.phase = "removed"
    task.save()


def take(task: Task) -> None:
    """Finish `restoring`. The caller holds the repo's lock too."""
    task.directory.rename(task.live_dir)
    for view in task.views if not task.in_place else []:
        git = view.shared
        if not view.number and not git.commit(f"refs/heads/{task.branch}"):
            git.update_refs([f"create refs/heads/{task.branch} {git.commit(view.ref('branch')) or view.ref('agreed')}"])
        worktree.reregister(view, _kept_git_dir(task, view))
        if not view.number:
            view.host("symbolic-ref", "HEAD", f"refs/heads/{task.branch}")
    task.phase, task.removed, task.unmerged, task.is_abandoned = "ready", 0, [], False
    task.save()


def reverse_creation(task: Task) -> None:
    """No agent has run in it, so there is nothing to keep."""
    if (task.live_dir / RECORD).exists():
        with repo_lock(task):
            for view in _views(task) if not task.in_place else []:
                worktree.unregister(view)
                tips = {view.shared.commit(ref) for ref in (f"refs/heads/{task.branch}", view.ref("agreed"))}
                if not view.number and len(tips) == 1:
                    _delete_branch(task, view)
        _remove_sandbox(task)  # last, since it may be the engine that failed
    purge(task)


def purge(task: Task) -> None:
    """Delete it for good. The record goes last, so that a purge which fails can be tried again."""
    if task.is_abandoned:
        task.is_abandoned = False
        _remove_sandbox(task)
    for view in _views(task):
        view.unpin_all()
    standing.file_for(task).unlink(missing_ok=True)
    directory = task.directory
    for child in directory.iterdir():
        if child.is_dir() and not delete_tree(child):
            power.runtime_of(task).delete_files(child, task.image)
    (directory / RECORD).unlink(missing_ok=True)
    delete_tree(directory)  # a late `hold` may make the lock anew, and `sweep_husks` then takes that


def delete_tree(top: Path) -> bool:
    shutil.rmtree(top, ignore_errors=True)
    if top.exists():  # Go and others make directories read-only
        with suppress(OSError):
            top.chmod(stat.S_IRWXU)
            for parent, names, _ in os.walk(top):
                for path in (Path(parent, name) for name in names):
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(top, ignore_errors=True)
    return not top.exists()
