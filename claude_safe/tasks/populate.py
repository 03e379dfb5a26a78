"""A new task's files and git dirs. No sandbox has run yet, so the host may still open them."""

import os
import re
import shutil
from pathlib import Path

from claude_safe.git import copied, inplace, private, worktree
from claude_safe.git.repo import Head, Repo, discover, head
from claude_safe.git.view import View
from claude_safe.system import Say, meanwhile, write_files
from claude_safe.tasks import checkout, toolchain
from claude_safe.tasks.record import Module, Task
from claude_safe.tasks.store import repo_lock


def with_worktree(task: Task, repo: Repo, start: Head, included: list[str], say: Say) -> None:
    _check_out(task, task.views[0], repo, start, say)
    with (task.views[0].private / "info/exclude").open("a") as rules:
        rules.write(toolchain.INSTALLED)
    if included and repo.top:
        _ignore(task.views[0], _copy_included(repo, repo.top, task.files_dir, included))


def _check_out(task: Task, view: View, repo: Repo, start: Head, say: Say) -> None:
    _copy(task, view, repo, start) if task.is_copied else _mount(view, repo, start)
    links = worktree.gitlinks(view)
    worktree.hide(view, list(links))
    for path, commit in links.items():
        module = _submodule(repo, path)
        if module and module.git.commit(commit) and (task.is_copied or (view.top / path).is_dir()):
            (view.top / path).mkdir(parents=True, exist_ok=True)
            inner = _add(task, view.top / path, module, worktree.git_dir_name(task.id))
            with repo_lock(task):
                inner.shared.update_refs(inner.agree(commit))
                worktree.register(module, inner, commit, detach=True)
            _check_out(task, inner, module, Head(commit, "HEAD"), say)
        else:
            remedy = "`git submodule update --init` and `git submodule absorbgitdirs` in your checkout"
            say(f"The submodule {path} is empty in this task. For the next one, run {remedy}.")


def _mount(view: View, repo: Repo, start: Head) -> None:
    worktree.check_out(view)
    private.create(repo, view, start)


def _copy(task: Task, view: View, repo: Repo, start: Head) -> None:
    """The sandbox checks the files out itself."""
    private.create(repo, view, start)
    write_files(task.files_dir / view.top.relative_to(task.path), {".git": f"gitdir: {view.private_inside}\n"})
    with meanwhile(lambda: worktree.leave_empty(view)):
        copied.stock(view, task.stores_dir)


def carry_changes(task: Task, repo: Repo) -> None:
    view = task.views[0]
    task.carried = copied.uncommitted(repo, task.live_dir / "index")
    view.shared.update_refs([view.pin(task.carried)])


def in_place(task: Task, repo: Repo, start: Head) -> None:
    _borrow(task, task.views[0], repo, start)
    # Or their empty masks would be committed.
    _ignore(task.views[0], [str(path.relative_to(task.path)) for path in checkout.secret_files(task)])


def _borrow(task: Task, view: View, repo: Repo, start: Head) -> None:
    private.create(repo, view, start)
    inplace.start_index(view, start)
    for path in worktree.gitlinks(view):
        if module := _submodule(repo, path):
            its_head = head(module.git)
            inner = _add(task, view.top / path, module, os.path.relpath(module.git_dir, module.common), its_head.ref)
            _borrow(task, inner, module, its_head)


def _submodule(repo: Repo, path: str) -> Repo | None:
    """The user's own copy. One whose git dir lies among the files may be the work of an in-place agent."""
    if not repo.top or not (repo.top / path / ".git").is_file():
        return None
    module = discover(repo.top / path)
    return module if module and module.top == repo.top / path and repo.common in module.common.parents else None


def _add(task: Task, top: Path, module: Repo, git_dir: str, followed: str = "") -> View:
    """Recorded first, so that a rollback knows of it."""
    task.modules.append(
        Module(os.path.relpath(top, task.path), os.path.relpath(module.common, task.repo), git_dir, followed)
    )
    task.save()
    return task.views[-1]


def _copy_included(repo: Repo, source: Path, target: Path, patterns: list[str]) -> list[str]:
    """The ignored files that .worktreeinclude lists. No link is followed, on either side."""
    listed = repo.git("ls-files", "-z", "--others", "--ignored", *(f"--exclude={pattern}" for pattern in patterns))
    ignored = os.fsdecode(repo.git.attempt("check-ignore", "-z", "--stdin", stdin=listed).stdout).split("\0")[:-1]
    copied = []
    for name in ignored:
        path = target / name
        if not name.endswith("/") and path.parent.resolve() == path.parent and not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, path, follow_symlinks=False)
            copied.append(name)
    return copied


def _ignore(view: View, names: list[str]) -> None:
    """Whatever the task's own .gitignore says."""
    with (view.private / "info/exclude").open("ab") as rules:
        rules.writelines(b"/" + re.sub(rb"([][*?\\ ])", rb"\\\1", os.fsencode(name)) + b"\n" for name in names)
