"""Which of a task's merges a branch has. A squash or a rebase leaves no trace of that in the history."""

from claude_safe.git.run import Git
from claude_safe.tasks.record import Landing, Task


def is_in(git: Git, landing: Landing, target: str) -> bool:
    """Also after the user has reworded or rebased what landed."""
    if git.is_ancestor(landing.after, target):
        return True
    marks = git.ask("cherry", target, landing.after, landing.before).splitlines()
    return bool(marks) and all(mark.startswith("-") for mark in marks)


def landed_ancestor(git: Git, task: Task, target: str, source: str) -> str:
    """The latest of the work behind `source` that `target` has, if git cannot see that by itself."""
    for landing in reversed(task.landings):
        if git.is_ancestor(landing.tip, source) and is_in(git, landing, target):
            # After a sync, the history has a later common point than ours.
            common = git.ask("merge-base", target, source)
            return "" if common and is_in(git, landing, common) else landing.source
    return ""
