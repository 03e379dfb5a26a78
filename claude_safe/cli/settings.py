"""Commands for the config, and for trust in a repo's own."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import TYPER, Json, Yes, context


def _keys(incomplete: str) -> list[str]:
    from claude_safe.config.schema import settings

    return list(settings())


Key = Annotated[str, typer.Argument(help="A setting, such as limits.pids.", autocompletion=_keys)]
InRepo = Annotated[bool, typer.Option("--repo", help="The repo's .claude-safe.toml, not your own file.")]

config = typer.Typer(name="config", add_completion=False, **TYPER)


@config.callback(invoke_without_command=True)
def show(click: typer.Context, json: Json = False) -> None:
    """Show or change the settings.

    With no command, show each value and where it comes from.

    \b
    Examples:
      claude-safe config
      claude-safe config set runtime podman
    """
    if click.invoked_subcommand:
        return
    from claude_safe.config import edit

    ctx = context(settled=False, lenient=True)
    values = ctx.stack.values
    if json:
        output.json([{"key": key, "value": value, "source": ctx.stack.source_of(key)} for key, value in values.items()])
    else:
        output.table(
            ("KEY", "VALUE", "SOURCE"), [(k, edit.shown(v), ctx.stack.source_of(k)) for k, v in values.items()]
        )
    _warn()


def _warn() -> None:
    """Of all that keeps a file from applying in full."""
    from claude_safe.errors import Error

    try:
        context(settled=False).mention_unapplied()
    except Error as error:
        output.note(f"warning: {error.cause} {error.remedy}", colour="yellow")


def _file(in_repo: bool) -> Path:
    from claude_safe.config import dirs, layers

    if not in_repo:
        return dirs.user_file()
    file = context(settled=False, lenient=True).checkout / layers.REPO_FILE
    layers.refuse_link(file)
    return file


@config.command()
def get(key: Key) -> None:
    """Print one value.

    \b
    Example:
      claude-safe config get runtime
    """
    from claude_safe.config import edit, layers

    value: Any = context(settled=False).stack.values.get(key, layers.find(key).default)
    output.line(value if isinstance(value, str) else edit.shown(value))


@config.command("set")
def set_value(key: Key, value: Annotated[str, typer.Argument(help="A list has commas.")], repo: InRepo = False) -> None:
    """Set one value, and keep the file's comments.

    \b
    Example:
      claude-safe config set bubblewrap.toolchains '~/.nvm,~/.pyenv'
    """
    from claude_safe.config import edit, layers

    file = _file(repo)
    edit.change(file, key, layers.from_text(layers.find(key, str(file), repo), value, str(file)))
    _warn()


@config.command()
def unset(key: Key, repo: InRepo = False) -> None:
    """Go back to the default.

    \b
    Example:
      claude-safe config unset runtime
    """
    from claude_safe.config import edit, layers

    if not edit.change(_file(repo), key, None):
        layers.find(key)
    _warn()


@config.command("edit")
def edit_file(repo: InRepo = False) -> None:
    """Open the file in your editor.

    \b
    Example:
      claude-safe config edit --repo
    """
    from claude_safe.config import edit

    file = _file(repo)
    if not file.exists():
        edit.write(file, edit.example())
    open_in_editor(file)
    _warn()


def open_in_editor(path: Path) -> None:
    from claude_safe.errors import Error

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if subprocess.call(f"{editor} {shlex.quote(str(path))}", shell=True):
        raise Error(f"The editor `{editor}` failed.", "Set VISUAL or EDITOR to one that works.")


@config.command()
def path(repo: InRepo = False) -> None:
    """Print the file's path.

    \b
    Example:
      claude-safe config path
    """
    output.line(str(_file(repo)))


@config.command()
def example() -> None:
    """Print a file with every setting and its default.

    \b
    Example:
      claude-safe config example
    """
    from claude_safe.config import edit

    for line in edit.example().splitlines():
        output.line(line)


def _request(key: str, value: Any) -> list[str]:
    """A list is a file's lines."""
    from claude_safe.config import edit

    return (
        [f"{key}:", *(f"  {line}" for line in value)] if isinstance(value, list) else [f"{key} = {edit.shown(value)}"]
    )


def trust(
    yes: Yes = False,
    show_all: Annotated[bool, typer.Option("--list", help="List what you have trusted.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take back this repo's trust.")] = False,
    json: Json = False,
) -> None:
    """Review what this repo's config opens, and allow it.

    The trust ends as soon as any of that changes.

    \b
    Example:
      claude-safe trust
    """
    from claude_safe.config import trust

    ctx = context(settled=False, lenient=revoke or show_all)
    requests = [line for key, value in ctx.stack.requests.items() for line in _request(key, value)]
    if json:
        output.json(trust.grants(ctx.store.root))
    elif show_all:
        for grant in trust.grants(ctx.store.root):
            output.line(f"{grant.checkout}: {', '.join(grant.values)}")
    elif revoke:
        trust.revoke(ctx.store.root, ctx.checkout)
        output.line(f"{ctx.checkout} is not trusted.")
    elif not requests:
        output.line("This repo asks for nothing that needs trust.")
    else:
        output.line(f"{ctx.checkout} asks for:")
        for request in requests:
            output.line(f"  {request}")
        if not yes and not ctx.stack.is_trusted:
            ask.confirm("That can widen what its tasks reach.", [], "Allow it?", "Give --yes to allow it.")
        trust.grant(ctx.store.root, ctx.checkout, ctx.stack.requests)
        output.line("Trusted, for as long as it stays the same.")
