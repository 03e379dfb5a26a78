"""A project's own environment: its devcontainer.json, and paths that must stay inside its checkout."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from claude_safe.errors import Error

DEVCONTAINERS = (".devcontainer/devcontainer.json", ".devcontainer.json")
COSMETIC = ("name", "$schema")


def inside(checkout: Path, name: str) -> Path:
    path = (checkout / name).resolve()
    if not path.is_relative_to(checkout.resolve()):
        raise Error(f"{name} lies outside the repo, and a build may use only the repo's files.", "Move it inside.")
    return path


def devcontainer(checkout: Path) -> Path | None:
    return next((checkout / name for name in DEVCONTAINERS if os.path.isfile(checkout / name)), None)


def translate(text: str, directory: str) -> tuple[dict[str, Any], list[str]]:
    """Our settings for a devcontainer.json in this directory of the repo, and the keys that have none."""
    import json5

    theirs = dict(json5.loads(text))
    build = dict(theirs.pop("build", {}))
    values = {"image": theirs.pop("image", None), "setup": _command(theirs.pop("postCreateCommand", None))}
    for key in ("dockerfile", "context"):
        if key in build:
            values[f"images.{key}"] = os.path.normpath(os.path.join(directory, build.pop(key)))
    if "images.dockerfile" in values:
        values.setdefault("images.context", directory)
    ports = list(theirs.pop("forwardPorts", []))
    values["ports"] = [port for port in ports if isinstance(port, int)]
    unsupported = [f"forwardPorts {port}" for port in ports if not isinstance(port, int)]
    for ours, table in (("images.build_args", build.pop("args", {})), ("env.set", theirs.pop("containerEnv", {}))):
        for name, value in table.items():
            if "${" in value or not re.fullmatch(r"[A-Za-z_]\w*", name):  # ${localEnv:…} would read the host's
                unsupported.append(f"the variable {name}")
            else:
                values[f"{ours}.{name}"] = value
    unsupported += [*(key for key in theirs if key not in COSMETIC), *(f"build.{key}" for key in build)]
    return {key: value for key, value in values.items() if value}, unsupported


def _command(command: Any) -> str:
    """It may be a line, a list of words, or several of those by name."""
    if isinstance(command, dict):
        return "\n".join(f"({_command(one)})" for one in command.values())
    return shlex.join(command) if isinstance(command, list) else str(command or "")
