"""The user's directories."""

import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def expand(setting: str) -> Path:
    """A path from a config file. A relative one starts at the home directory."""
    return Path.home() / os.path.expanduser(setting)


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def data_home() -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share")


def user_file() -> Path:
    return config_home() / "claude-safe/config.toml"
