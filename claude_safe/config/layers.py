"""Defaults < the user's file < the repo's file < CLAUDE_SAFE_* variables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec

from claude_safe.config import dirs, project, trust
from claude_safe.config.schema import Config, Setting, near, settings
from claude_safe.errors import Error, suggest

MAX_DEPTH = 4
MAX_BYTES = 256 * 1024
REPO_FILE = ".claude-safe.toml"
INCLUDE_FILE = ".worktreeinclude"
ENVIRONMENT = "environment"
Values = dict[str, Any]


class Layer(NamedTuple):
    source: str
    values: Values


class Stack(NamedTuple):
    layers: list[Layer]
    requests: Values  # what the repo asks for that needs trust
    is_trusted: bool
    checkout: str = ""
    notices: tuple[str, ...] = ()

    @property
    def config(self) -> Config:
        return msgspec.structs.replace(_combine(self.layers), checkout=self.checkout)

    @property
    def included(self) -> list[str]:
        """Patterns for the ignored files that enter a new task."""
        return list(self.requests.get(INCLUDE_FILE, ())) if self.is_trusted else []

    @property
    def values(self) -> Values:
        """Every setting that has a value of its own."""
        defaults = {key: setting.default for key, setting in settings().items() if setting.default != {}}
        return defaults | {key: value for layer in self.layers for key, value in layer.values.items()}

    def source_of(self, key: str) -> str:
        source = next((layer.source for layer in reversed(self.layers) if key in layer.values), "default")
        return settings()[key].variable if source == ENVIRONMENT else source


def load(checkout: Path | None = None, lenient: bool = False) -> Stack:
    """`lenient` keeps what it can of a broken layer, since a lost data_dir would hide every task."""
    user = Layer(str(dirs.user_file()), read(dirs.user_file(), lenient))
    environment = Layer(ENVIRONMENT, from_environment(lenient))
    if not checkout:
        return Stack([user, environment], {}, True)
    own = read(checkout / REPO_FILE, lenient, in_repo=True)
    container, notices = _devcontainer(checkout, {**user.values, **own, **environment.values}, own)
    requests = {**container.values, **{key: value for key, value in own.items() if find(key).repo == "trusted"}}
    if dockerfile := requests.get("images.dockerfile"):  # the build runs it, on the host's network
        with _tolerating(lenient):
            requests[dockerfile] = read_text(project.inside(checkout, dockerfile)).splitlines()
    with _tolerating(lenient):
        refuse_link(checkout / INCLUDE_FILE)
        lines = map(str.strip, read_text(checkout / INCLUDE_FILE).splitlines())
        if patterns := [line for line in lines if line and not line.startswith("#")]:
            requests[INCLUDE_FILE] = patterns
    is_trusted = not requests or trust.is_granted(_combine([user, environment]).data_path, checkout, requests)
    applied = {key: value for key, value in own.items() if is_trusted or key not in requests}
    layers = [user, *[container] * is_trusted, Layer(str(checkout / REPO_FILE), applied), environment]
    return Stack(layers, requests, is_trusted, str(checkout), notices)


def _devcontainer(checkout: Path, chosen: Values, own: Values) -> tuple[Layer, tuple[str, ...]]:
    """It is another tool's file, so trouble with it is a notice and no error."""
    file = project.devcontainer(checkout) if chosen.get("devcontainer", True) else None
    if not file:
        return Layer("", {}), ()
    try:
        text = read_text(project.inside(checkout, str(file)))
        found, unsupported = project.translate(text, os.path.relpath(file.parent, checkout))
        values = {key: _checked(find(key), value, str(file)) for key, value in found.items()}
        for key in {"images.dockerfile", "images.context"} & set(values):
            project.inside(checkout, values[key])
    except (Error, ValueError, TypeError, AttributeError, RecursionError) as error:
        return Layer("", {}), (f"{file} is not used: {error}",)
    if {"image", "images.dockerfile"} & set(own):
        values = {key: value for key, value in values.items() if not key.startswith("image")}
    return Layer(str(file), values), (f"Not supported in {file.name}: {', '.join(unsupported)}.",) * bool(unsupported)


def _combine(layers: list[Layer]) -> Config:
    return msgspec.convert(nest({k: v for layer in layers for k, v in layer.values.items()}), Config)


def _tolerating(lenient: bool) -> suppress:
    return suppress(*([Error] if lenient else []))


def nest(values: Values) -> Values:
    """Dotted keys as tables."""
    tables: Values = {}
    for key, value in values.items():
        *path, name = key.split(".")
        reduce(lambda table, part: table.setdefault(part, {}), path, tables)[name] = value
    return tables


def from_environment(lenient: bool) -> Values:
    values = {}
    if any(name.startswith("CLAUDE_SAFE_") for name in os.environ):
        for setting in settings().values():
            if text := os.environ.get(setting.variable):
                with _tolerating(lenient):
                    values[setting.key] = from_text(setting, text, setting.variable)
    return values


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    """A file that the user wrote. A missing one is empty; one that cannot be read is an error."""
    try:
        path.lstat()
        if not path.is_file() or path.stat().st_size > most:
            raise Error(f"{path} is not a plain file of at most {most // 1024:,} KiB.", "Replace or remove it.")
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Error(f"{path} cannot be read: {error.strerror}.", "Correct its permissions.") from None


def read(path: Path, lenient: bool = False, in_repo: bool = False) -> Values:
    tables, values = {}, {}
    with _tolerating(lenient):
        if in_repo:
            refuse_link(path)
        tables = parse(path, read_text(path))
    for key, value in _flatten(tables):
        with _tolerating(lenient):
            values[key] = _checked(find(key, str(path), in_repo), value, str(path))
    return values


def refuse_link(path: Path) -> None:
    """A repo's file must not make us read or write one of the host's."""
    if path.is_symlink():
        raise Error(f"{path} is a symbolic link.", "Replace it with the file itself.")


def parse(path: Path, text: str, remedy: str = "Correct it with `claude-safe config edit`.") -> Values:
    if not text:
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid TOML: {error}.", remedy) from None


def _flatten(tables: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, dict) and prefix.count(".") < MAX_DEPTH:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def find(key: str, source: str = "", in_repo: bool = False) -> Setting:
    known = near(key)
    if key not in known:
        # A top-level key written below a table's header lands in that table.
        name = key.rpartition(".")[2]
        remedy = suggest(key, known, "`claude-safe config` lists the settings.")
        if name in known and not isinstance(known[name].default, dict):
            remedy = f"Move '{name}' above the first [table]."
        raise Error(f"{source}{': ' if source else ''}there is no setting '{key}'.", remedy)
    if in_repo and known[key].repo == "never":
        raise Error(f"{source}: a repo cannot set '{key}'.", f"Move it to {dirs.user_file()}.")
    return known[key]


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
