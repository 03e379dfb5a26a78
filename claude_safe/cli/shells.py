"""Completion scripts, and where each shell looks for one."""

import os
import shlex
from pathlib import Path

from typer.completion import get_completion_script  # type: ignore[attr-defined]

from claude_safe.config import dirs
from claude_safe.system import write_atomically

SHELLS = ("bash", "zsh", "fish")
MARK = "  # added by claude-safe install\n"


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
    return Path((shell == "zsh" and os.environ.get("ZDOTDIR")) or Path.home(), f".{shell}rc").resolve()


def _rc_lines(shell: str) -> list[bytes]:
    return _rc_file(shell).read_bytes().splitlines(keepends=True) if _rc_file(shell).exists() else []


def install(shell: str) -> Path:
    _file(shell).parent.mkdir(parents=True, exist_ok=True)
    _file(shell).write_text(script(shell))
    lines = _rc_lines(shell)
    if shell != "fish" and not any(line.endswith(MARK.encode()) for line in lines):
        path = shlex.quote(str(_file(shell)))
        with _rc_file(shell).open("a") as rc:
            rc.write(("\n" if lines and not lines[-1].endswith(b"\n") else "") + f"[ ! -f {path} ] || . {path}{MARK}")
    return _file(shell)


def installed() -> list[Path]:
    return [_file(shell) for shell in SHELLS if _file(shell).exists()]


def uninstall() -> None:
    for shell in SHELLS:
        _file(shell).unlink(missing_ok=True)
        lines = _rc_lines(shell)
        if (kept := [line for line in lines if not line.endswith(MARK.encode())]) != lines:
            write_atomically(_rc_file(shell), b"".join(kept))
