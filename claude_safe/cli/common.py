"""What several commands share."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer

from claude_safe.cli import output
from claude_safe.errors import Error

if TYPE_CHECKING:
    from claude_safe.tasks.context import Context
    from claude_safe.tasks.record import Task


# Rich would triple the time of --help.
TYPER: dict[str, Any] = {"rich_markup_mode": None, "pretty_exceptions_enable": False}


def context(settled: bool = True, lenient: bool = False, **flags: object) -> "Context":
    """Commands that only read leave things as they find them, and pass `settled=False`. Flags override settings."""
    from claude_safe.config.layers import Layer
    from claude_safe.tasks.context import open_context

    ctx = open_context(output.note, lenient)
    ctx.stack.layers.append(Layer("flags", {key: value for key, value in flags.items() if value}))
    if settled:
        from claude_safe.tasks.settle import settle

        settle(ctx)
    return ctx


def for_each(tasks: list["Task"], act: Callable[["Task"], str], together: bool = False) -> None:
    """Print what each gives. One that fails does not hold up the others."""

    def attempt(task: "Task") -> str | Error:
        try:
            return act(task)
        except Error as error:
            return error

    failed = False
    with ExitStack() as stack:
        results: Iterable[str | Error] = map(attempt, tasks)
        if together and len(tasks) > 1:
            from concurrent.futures import ThreadPoolExecutor

            results = stack.enter_context(ThreadPoolExecutor(16)).map(attempt, tasks)
        for result in results:
            output.error(result) if isinstance(result, Error) else output.line(result)
            failed |= isinstance(result, Error)
    raise typer.Exit(failed)


def read_text(source: str, most: int) -> str:
    """A file of the user's, or with - stdin. One that is too long is cut to `most`, for the caller to refuse."""
    if source != "-" and not os.path.exists(source):
        raise Error(f"There is no file {source}.", "Check the path.")
    with sys.stdin.buffer if source == "-" else open(source, "rb") as file:
        content = file.read(most)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n") if len(content) < most else "x" * most
    except UnicodeDecodeError:
        raise Error(f"{'stdin' if source == '-' else source} is not UTF-8 text.", "Save it as UTF-8.") from None


def _task_names(incomplete: str) -> list[str]:
    from claude_safe.system import unheard
    from claude_safe.tasks.context import open_context

    names = [task.name for task in open_context(unheard, lenient=True).tasks()]
    return [name for name in names if shlex.quote(name) == name or name.isalnum()]  # shells would expand the rest


_NAME_HELP = "The task. Inside its worktree you can leave it out."
Name = Annotated[str | None, typer.Argument(help=_NAME_HELP, show_default=False, autocompletion=_task_names)]
Names = Annotated[list[str] | None, typer.Argument(help=_NAME_HELP, show_default=False, autocompletion=_task_names)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be done.")]
Into = Annotated[str | None, typer.Option(metavar="BRANCH", help="The target, if not the current branch.")]
Dangerous = Annotated[bool, typer.Option("--dangerous", help="Skip permission prompts, though the boundary is open.")]
Copy = Annotated[bool, typer.Option("--copy", help="Work on a copy, with nothing of yours mounted.")]
On = Annotated[str | None, typer.Option(metavar="MACHINE", help="One of your [machines], an ssh:// URL, or local.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Return once the agent is running.")]
AgentName = Annotated[
    str | None, typer.Option("--agent", "-a", help="claude, codex, copilot, pi, shell or your own.", show_default=False)
]
Model = Annotated[str | None, typer.Option(help="The model, in the agent's own words.", show_default=False)]


def after_dashes(click: typer.Context) -> tuple[str, ...]:
    """The words after `--`, which belong to another program."""
    return tuple(click.find_root().obj)
