"""Defaults < the user's file < the repo's file < CLAUDE_SAFE_* variables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec

from claude_safe.config import dirs
from claude_safe.config.schema import Config, Setting, settings
from claude_safe.errors import Error, suggest

MAX_BYTES = 256 * 1024
Values = dict[str, Any]


class Layer(NamedTuple):
    source: str
    values: Values


def load(checkout: Path | None = None, lenient: bool = False) -> Config:
    """`lenient` skips a layer that is broken."""
    layers = []
    for read_layer in (user_layer, environment_layer):
        with suppress(*([Error, OSError] if lenient else [])):
            layers.append(read_layer())
    return combine(layers)


def combine(layers: list[Layer]) -> Config:
    return msgspec.convert(nest({k: v for layer in layers for k, v in layer.values.items()}), Config)


def nest(values: Values) -> Values:
    """Dotted keys as tables."""
    tables: Values = {}
    for key, value in values.items():
        table, _, name = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[name] = value
    return tables


def user_layer() -> Layer:
    return Layer(str(dirs.user_file()), read(dirs.user_file()))


def environment_layer() -> Layer:
    given = [setting for setting in settings().values() if os.environ.get(setting.variable)]
    return Layer("environment", {s.key: from_text(s, os.environ[s.variable], s.variable) for s in given})


def read_text(path: Path) -> str:
    """A file that the user wrote. A missing one is empty; one that cannot be read is an error."""
    if not os.path.lexists(path):
        return ""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise Error(f"{path} is not a plain file of at most {MAX_BYTES // 1024} KiB.", "Replace or remove it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def read(path: Path) -> Values:
    text = read_text(path)
    if not text:
        return {}
    import tomllib

    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Error(f"{path} is not valid TOML: {error}.", "Correct it with `claude-safe config edit`.") from None
    return {key: _checked(find(key, str(path)), value, str(path)) for key, value in _flatten(tables)}


def _flatten(tables: Values) -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, dict) and key not in settings():
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def find(key: str, source: str = "") -> Setting:
    if key not in settings():
        # A top-level key written below a table's header lands in that table.
        name = key.rpartition(".")[2]
        remedy = suggest(key, settings(), "`claude-safe config` lists the settings.")
        if name in settings():
            remedy = f"Move '{name}' above the first [table]."
        raise Error(f"{source}{': ' if source else ''}there is no setting '{key}'.", remedy)
    return settings()[key]


def from_text(setting: Setting, text: str, source: str) -> Any:
    """A value from a variable or a command line, where a list has commas between its items."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    return _checked(setting, items if isinstance(setting.default, tuple) else text, source, strict=False)


def _checked(setting: Setting, value: Any, source: str, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, setting.type, strict=strict)
    except msgspec.ValidationError as error:
        kind = get_args(setting.type)[0]
        remedy = f"Its default is {msgspec.json.encode(setting.default).decode()}. {setting.description}"
        if get_origin(kind) is Literal:
            remedy = suggest(str(value), get_args(kind), f"Choose from {', '.join(get_args(kind))}.")
        raise Error(f"{source}: '{setting.key}' cannot be {value!r}: {error}.", remedy) from None
