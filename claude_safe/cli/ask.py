"""Questions. Without a terminal nothing asks: it fails, and names the flag."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from claude_safe.cli import output
from claude_safe.errors import Error
from claude_safe.text import printable

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.record import Task


def is_possible() -> bool:
    return os.isatty(0) and os.isatty(1)


def confirm(situation: str, details: Sequence[str], question: str, remedy: str) -> None:
    """Returns only on a yes."""
    if not is_possible():
        raise Error(situation, remedy, details)
    import questionary

    for line in [situation, *(f"  {detail}" for detail in details)]:  # all of them, however many
        output.note(line)
    if not questionary.confirm(question, default=False).unsafe_ask():
        raise SystemExit(1)


def which_task(ctx: "Context", name: str | None) -> "Task":
    """The named one, the one whose worktree this is, or the user's pick."""
    if name is not None:
        return ctx.find(name)
    if ctx.here:
        return ctx.find(ctx.here.id)
    tasks = ctx.tasks()
    if not tasks:
        raise Error("There are no tasks here.", 'Start one with: claude-safe new NAME "the prompt"')
    if not is_possible():
        raise Error("No task was named.", f"Give its NAME: {', '.join(task.name for task in tasks[:8])}.")
    import questionary

    from claude_safe.tasks.listing import statuses

    labels = [f"{row.name}  ({row.state}{'' if ctx.repo else ', ' + row.checkout})" for row in statuses(ctx, tasks)]
    choices = [questionary.Choice(printable(label), task) for label, task in zip(labels, tasks, strict=True)]
    picked: Task = questionary.select("Which task?", choices).unsafe_ask()
    return picked


def which_tasks(ctx: "Context", names: list[str] | None) -> list["Task"]:
    """All are looked up first, so that a mistyped name changes nothing."""
    tasks = [ctx.find(name) for name in names] if names else [which_task(ctx, None)]
    return list({task.id: task for task in tasks}.values())


def which_agent(ctx: "Context") -> str:
    from claude_safe.tasks import logins

    return logins.choose(ctx.config, _pick_agent)


def _pick_agent(names: list[str]) -> str:
    if not is_possible():
        remedy = f"Give -a, or set a default with `claude-safe config set agent {names[0]}`."
        raise Error(f"Several agents are set up: {', '.join(names)}.", remedy)
    import questionary

    return str(questionary.select("Which agent?", names).unsafe_ask())
