"""Completion scripts, and the marked lines that we add to a shell's start-up file."""

import os
import shlex
from pathlib import Path

from typer.completion import get_completion_script  # type: ignore[attr-defined]

from claude_safe.config import dirs
from claude_safe.system import write_atomically

SHELLS = ("bash", "zsh", "fish")
COMPLETION, SHIMS = "  # added by claude-safe install\n", "  # added by claude-safe shims install\n"


def current() -> str | None:
    name = Path(os.environ.get("SHELL", "")).name
    return name if name in SHELLS else None


def script(shell: str) -> str:
    text = get_completion_script(prog_name="claude-safe", complete_var="_CLAUDE_SAFE_COMPLETE", shell=shell)
    start_up = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n" if shell == "zsh" else ""
    return f"{start_up}{text}\n"


def _file(shell: str) -> Path:
    fish = dirs.config_home() / "fish/completions/claude-safe.fish"
    return fish if shell == "fish" else dirs.user_file().with_name(f"completion.{shell}")


def _rc_file(shell: str) -> Path:
    if shell == "fish":
        return (dirs.config_home() / "fish/config.fish").resolve()
    return Path((shell == "zsh" and os.environ.get("ZDOTDIR")) or Path.home(), f".{shell}rc").resolve()


def _set_line(shell: str, mark: str, command: str) -> None:
    """With no command, take the marked line out."""
    rc = _rc_file(shell)
    before = rc.read_bytes() if rc.exists() else b""
    after = b"".join(line for line in before.splitlines(keepends=True) if not line.endswith(mark.encode()))
    if command:
        after += b"\n" * (not after.endswith(b"\n") and bool(after)) + os.fsencode(command + mark)
    if after != before:
        rc.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(rc, after)


def install(shell: str) -> Path:
    _file(shell).parent.mkdir(parents=True, exist_ok=True)
    _file(shell).write_text(script(shell))
    if shell != "fish":
        path = shlex.quote(str(_file(shell)))
        _set_line(shell, COMPLETION, f"[ ! -f {path} ] || . {path}")
    return _file(shell)


def installed() -> list[Path]:
    return [_file(shell) for shell in SHELLS if _file(shell).exists()]


def uninstall() -> None:
    for shell in SHELLS:
        _file(shell).unlink(missing_ok=True)
        _set_line(shell, COMPLETION, "")


def put_on_path(shell: str, directory: Path) -> Path:
    path = shlex.quote(str(directory))
    _set_line(shell, SHIMS, f"set -gx PATH {path} $PATH" if shell == "fish" else f'export PATH={path}:"$PATH"')
    return _rc_file(shell)


def take_off_path() -> None:
    for shell in SHELLS:
        _set_line(shell, SHIMS, "")
