"""What runs sandboxes, and how one is chosen."""

from pathlib import Path
from typing import Protocol

from claude_safe.config.schema import Config
from claude_safe.sandbox.spec import Base, Spec
from claude_safe.system import Say


class Runtime(Protocol):
    name: str
    endpoint: str

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        """Get the image ready, and tell which of these programs it has."""

    def start(self, spec: Spec) -> None:
        """Start the sandbox, making it first if need be. What was installed in it outlasts a change of spec."""

    def stop(self, sandbox: str) -> None: ...

    def remove(self, sandbox: str) -> None: ...

    def sandboxes(self) -> dict[str, bool]:
        """Those of this data directory, and whether each is running."""

    def log(self, sandbox: str) -> list[str]:
        """The last lines that the sandbox's own command printed."""

    def delete_files(self, directory: Path, config: Config) -> None:
        """Empty a directory of what sudo made in it."""


def choose(config: Config) -> Runtime:
    """The runtime for a new task."""
    return reopen("docker", "", config.data_path)


def reopen(name: str, endpoint: str, data: Path) -> Runtime:
    """The runtime that a task recorded. If it has stopped, that is an error and never a fallback."""
    from claude_safe.sandbox.engine import Engine

    return Engine(name, endpoint, data)
