"""Which runtime a task gets."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.sandbox.runtime import Runtime
from claude_safe.sandbox.spec import Base
from claude_safe.system import Say


def needs_copy(config: Config) -> bool:
    return config.copy or _is_remote(config)


def _is_remote(config: Config) -> bool:
    """Whether a new task would run elsewhere. It asks nothing of an engine, and seldom loads its library."""
    name, endpoint = config.placement
    if name in ("auto", "docker") and not endpoint and _has_docker():
        endpoint = os.environ.get("DOCKER_HOST", "")
        if not endpoint and os.path.exists(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker/contexts")):
            from claude_safe.sandbox import client

            endpoint = client.docker_endpoint()
    if name in ("auto", "podman"):
        endpoint = endpoint or os.environ.get("CONTAINER_HOST", "")
    return name == "kubernetes" or endpoint.startswith("ssh://")


def choose(config: Config, say: Say) -> Runtime:
    """The runtime for a new task. `auto` takes an engine that answers, else bubblewrap."""
    name, endpoint = config.placement
    if name == "kubernetes":
        with _needing_extra():
            from claude_safe.sandbox.kubernetes import api
        endpoint = api.endpoint(config.kubernetes)
    if name != "auto":
        return reopen(name, endpoint, config.data_path)
    for name, is_installed in (("docker", _has_docker), ("podman", lambda: shutil.which("podman"))):
        if is_installed():
            try:
                return reopen(name, "", config.data_path)
            except Error as error:
                if _is_remote(config):  # work that is meant for a big machine must not land on the laptop
                    raise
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
    if name == "kubernetes":
        with _needing_extra():
            from claude_safe.sandbox.kubernetes.cluster import Cluster
        return Cluster(endpoint, data)
    from claude_safe.sandbox import client, podman
    from claude_safe.sandbox.engine import Engine

    if not endpoint.startswith("ssh://"):  # Podman's socket comes and goes, so it is looked for each time
        endpoint = podman.endpoint() if name == "podman" else endpoint or client.docker_endpoint()
    if endpoint.startswith("ssh://"):
        from claude_safe.sandbox.remote_engine import RemoteEngine

        return RemoteEngine(name, endpoint, data)
    return Engine(name, endpoint, data)


@contextmanager
def _needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        remedy = "Install claude-safe with its extra, as in: pipx install '.[kubernetes]'"
        raise Error("The Kubernetes client is not installed.", remedy) from None


def logout_risk(base: Base) -> Error | None:
    """systemd ends a rootless engine's containers with the user's last session."""
    if not base.rootless or not shutil.which("loginctl"):
        return None
    argv = ["loginctl", "show-user", str(os.getuid()), "--property=Linger"]
    if subprocess.run(argv, capture_output=True, text=True).stdout.strip() != "Linger=no":
        return None
    return Error("Tasks will end when you log out, because lingering is off.", "Run: loginctl enable-linger")
