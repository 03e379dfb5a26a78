"""Commands for the images that tasks start from."""

from typing import TYPE_CHECKING, Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import TYPER, Json, Name, context
from claude_safe.text import age, megabytes

if TYPE_CHECKING:
    from claude_safe.sandbox.runtime import Runtime
    from claude_safe.tasks.context import Context

image = typer.Typer(name="image", add_completion=False, no_args_is_help=True, **TYPER)


@image.callback()
def group() -> None:
    """Build, list, save and reset images.

    \b
    Example:
      claude-safe image ls
    """


def _runtime(ctx: "Context") -> "Runtime":
    from claude_safe.sandbox import choice

    return choice.choose(ctx.config, ctx.say)


@image.command()
def build(
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Start afresh, with today's packages.")] = False,
) -> None:
    """Build or pull the image for this repo's tasks.

    \b
    Example:
      claude-safe image build --no-cache
    """
    from claude_safe.agents import PROGRAMS

    ctx = context()
    ctx.store.prepare()
    ctx.mention_unapplied()
    output.line(_runtime(ctx).build(ctx.config, list(PROGRAMS), ctx.say, no_cache))


@image.command()
def ls(json: Json = False) -> None:
    """List the images that claude-safe has built or saved.

    \b
    Example:
      claude-safe image ls --json
    """
    ctx = context(settled=False)
    found = _runtime(ctx).list_images(ctx.config)
    if json:
        output.json(found)
    elif found:
        rows = [(one.tag, megabytes(one.size), age(one.created), "new tasks here" * one.is_current) for one in found]
        output.table(("IMAGE", "SIZE", "AGE", "USED BY"), rows)
    else:
        output.line("There are none.")


@image.command()
def save(name: Name = None) -> None:
    """Have this repo's new tasks start with what a task installed.

    \b
    Example:
      claude-safe image save fix-auth
    """
    from claude_safe.tasks.power import runtime_of

    ctx = context()
    task = ask.which_task(ctx, name)
    runtime_of(task).save(task.id, ctx.config_for(task))
    output.line(f"New tasks start from {task.label} now. To go back: claude-safe image reset")


@image.command()
def reset() -> None:
    """Have new tasks start from the plain image again.

    Tasks that exist keep what they have.

    \b
    Example:
      claude-safe image reset
    """
    ctx = context()
    output.line(
        "New tasks start from the plain image." if _runtime(ctx).reset(ctx.config) else "Nothing was saved here."
    )
