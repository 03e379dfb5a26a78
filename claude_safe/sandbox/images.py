"""Finding, building and saving the images that containers start from."""

import json
import os
import tempfile
from collections import deque
from contextlib import suppress
from pathlib import Path

import docker

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.sandbox.client import unless_missing
from claude_safe.sandbox.recipes import DOCKERFILE, Recipe
from claude_safe.system import Say, company_certificates, digest, locked

PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
SAVED = "claude-safe-saved"
MAX_LAYERS = 40  # engines fail at about 125
MAX_ARGUMENT = 100_000  # bytes; a build argument becomes a variable


def saved_tag(config: Config) -> str:
    """One for each checkout and base."""
    return f"{SAVED}:{digest(str(config.data_path), config.checkout)[:10]}-{config.image_identity}"


def identify(api: docker.APIClient, name: str) -> str | None:
    with unless_missing():
        return str(api.inspect_image(name)["Id"])
    return None


def ensure(api: docker.APIClient, source: Recipe | str, config: Config, say: Say, fresh: bool = False) -> str:
    """The id of a recipe's image, or of one by name. `fresh` builds or pulls it again."""
    name = source if isinstance(source, str) else source.tag
    if not fresh and (found := identify(api, name)):
        return found
    if not config.images.auto_build:
        raise Error(f"The image {name} is not here, and images.auto_build is off.", "Run `claude-safe image build`.")
    with locked(config.data_path / "locks/image"):
        if fresh or not identify(api, name):
            _pull(api, name, say) if isinstance(source, str) else _build(api, source, name, say, fresh)
    return str(api.inspect_image(name)["Id"])


def _pull(api: docker.APIClient, name: str, say: Say) -> None:
    say(f"Pulling {name}…")
    try:
        problems = [event["error"] for event in api.pull(name, stream=True, decode=True) if "error" in event]
    except docker.errors.APIError as error:
        problems = [str(error.explanation)]
    if problems:
        raise Error(
            f"The image {name} could not be pulled.", "Check the `image` setting and CLAUDE_SAFE_IMAGE.", problems
        )


def _certificates() -> str:
    """The user's, without the public ones that every image has."""
    import certifi

    public = "".join(certifi.contents().split())
    extra = "\n".join(one for one in company_certificates() if "".join(one.split()) not in public)
    return extra if len(extra) < MAX_ARGUMENT else ""


def _build(api: docker.APIClient, recipe: Recipe, tag: str, say: Say, fresh: bool) -> None:
    say(f"Building {recipe.what}, once for all tasks. This can take a few minutes…")
    args = {name: os.environ[name] for name in PROXIES if name in os.environ} | recipe.args
    args |= {"CERTIFICATES": _certificates()} if "ARG CERTIFICATES" in recipe.dockerfile else {}
    with tempfile.TemporaryFile() as context:
        recipe.write_context(context)
        events = api.build(
            fileobj=context,
            custom_context=True,
            dockerfile=DOCKERFILE,
            tag=tag,
            labels={"claude-safe": "image"},
            nocache=fresh,
            forcerm=True,
            rm=True,
            decode=True,
            network_mode="host",  # which has the user's VPN, DNS and local proxy
            buildargs=args,
        )
        last: deque[str] = deque(maxlen=8)
        for event in events:
            if "error" in event:
                remedy = "Check the network and the lines above, or name another `image`."
                raise Error(f"Building {recipe.what} failed.", remedy, [*last, event["error"][-200:]])
            for line in filter(str.strip, event.get("stream", "").splitlines()):
                last.append(line[:200])
                say(f"\r{line}")


def save(api: docker.APIClient, container: str, tag: str, labels: dict[str, str]) -> None:
    """The home, /tmp and the worktree are mounts, and no key is in a container's settings, so none of that is saved."""
    earlier = identify(api, tag)
    image = api.inspect_image(api.inspect_container(container)["Image"])
    repository, _, version = tag.partition(":")
    changes = [f"LABEL {name}={json.dumps(value)}" for name, value in {"claude-safe.data": "", **labels}.items()]
    if len(image["RootFS"]["Layers"]) < MAX_LAYERS:
        api.commit(container, repository, version, changes=changes)
    else:  # one layer again
        variables = [entry.replace("$", "\\$").partition("=") for entry in image["Config"].get("Env") or []]
        changes += [f'ENV {name}="{value.replace(chr(34), chr(92) + chr(34))}"' for name, _, value in variables]
        api.import_image_from_stream(api.export(container), repository, version, changes=changes)
    if earlier:
        with suppress(docker.errors.APIError):  # a container or the new image still needs it
            api.remove_image(earlier)


def installs(api: docker.APIClient, container: str) -> str:
    """A name for what has been installed in it. Nothing, if that is nothing."""
    paths = [Path(change["Path"]) for change in api.diff(container) or []]
    parents = {parent for path in paths for parent in path.parents}
    own = [str(path) for path in paths if path not in parents and path.parts[1] in ("usr", "opt")]
    own = [path for path in own if "__pycache__" not in path and not path.endswith("-init")]
    return digest(sorted(own)) if own else ""
