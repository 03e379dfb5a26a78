"""Commands that land a task's work."""

from typing import Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import Name, context
from claude_safe.text import count


def merge(
    name: Name = None,
    squash: Annotated[bool, typer.Option("--squash", help="Land it as one commit.")] = False,
    message: Annotated[str | None, typer.Option("--message", "-m", help="The commit's message.")] = None,
) -> None:
    """Land a task's work on the current branch.

    Uncommitted work lands too. On a conflict nothing changes.

    \b
    Example:
      claude-safe merge fix-auth --squash
    """
    from claude_safe.tasks.merge import merge_task

    ctx = context()
    result = merge_task(ctx, ask.which_task(ctx, name), "squash" if squash else "merge", message)
    if not result.commit:
        output.line(f"Nothing to merge: {result.target} has all of '{result.task}'.")
        return
    output.line(
        f"Merged '{result.task}' into {result.target} as {result.commit[:8]}: {count(len(result.files), 'file')}."
    )
    if result.skipped_hooks:
        output.note(f"Hooks were not run, since they would run the task's code: {', '.join(result.skipped_hooks)}.")
