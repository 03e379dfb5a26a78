"""The connection to a Docker or Podman engine."""

import io
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
import docker.errors
import requests

from claude_safe.errors import Error

OLDEST_API = "1.41"  # Docker 20.10


class Silent(Error):
    pass


def docker_endpoint() -> str:
    """The one that the `docker` command would use."""
    with explained("Docker"):
        if endpoint := os.environ.get("DOCKER_HOST"):
            return endpoint
        if (name := os.environ.get("DOCKER_CONTEXT")) and not docker.ContextAPI.get_context(name):
            raise Error(f"There is no Docker context '{name}'.", "`docker context ls` lists them.")
        return str(docker.ContextAPI.kwargs_from_context().get("base_url", "unix:///var/run/docker.sock"))


def connect(name: str, endpoint: str, local: str) -> tuple[docker.APIClient, bool]:
    """`local` is the endpoint, or a socket that leads there. Also tells whether it is Podman."""
    if not local.startswith(("unix://", "http+unix://")):
        raise Error(f"The engine at {endpoint} is neither local nor behind SSH.", "Name it as ssh://HOST.")
    try:
        # The SDK would ask /version, which costs a launch 20 ms more than this.
        with docker.APIClient(local, version=OLDEST_API) as first:
            first.trust_env = False
            headers = first.get(f"{first.base_url}/_ping", timeout=10).headers
            version = headers["Api-Version"]
    except (requests.RequestException, docker.errors.DockerException, KeyError) as error:
        if "Permission denied" in str(error):
            raise Error(f"You may not use {endpoint}.", "Join the `docker` group, then log in again.") from None
        raise Silent(f"No engine answers at {endpoint}.", f"Start {name.title()}, then try again.") from None
    api = docker.APIClient(local, version=version, timeout=600)
    api.trust_env = False  # proxy variables and ~/.netrc are not for a local socket
    return api, "Libpod-Api-Version" in headers


class Output(io.RawIOBase):
    """An exec's output, without the engine's framing. The SDK's own reader ignores timeouts."""

    def __init__(self, connection: socket.socket) -> None:
        self.source = connection.makefile("rb")
        self.left = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.left:
            if len(header := self.source.read(8)) < 8:
                return 0
            self.left = int.from_bytes(header[4:])
        size = self.source.readinto1(buffer[: self.left])
        self.left -= size
        return size


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        reason = str(error.explanation).strip()
        remedy = "Correct that, then try again."
        if "bind source path does not exist" in reason or "Mounts denied" in reason:
            remedy = "If the engine runs in a virtual machine, share that directory with it."
        raise Error(f"{name.title()} refused: {reason}", remedy) from None
    except requests.RequestException:
        raise Error(f"{name.title()} stopped answering.", "Start it, then try again.") from None
    except docker.errors.DockerException as error:
        raise Error(f"{name.title()} failed: {error}", "Correct that, then try again.") from None


def unless_missing() -> suppress:
    return suppress(docker.errors.NotFound)
