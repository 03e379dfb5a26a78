"""Keys: from the environment, or else those that `auth add` stored."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from claude_safe.config import dirs
from claude_safe.errors import Error
from claude_safe.system import write_atomically

SERVICE = "claude-safe"


def index_file() -> Path:
    """It has each name, with the key itself only where there is no keyring. That spares most commands the keyring."""
    return dirs.user_file().with_name("keys.json")


def stored() -> dict[str, str | None]:
    try:
        return dict(json.loads(index_file().read_bytes())) if index_file().exists() else {}
    except (ValueError, TypeError):
        raise Error(f"{index_file()} is damaged.", "Delete it, and add your keys again.") from None


def _save(index: dict[str, str | None]) -> None:
    index_file().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(index_file(), json.dumps(index).encode(), mode=0o600)


def from_keyring(service: str, account: str) -> str | None:
    import keyring

    with suppress(keyring.errors.KeyringError):
        return keyring.get_password(service, account)
    return None


def add(name: str, value: str) -> str:
    """Returns where it is kept."""
    import keyring

    with suppress(keyring.errors.KeyringError):
        keyring.set_password(SERVICE, name, value)
    is_kept = from_keyring(SERVICE, name) == value  # a keyring that is switched off drops it silently
    _save({**stored(), name: None if is_kept else value})
    return "your keyring" if is_kept else f"{index_file()}, which only you can read"


def remove(name: str) -> bool:
    index = stored()
    if name not in index:
        return False
    if index.pop(name) is None:
        import keyring

        with suppress(keyring.errors.PasswordDeleteError):
            keyring.delete_password(SERVICE, name)
    _save(index) if index else index_file().unlink()
    return True


class Keys(Mapping[str, str]):
    """An empty variable counts as unset."""

    def __init__(self) -> None:
        self.index = stored()

    def __getitem__(self, name: str) -> str:
        if value := os.environ.get(name, "").strip():
            return value
        self.index[name] = found = self.index[name] or from_keyring(SERVICE, name)
        if not found:
            raise Error(f"Your keyring does not give {name}.", "Unlock it, or export the variable.")
        return found

    def __iter__(self) -> Iterator[str]:
        return iter({*os.environ, *self.index})

    def __len__(self) -> int:
        return len({*os.environ, *self.index})
