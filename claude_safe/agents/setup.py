"""The user's rules, settings and skills, on their way into a sandbox. They travel one way, without secrets."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from claude_safe.config.layers import read_text
from claude_safe.errors import Error
from claude_safe.guest.layout import RELAY_PORT

MAX_BYTES = 64 << 20
SECRET_NAME = re.compile(
    r"(?i:(key|token|secret|passw(or)?d|credentials?|auth(orization)?|cookie|dsn|(^|[_-])pa(t|ss))$|^(x-)?auth)"
    r"|(KEY|TOKEN|SECRET|PASSWORD)_"
)
SECRET_TEXT = re.compile(
    r"://[^/\s]*:[^/\s$]+@|(?i:(key|token|secret|password)[= ])(?!\$)\S{8}|Bearer (?!\$)\S"
    r"|\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza)[\w-]{12}"
    r"|(?<![a-zA-Z0-9])(?=[a-zA-Z]*\d)[a-zA-Z0-9]{24}|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # anything random
)
VARIABLE = re.compile(r"(\w+ )?\$(\{[^}]+\}|[A-Z_]+)")
HOST_ONLY = re.compile(
    rf"/(Applications|opt/homebrew|System)/|://(localhost|127\.0\.0\.1)(?!:{RELAY_PORT})\b|^docker\b|\b(osascript|afplay)\b"
)


def read_table(path: Path) -> dict[str, Any]:
    """A JSON or TOML file of the user's. A missing one is empty."""
    import tomllib

    text = _read(path)
    try:
        found = tomllib.loads(text) if path.suffix == ".toml" else json.loads(_uncommented(text).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} cannot be read: {error}.", "Correct it, or move it away.") from None
    if not isinstance(found, dict):
        raise Error(f"{path} does not hold an object.", "Correct it, or move it away.")
    return found


def _read(path: Path) -> str:
    return read_text(path, MAX_BYTES) if path.is_file() else ""


class Setup:
    """Paths count from the home directory, which is the same inside."""

    def __init__(self, name: str, cache: Path) -> None:
        self.name = name
        self.cache = cache
        self.home = Path.home()
        self.files: dict[str, str] = {}  # copied, so the agent can change them
        self.trees: dict[str, list[Path]] = {}  # shown read-only, since they can be large
        self.notices: list[str] = []

    def show(self, source: Path, target: str, *names: str) -> None:
        """Directories and files that match these patterns."""
        for path in (path for name in names for path in sorted(source.glob(name))):
            self.trees.setdefault(f"{target}/{path.name}", []).append(path)

    def rules(self, source: Path, target: str, note: str) -> None:
        self.files[target] = "\n\n".join(filter(None, [_read(source).rstrip(), note]))

    def portable(self, settings: dict[str, Any], **depths: int) -> dict[str, Any]:
        """Without the entries that hold a secret or need the host. In some settings, entries lie deeper."""
        kept = {key: self._entry(key, value, key, depths.get(key, 0)) for key, value in settings.items()}
        return {key: value for key, value in kept.items() if value is not None}

    def _entry(self, key: str, value: Any, where: str, depth: int) -> Any:
        if depth and isinstance(value, dict):
            kept = {name: self._entry(name, inner, f"{where}.{name}", depth - 1) for name, inner in value.items()}
            return {name: inner for name, inner in kept.items() if inner is not None}
        if depth and isinstance(value, list):
            return [item for item in value if self._entry("", item, where, 0) is not None]
        reason = next(filter(None, (self._obstacle(name, text, where) for name, text in _texts(key, value))), "")
        if reason:
            self.notices.append(f"{self.name}'s {where} is left out: {reason}.")
        return None if reason else value

    def _obstacle(self, name: str, text: str, where: str) -> str:
        if SECRET_TEXT.search(text) or (SECRET_NAME.search(name) and text and not VARIABLE.fullmatch(text)):
            return "it holds a secret"
        if where.startswith("permissions"):  # a rule about the host's files does no harm
            return ""
        for path in re.findall(rf"(?:~|\$HOME|\$\{{HOME\}}|{re.escape(str(self.home))})\"?/([^\s\"';|&]+)", text):
            if not any(f"{path}/".startswith(f"{shown}/") for shown in (*self.trees, *self.files)):
                return f"it needs ~/{path}, which is on the host"
        return "it needs the host" if HOST_ONLY.search(text) else ""


def _uncommented(text: str) -> str:
    return re.sub(r"(?m)^\s*//.*$", "", text)


def _texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each string with its name. After a flag, that is the flag."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(key, inner)
    elif isinstance(value, list):
        for before, inner in zip(["", *value], value, strict=False):
            yield from _texts(before if isinstance(before, str) and before.startswith("--") else "", inner)
    elif isinstance(value, str):
        yield name, value
