"""Which of a repo's own settings the user has agreed to. The agreement is tied to their content."""

from pathlib import Path
from typing import Any

import msgspec

from claude_safe.system import digest, write_atomically


class Grant(msgspec.Struct):
    checkout: str
    values: dict[str, Any]


def _file(data: Path, checkout: Path) -> Path:
    return data / "trust" / digest(str(checkout))


def _encoded(checkout: Path, values: dict[str, Any]) -> bytes:
    return msgspec.json.encode(Grant(str(checkout), values), order="deterministic")


def is_granted(data: Path, checkout: Path, values: dict[str, Any]) -> bool:
    file = _file(data, checkout)
    return file.exists() and file.read_bytes() == _encoded(checkout, values)


def grant(data: Path, checkout: Path, values: dict[str, Any]) -> None:
    (data / "trust").mkdir(parents=True, exist_ok=True)
    write_atomically(_file(data, checkout), _encoded(checkout, values))


def revoke(data: Path, checkout: Path) -> None:
    _file(data, checkout).unlink(missing_ok=True)


def grants(data: Path) -> list[Grant]:
    found = [msgspec.json.decode(file.read_bytes(), type=Grant) for file in data.glob("trust/[!.]*")]
    return sorted(found, key=lambda grant: grant.checkout)
