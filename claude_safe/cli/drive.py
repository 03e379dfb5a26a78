"""Commands that run things in a task's sandbox."""

import typer

from claude_safe.cli import ask
from claude_safe.cli.common import Name, after_dashes, context


def shell(name: Name = None) -> None:
    """Open a shell in a task's sandbox, without tmux.

    With no name, in a checkout that has an in-place task, open it there.

    \b
    Example:
      claude-safe shell fix-auth
    """
    from claude_safe.tasks import start

    ctx = context()
    local = None if name or ctx.here else ctx.in_place_task()
    raise typer.Exit(start.shell(ctx, local or ask.which_task(ctx, name)))


def execute(click: typer.Context, name: Name = None) -> None:
    """Run the command after `--` in a task's sandbox.

    It starts in the worktree, with the agent's environment. Its exit status becomes ours.

    \b
    Example:
      claude-safe exec fix-auth -- pytest -x
    """
    from claude_safe.tasks import start

    if not after_dashes(click):
        click.fail("Give a command after '--', as in: claude-safe exec NAME -- git status")
    ctx = context()
    raise typer.Exit(start.run(ctx, ask.which_task(ctx, name), after_dashes(click)))
