"""The connection to a Docker or Podman engine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import docker
import docker.errors
import requests

from claude_safe.errors import Error

OLDEST_API = "1.41"  # Docker 20.10


def default_endpoint() -> str:
    """The one that the `docker` command would use."""
    with explained("Docker"):
        context = docker.ContextAPI.kwargs_from_context()
    return os.environ.get("DOCKER_HOST") or context.get("base_url") or "unix:///var/run/docker.sock"


def connect(name: str, endpoint: str) -> docker.APIClient:
    try:
        # The SDK would ask /version, which costs a launch 20 ms more than this.
        with docker.APIClient(endpoint, version=OLDEST_API) as first:
            first.trust_env = False
            version = first.get(f"{first.base_url}/_ping", timeout=10).headers["Api-Version"]
    except (requests.RequestException, docker.errors.DockerException, KeyError) as error:
        if "Permission denied" in str(error):
            raise Error(f"You may not use {endpoint}.", "Join the `docker` group, then log in again.") from None
        remedy = f"Start {name.title()}, or point DOCKER_HOST at a running engine."
        raise Error(f"No engine answers at {endpoint}.", remedy) from None
    api = docker.APIClient(endpoint, version=version, timeout=600)
    api.trust_env = False  # proxy variables and ~/.netrc are not for a local socket
    return api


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
