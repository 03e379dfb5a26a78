"""What `net allow` and `net deny` have said, and how hosts are matched."""

from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from claude_safe.system import digest, locked, write_atomically
from claude_safe.tasks.record import Task

PORTS = (80, 443)


class Rule(msgspec.Struct, frozen=True):
    pattern: str
    allow: bool
    private: bool = False  # whether the host may have a private address


def split(pattern: str) -> tuple[str, str]:
    """Its host, and its port if it has one."""
    host, colon, port = pattern.rpartition(":")
    host, port = (host, port) if colon and not pattern.endswith("]") else (pattern, "")
    return host.strip("[]").rstrip(".").lower(), port


def matches(pattern: str, host: str, port: int, any_port: bool = False) -> bool:
    """With no port, a pattern means 80 and 443, unless `any_port`."""
    wanted_host, wanted_port = split(pattern)
    is_port = wanted_port in ("*", str(port)) if wanted_port else any_port or port in PORTS
    return is_port and fnmatchcase(host, wanted_host)


def everywhere(data: Path) -> Path:
    return data / "rules/all.json"


def of_repo(data: Path, place: str) -> Path:
    return data / "rules" / f"{digest(place)}.json"


def of_task(task: Task) -> Path:
    return task.live_dir / "rules.json"


def files(task: Task) -> list[Path]:
    """The narrowest first."""
    return [of_task(task), of_repo(Path(task.data), task.repo or task.path), everywhere(Path(task.data))]


def read(file: Path) -> list[Rule]:
    """The newest first."""
    return msgspec.json.decode(file.read_bytes(), type=list[Rule]) if file.exists() else []


def change(data: Path, file: Path, patterns: list[str], new: list[Rule]) -> None:
    """Replace the rules for these patterns."""
    with locked(data / "locks/rules"):
        file.parent.mkdir(exist_ok=True)
        write_atomically(
            file, msgspec.json.encode([*new, *(rule for rule in read(file) if rule.pattern not in patterns)])
        )
