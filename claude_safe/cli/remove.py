"""Commands that stop, remove and restore tasks."""

from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import DryRun, Json, Names, context, for_each
from claude_safe.text import age, count

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.record import Task


def stop(
    names: Names = None,
    everything: Annotated[bool, typer.Option("--all", help="Stop every task of every repo.")] = False,
) -> None:
    """Stop a task. Its files and conversation stay.

    With no name, in a checkout that has an in-place task, stop that one.

    \b
    Examples:
      claude-safe stop fix-auth
      claude-safe stop --all
    """
    from claude_safe.tasks import stop

    if names and everything:
        raise typer.BadParameter("Give names or --all, not both.")
    ctx = context(lenient=True)
    if everything:
        tasks = [task for task in ctx.store.tasks() if task.running]
    elif not names and not ctx.here and (local := ctx.in_place_task()):
        tasks = [local]
    else:
        tasks = ask.which_tasks(ctx, names)
    if not tasks:
        output.line("No task is running.")

    def stop_one(task: "Task") -> str:
        was_running = stop.stop(task, ctx.config_for(task, lenient=True))
        return f"Stopped {task.label}." if was_running else f"Nothing to stop: {task.label} is not running."

    for_each(tasks, stop_one, together=True)


def rm(
    names: Names = None,
    force: Annotated[bool, typer.Option("--force", "-f", help="Do not ask about unmerged work.")] = False,
    abandon: Annotated[bool, typer.Option("--abandon", help="Its machine is gone: keep only what is here.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Move tasks to the trash, with their branches.

    \b
    Example:
      claude-safe rm fix-auth add-tests
    """
    from claude_safe.tasks import remove

    ctx = context(settled=not dry_run)

    def preview(task: "Task") -> str:
        return (
            f"Would move {task.label} to the trash, with {', '.join(remove.survey(ctx, task)) or 'no unmerged work'}."
        )

    for_each(
        ask.which_tasks(ctx, names),
        preview if dry_run else lambda task: remove_one(ctx, task, force, abandon),
        together=force,
    )


def remove_one(ctx: "Context", task: "Task", force: bool, abandon: bool = False) -> str:
    from claude_safe.tasks import remove

    unmerged = remove.abandon(task) if abandon else remove.remove(ctx, task, None if force else _confirm)
    kept = f"with {', '.join(unmerged)}" if unmerged else "for a week"
    return f"Removed {task.label}. The trash keeps it {kept}: claude-safe restore {task.name}"


def _confirm(task: "Task", unmerged: list[str]) -> None:
    remedy = f"Land it with `claude-safe merge {task.name}`, or give --force."
    ask.confirm(f"There is unmerged work in {task.label}:", unmerged, "Move it to the trash?", remedy)


def restore(
    name: Annotated[str | None, typer.Argument(help="The task's name or id.", show_default=False)] = None,
    new_name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Give it another name.")] = None,
    snapshot: Annotated[
        bool, typer.Option("--snapshot", help="Write the files as they were at the last in-place launch.")
    ] = False,
    json: Json = False,
) -> None:
    """Bring back a removed task, or list the trash.

    \b
    Examples:
      claude-safe restore fix-auth
      claude-safe restore --snapshot
    """
    from claude_safe.tasks import restore

    ctx = context()
    if snapshot:
        output.line(str(restore.write_snapshot(ctx, name)))
    elif name:
        task = restore.find(ctx, name)
        restore.restore(ctx, task, new_name)
        output.line(f"Restored {task.label}. Resume it with: claude-safe start {task.name}")
    else:
        _list_trash(ctx.nearby(ctx.store.trash()), json)


def prune(
    orphans: Annotated[bool, typer.Option("--orphans", help="Also tasks whose repo is gone.")] = False,
    force: Annotated[bool, typer.Option("--force", "--yes", help="Do not ask about unmerged work.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Empty the trash, and free stale sandboxes and images.

    It covers every repo. Unmerged work goes only after a yes.

    \b
    Example:
      claude-safe prune --dry-run
    """
    from claude_safe.tasks import prune

    ctx = context(settled=not dry_run)
    stale = sorted(prune.find(ctx, orphans), key=lambda item: bool(item.unmerged))
    precious = [f"{item.what}: {', '.join(item.unmerged)}" for item in stale if item.unmerged]
    for item in stale:
        if item.unmerged and not (force or dry_run):
            ask.confirm(
                "These hold unmerged work:", precious, "Delete them for good?", "Restore them, or give --force."
            )
            force = True
        if not dry_run:
            item.free()
        work = f", with {', '.join(item.unmerged)}" if item.unmerged else ""
        output.line(f"{'Would free' if dry_run else 'Freed'} {item.what}{work}.")
    if not stale:
        output.line("Nothing is stale.")
    if not orphans and (lost := sum(map(prune.is_orphan, [*ctx.store.tasks(), *ctx.store.trash()]))):
        output.note(f"{count(lost, 'task')} kept whose repo is missing, as on an unmounted disk. See --orphans.")


def _list_trash(tasks: list["Task"], json: bool) -> None:
    if json:
        output.json([{key: getattr(task, key) for key in ("name", "id", "removed", "unmerged")} for task in tasks])
    elif tasks:
        rows = [(task.name, f"{age(task.removed)} ago", task.id, ", ".join(task.unmerged)) for task in tasks]
        output.table(("NAME", "REMOVED", "ID", "UNMERGED"), rows)
    else:
        output.line("The trash is empty.")
