"""Commands that land a task's work."""

from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import DryRun, Into, Json, Name, context, for_each
from claude_safe.errors import Error
from claude_safe.text import count

if TYPE_CHECKING:
    from claude_safe.tasks.record import Task


def merge(
    name: Name = None,
    squash: Annotated[bool, typer.Option("--squash", help="Land it as one commit.")] = False,
    rebase: Annotated[bool, typer.Option("--rebase", help="Land its commits one by one.")] = False,
    message: Annotated[str | None, typer.Option("--message", "-m", help="The commit's message.")] = None,
    into: Into = None,
    then_remove: Annotated[bool, typer.Option("--rm", help="Then remove the task.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Skip the check.")] = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Land a task's work on the current branch.

    Uncommitted work lands too. On a conflict, or if the check fails, nothing changes.

    \b
    Examples:
      claude-safe merge fix-auth --squash --rm
      claude-safe merge fix-auth --rebase --into release
    """
    from claude_safe.cli.remove import remove_one
    from claude_safe.cli.review import note_flags
    from claude_safe.tasks.merge import Options, merge_task

    if rebase and (squash or message):
        raise typer.BadParameter("--rebase keeps the task's commits, so it takes neither --squash nor -m.")
    ctx = context(settled=not dry_run)
    task = ask.which_task(ctx, name)
    options = Options(
        "squash" if squash else "rebase" if rebase else "merge", message, into, not no_check, dry_run, then_remove
    )
    result = merge_task(ctx, task, options)
    files = count(len(result.changes), "file")
    if json:
        output.json(result)
    elif not result.changes:
        output.line(f"Nothing to merge: {result.target} has all of {task.label}.")
    elif dry_run:
        output.line(f"Would merge {task.label} into {result.target}: {files}.")
    else:
        output.line(f"Merged {task.label} into {result.target} as {result.commit[:8]}: {files}.")
    note_flags(result.changes, result.warnings)
    if then_remove and not dry_run:
        output.note(remove_one(ctx, task, force=False))


def sync(
    name: Name = None,
    everything: Annotated[bool, typer.Option("--all", help="Every task of this repo.")] = False,
    rebase: Annotated[bool, typer.Option("--rebase", help="Rebase the task, with no merge commit.")] = False,
    resolve: Annotated[bool, typer.Option("--resolve", help="Have the agent resolve conflicts, and wait.")] = False,
    into: Into = None,
) -> None:
    """Bring the current branch into a task.

    Conflicts are left in the task, for you or the agent to resolve.

    \b
    Example:
      claude-safe sync fix-auth --resolve
    """
    from claude_safe.tasks.sync import sync

    if name and everything:
        raise typer.BadParameter("Give a name or --all, not both.")
    ctx = context()

    def sync_one(task: "Task") -> str:
        if resolve:
            from claude_safe.tasks.resolve import sync_and_resolve
        result = (sync_and_resolve if resolve else sync)(ctx, task, into, rebase)
        if result.conflicts:
            remedy = f"Have the agent resolve them with --resolve, or do so in `claude-safe shell {task.name}`."
            raise Error(f"Syncing with {result.target} left conflicts in {task.label}:", remedy, result.conflicts)
        return result.sentence(task)

    for_each(
        [task for task in ctx.tasks() if not task.in_place] if everything else [ask.which_task(ctx, name)], sync_one
    )


def pr(
    name: Name = None,
    title: Annotated[str | None, typer.Option(help="The request's title.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Open it as a draft.")] = False,
    into: Annotated[str | None, typer.Option(metavar="BRANCH", help="Not the task's base.")] = None,
    remote: Annotated[str | None, typer.Option(help="The remote to push to.")] = None,
) -> None:
    """Push a task's branch and open a pull request.

    It uses gh or glab on the host. Run it again to push later work.

    \b
    Example:
      claude-safe pr fix-auth --draft
    """
    from claude_safe.tasks.publish import publish

    ctx = context()
    for line in publish(ctx, ask.which_task(ctx, name), into, remote, title, draft).splitlines():
        output.line(line)


def undo() -> None:
    """Reverse this repo's last merge or rm.

    It refuses when that would drop later work.

    \b
    Example:
      claude-safe undo
    """
    from claude_safe.tasks.undo import undo

    for line in undo(context()):
        output.line(line)
