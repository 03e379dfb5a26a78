"""Commands for logins and for agents' versions."""

import sys
from typing import Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import TYPER, Json, context
from claude_safe.errors import Error

auth = typer.Typer(name="auth", add_completion=False, no_args_is_help=True, **TYPER)
KeyName = Annotated[str, typer.Argument(help="An agent, or a variable such as GH_TOKEN.")]


@auth.callback()
def group() -> None:
    """Show and change the agents' logins.

    \b
    Example:
      claude-safe auth status
    """


@auth.command()
def status(json: Json = False) -> None:
    """Show where each agent's credential comes from.

    \b
    Example:
      claude-safe auth status --json
    """
    from claude_safe.tasks.auth import statuses

    found = statuses(context(settled=False))
    if json:
        output.json(found)
        return
    rows = [
        (s.agent, s.source or "none", s.source and ("readable" if s.readable_inside else "a placeholder"))
        for s in found
    ]
    output.table(("AGENT", "CREDENTIAL", "IN THE SANDBOX"), rows, {"readable": "yellow"})
    for one in found:
        if one.hint:
            output.note(f"{one.agent}: {one.hint}")


@auth.command()
def login(agent: Annotated[str, typer.Argument(help="The agent.")]) -> None:
    """Sign in once, for all tasks.

    For claude this is a subscription, through its own flow. For the others it asks for a key.

    \b
    Example:
      claude-safe auth login claude
    """
    from claude_safe import agents
    from claude_safe.tasks.auth import sign_in

    ctx = context()
    found = agents.find(agent, ctx.config)
    if not found.sign_in:
        output.note(f"{found.login_hint} Or store a key now.")
        add(agent)
    elif not ask.is_possible():
        raise Error("Signing in needs a terminal.", f"Or store a key with `claude-safe auth add {agent}`.")
    else:
        sign_in(ctx, agent)
        output.line("Signed in for all tasks. Their sandboxes can read this login.")


@auth.command()
def add(name: KeyName) -> None:
    """Store a key in your keyring.

    It asks for the key, or reads it from stdin.

    \b
    Example:
      claude-safe auth add codex
    """
    from getpass import getpass

    from claude_safe.tasks import auth

    ctx = context()
    variable = auth.variable_for(ctx, name)
    value = (
        getpass(f"{variable}: ")
        if sys.stdin.isatty()
        else sys.stdin.buffer.read(1 << 16).decode("utf-8-sig", "replace")
    )
    output.line(f"{variable} is in {auth.add(ctx, variable, value.strip())}.")


@auth.command()
def remove(name: KeyName) -> None:
    """Forget a stored key, or the tasks' shared login.

    Logins on the host stay as they are.

    \b
    Example:
      claude-safe auth remove claude
    """
    from claude_safe.tasks import auth

    if not auth.remove(context(), name):
        raise Error(f"Nothing is stored for {name}.", "`claude-safe auth status` shows where its credential is.")
    output.line(f"Forgot {name}. Running tasks keep a key until they stop.")


def update(
    agent: Annotated[
        str | None, typer.Argument(help="Without one, all that are installed.", show_default=False)
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Go back to the version before.")] = False,
) -> None:
    """Update the agents in the sandboxes' store.

    Running tasks keep their version. An update that fails changes nothing.

    \b
    Examples:
      claude-safe update
      claude-safe update codex --rollback
    """
    from claude_safe.tasks import update

    if rollback and not agent:
        raise typer.BadParameter("--rollback needs an agent.")
    ctx = context()
    for name in (names := [agent] if agent else update.installed(ctx)):
        output.line(update.update(ctx, name, rollback))
    if not names:
        output.line("No agent is installed yet. The first task installs its own.")
