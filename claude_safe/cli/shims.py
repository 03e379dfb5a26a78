"""Makes `claude`, `codex`, `copilot` and `pi` start their sandboxes."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from claude_safe.cli import ask, output
from claude_safe.cli.common import TYPER, after_dashes
from claude_safe.errors import Error

MARK = "# A claude-safe shim."

shims = typer.Typer(name="shims", add_completion=False, no_args_is_help=True, **TYPER)


@shims.callback()
def group() -> None:
    """Make typing an agent's name start its sandbox.

    Then `claude direct` runs the host's own, and `claude update` updates both.

    \b
    Example:
      claude-safe shims install
    """


def directory() -> Path:
    """Our own, because agents' installers overwrite what is in ~/.local/bin."""
    from claude_safe.config import dirs

    return dirs.user_file().with_name("shims")


def _is_ours(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and MARK.encode() in path.read_bytes()[:100]


@shims.command()
def install() -> None:
    """Write the shims, and put them first on your PATH.

    \b
    Example:
      claude-safe shims install
    """
    from claude_safe.agents import PROGRAMS
    from claude_safe.cli import shells
    from claude_safe.system import write_atomically

    paths = [directory() / name for name in PROGRAMS]
    if foreign := [str(path) for path in paths if os.path.lexists(path) and not _is_ours(path)]:
        raise Error("These files are not claude-safe's.", "Move them away first.", foreign)
    directory().mkdir(parents=True, exist_ok=True)
    for path in paths:
        command = shlex.join([sys.executable, "-P", "-m", "claude_safe", "shims", "run", path.name, "--"])
        write_atomically(path, f'#!/bin/sh\n{MARK}\nexec {command} "$@"\n'.encode(), mode=0o755)
    if shell := shells.current():
        output.line(f"The shims work from your next shell on, through {shells.put_on_path(shell, directory())}.")
    else:
        output.line(f"Put {directory()} first on your PATH.")


@shims.command()
def uninstall() -> None:
    """Remove the shims.

    \b
    Example:
      claude-safe shims uninstall
    """
    remove()
    output.line("The shims are gone.")


def remove() -> None:
    from claude_safe.cli import shells

    shells.take_off_path()
    for path in filter(_is_ours, directory().glob("*")):
        path.unlink()
    with suppress(OSError):
        directory().rmdir()


@shims.command(hidden=True)
def run(click: typer.Context, agent: Annotated[str, typer.Argument()]) -> None:
    """What a shim runs."""
    import shutil
    import subprocess

    from claude_safe.cli import app

    args = list(after_dashes(click))
    path = os.pathsep.join(entry for entry in os.get_exec_path() if Path(entry).resolve() != directory().resolve())
    hosts, env = shutil.which(agent, path=path), {**os.environ, "PATH": path}
    if args[:1] == ["direct"]:
        if not hosts:
            raise Error(f"{agent} is not installed on the host.", "Leave out `direct` to use the sandbox's.")
        os.execve(hosts, [hosts, *args[1:]], env)
    if args == ["update"]:
        status = subprocess.call([hosts, "update"], env=env) if hosts else 0
        from claude_safe.cli.auth import update

        update(agent)
        raise typer.Exit(status)
    # A running agent cannot take arguments, so those get a sandbox of their own.
    app.run(["-a", agent] if not args and ask.is_possible() else ["-a", agent, "--raw", "--", *args])
