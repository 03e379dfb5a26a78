"""A task's name is also its branch."""

import os

from claude_safe.errors import Error
from claude_safe.git.repo import checkout_of, is_being_rewritten
from claude_safe.git.run import Git
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task

MAX_BYTES = 200
ADOPT = "Choose another name, or work on that branch with --adopt."


def check(git: Git, name: str) -> None:
    if len(os.fsencode(name)) > MAX_BYTES:
        raise Error(f"The name is longer than {MAX_BYTES} bytes.", "Give a short name first, and then the prompt.")
    is_special = name.startswith(("-", "refs/", "claude-safe/")) or name.upper() in ("HEAD", "@")
    if is_special or not name.isprintable() or git.attempt("check-ref-format", f"refs/heads/{name}").returncode:
        remedy = 'Use letters, digits, dashes and slashes, as in: claude-safe new fix-auth "the prompt"'
        raise Error(f"'{name}' cannot be a task's name, since git does not take it for a branch.", remedy)


def collide(one: str, other: str) -> bool:
    """git keeps branches as files, so `a` excludes `a/b`, and on a Mac also `A`."""
    one, other = f"{one.casefold()}/", f"{other.casefold()}/"
    return one.startswith(other) or other.startswith(one)


class Taken(Error):
    pass


def check_free(ctx: Context, task: Task, remedy: str = "Choose another name.") -> None:
    """The caller holds the repo's lock."""
    for other in ctx.store.tasks():
        is_sibling = other.path == task.path if task.in_place else other.repo == task.repo
        if is_sibling and other.name == task.name and other.id != task.id:
            raise Taken(f"There is already a task '{task.name}'.", f"{remedy[:-1]}, or `claude-safe start` that one.")
    if task.in_place:
        return
    if not task.owns_branch:
        view = task.views[0]
        if (place := checkout_of(view.shared, task.branch)) or is_being_rewritten(view.common, task.branch):
            raise Taken(
                f"The branch '{task.branch}' is checked out in {place or 'a rebase'}.", "Switch away from it there."
            )
        return
    for branch in task.views[0].shared.lines("for-each-ref", "--format=%(refname:strip=2)", "refs/heads"):
        if branch == task.branch:
            raise Taken(f"There is already a branch '{branch}'.", remedy if task.removed else ADOPT)
        if collide(task.branch, branch):
            raise Taken(f"git cannot have '{task.branch}' beside the branch '{branch}'.", remedy)
