"""Finding, building and checking the image that a sandbox starts from."""

import hashlib
import io
import os
from collections import deque
from pathlib import Path

import docker

from claude_safe.errors import Error
from claude_safe.sandbox.client import unless_missing
from claude_safe.system import Say, asset, locked

PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def default_tag() -> str:
    """It follows the content, so nothing is built twice and nothing stale is used."""
    return "claude-safe:" + hashlib.sha256(asset("Dockerfile.claude-safe").read_bytes()).hexdigest()[:12]


def identify(api: docker.APIClient, name: str) -> str | None:
    with unless_missing():
        return str(api.inspect_image(name)["Id"])
    return None


def ensure(api: docker.APIClient, wanted: str, data: Path, say: Say) -> str:
    """The id of the wanted image, or of ours when none is wanted."""
    name = wanted or default_tag()
    if found := identify(api, name):
        return found
    with locked(data / "locks/image"):
        if not identify(api, name):
            _pull(api, name, say) if wanted else _build(api, name, say)
    return str(api.inspect_image(name)["Id"])


def _pull(api: docker.APIClient, name: str, say: Say) -> None:
    say(f"Pulling {name}…")
    remedy = "Check the `image` setting and CLAUDE_SAFE_IMAGE."
    try:
        problems = [event["error"] for event in api.pull(name, stream=True, decode=True) if "error" in event]
    except docker.errors.APIError as error:
        problems = [str(error.explanation)]
    if problems:
        raise Error(f"The image {name} is not here and could not be pulled.", remedy, problems)


def _build(api: docker.APIClient, tag: str, say: Say) -> None:
    say("Building the sandbox image, once for all tasks. This takes a minute or two…")
    events = api.build(
        fileobj=io.BytesIO(asset("Dockerfile.claude-safe").read_bytes()),
        tag=tag,
        labels={"claude-safe": "image"},
        forcerm=True,
        rm=True,
        decode=True,
        # The host's network has the user's VPN, DNS and local proxy.
        network_mode="host",
        buildargs={name: os.environ[name] for name in PROXIES if name in os.environ},
    )
    last: deque[str] = deque(maxlen=8)
    for event in events:
        if "error" in event:
            remedy = "Check the network, or name an image of your own in CLAUDE_SAFE_IMAGE."
            raise Error("The sandbox image could not be built.", remedy, [*last, event["error"][-300:]])
        for line in filter(str.strip, event.get("stream", "").splitlines()):
            last.append(line)
            say(f"\r{line}")
