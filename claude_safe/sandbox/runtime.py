"""What runs sandboxes, and how one is chosen."""

import os
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest.wire import Frames
from claude_safe.sandbox.spec import Base, Image, Spec
from claude_safe.system import Say

NAMES = ("docker", "podman", "bubblewrap")


class Runtime(Protocol):
    name: str
    endpoint: str

    def preview(self, config: Config) -> Base:
        """As much of `prepare`'s answer as can be had without making anything."""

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

    def pipe(self, sandbox: str, argv: list[str], user: str, patience: float) -> AbstractContextManager[Frames]:
        """Run a command through the runtime's own exec, and talk to it."""

    def build(self, config: Config, say: Say, fresh: bool) -> str:
        """Build or pull the image, even with auto_build off. Returns what to tell the user."""

    def installs(self, sandbox: str) -> str:
        """A name for what has been installed in it. Nothing, if that is nothing."""

    def save(self, sandbox: str, config: Config) -> None:
        """Have the checkout's new tasks start from its files."""

    def reset(self, config: Config) -> bool:
        """Undo that. Returns whether anything was saved."""

    def list_images(self, config: Config) -> list[Image]:
        """Those that we built or saved."""

    def remove_image(self, tag: str) -> None: ...

    def delete_files(self, directory: Path, image: str) -> None:
        """Empty a directory of what sudo made in it."""


def choose(config: Config, say: Say) -> Runtime:
    """The runtime for a new task. `auto` takes an engine that answers, else bubblewrap."""
    if config.runtime != "auto":
        return reopen(config.runtime, "", config.data_path)
    for name, is_installed in (("docker", _has_docker), ("podman", lambda: shutil.which("podman"))):
        if is_installed():
            try:
                return reopen(name, "", config.data_path)
            except Error as error:
                say(f"Not using {name}. {error.cause}")
    return reopen("bubblewrap", "", config.data_path)


def _has_docker() -> bool:
    """Spares a machine without Docker the 50 ms that its library takes to load."""
    places = ("/var/run/docker.sock", os.path.expanduser("~/.docker/contexts"))
    return any(f"DOCKER_{name}" in os.environ for name in ("HOST", "CONTEXT", "CONFIG")) or any(
        map(os.path.exists, places)
    )


def reopen(name: str, endpoint: str, data: Path) -> Runtime:
    """The runtime that a task recorded. If it has stopped, that is an error and never a fallback."""
    if name == "bubblewrap":
        if sys.platform != "linux":
            raise Error("No container engine answers.", "Install and start Docker Desktop, OrbStack, Colima or Podman.")
        from claude_safe.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap(data)
    from claude_safe.sandbox import client, podman
    from claude_safe.sandbox.engine import Engine

    # Podman's socket comes and goes, so it is looked for each time.
    return Engine(name, podman.endpoint() if name == "podman" else endpoint or client.docker_endpoint(), data)


def logout_risk(base: Base) -> Error | None:
    """systemd ends a rootless engine's containers with the user's last session."""
    if not base.rootless or not shutil.which("loginctl"):
        return None
    argv = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
    if subprocess.run(argv, capture_output=True, text=True).stdout.strip() != "Linger=no":
        return None
    return Error("Tasks will end when you log out, because lingering is off.", "Run: loginctl enable-linger")
