"""Writing config files."""

import shutil
import textwrap
from pathlib import Path
from typing import Any

import tomli_w
import tomlkit

from claude_safe.config import layers
from claude_safe.config.schema import settings
from claude_safe.system import write_atomically

HEADER = """\
# claude-safe's settings, each with its default. Yours go in ~/.config/claude-safe/config.toml.
# A repo's .claude-safe.toml overrides that, and a variable such as CLAUDE_SAFE_LIMITS_PIDS overrides both.
"""
IN_A_REPO = {"free": "", "trusted": " In a repo's file it waits for `trust`.", "never": " Not for a repo's file."}


def example() -> str:
    """The text of config.example.toml."""
    parts, table = [HEADER], ""
    for setting in settings().values():
        is_table = isinstance(setting.default, dict)
        prefix, _, name = (setting.key + "." * is_table).rpartition(".")
        about = textwrap.fill(
            setting.description + IN_A_REPO[setting.repo], 110, initial_indent="## ", subsequent_indent="## "
        )
        if is_table:
            parts.append(f"{about}\n[{prefix}]\n")
        else:
            parts += [
                *([f"[{prefix}]\n"] if prefix != table else []),
                f"{about}\n# {name} = {shown(setting.default)}\n",
            ]
        table = prefix
    return "\n".join(parts)


def shown(value: Any) -> str:
    """As it is written in TOML."""
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())


def write(path: Path, text: str) -> None:
    path = path.resolve()  # it may be a link into the user's dotfiles
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())


def change(path: Path, key: str, value: Any) -> bool:
    """Set one key, or with None remove it. Comments stay, as does any other mistake. Returns whether it was there."""
    text = layers.read_text(path)
    layers.parse(path, text)
    document: Any = tomlkit.parse(text)
    *parts, name = key.split(".")
    values = document
    for part in parts:
        if not isinstance(values.get(part), dict):
            values[part] = {}
        values = values[part]
    was_there = name in values
    if value is not None:
        values[name] = list(value) if isinstance(value, tuple) else value
    elif was_there:
        del values[name]
    else:
        return False
    write(path, tomlkit.dumps(document))
    return was_there


def replace(path: Path, values: layers.Values) -> Path | None:
    """Write a whole file, unless it already says this. Returns the backup of the one before."""
    backup = None
    if path.exists():
        if layers.read(path) == values:
            return None
        numbered = (path.with_name(f"{path.name}.{number}.bak") for number in range(1, 10_000))
        backup = next(candidate for candidate in numbered if not candidate.exists())
        shutil.copy(path, backup)
    write(path, tomli_w.dumps(layers.nest(values)))
    return backup
