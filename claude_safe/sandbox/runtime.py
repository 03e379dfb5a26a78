"""What runs sandboxes."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest.wire import Frames
from claude_safe.sandbox.spec import Base, Image, Spec
from claude_safe.system import Say


class Runtime(Protocol):
    """The defaults are those of a runtime that builds no images."""

    name: str
    endpoint: str
    place: str = ""  # the machine or cluster, if it is not this one

    def preview(self, config: Config) -> Base:
        """As much of `prepare`'s answer as can be had without making anything."""

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        """Get the image ready, and tell which of these programs it has."""

    def start(self, spec: Spec, say: Say) -> None:
        """Start the sandbox, making it first if need be. What was installed in it outlasts a change of spec."""

    def stop(self, sandbox: str) -> None: ...

    def remove(self, sandbox: str) -> None: ...

    def sandboxes(self) -> dict[str, bool]:
        """Those of this data directory, and whether each is running."""

    def log(self, sandbox: str) -> list[str]:
        """The last lines that the sandbox's own command printed."""

    def pipe(self, sandbox: str, argv: list[str], user: str, patience: float) -> AbstractContextManager[Frames]:
        """Run a command through the runtime's own exec, and talk to it."""

    def build(self, config: Config, programs: list[str], say: Say, fresh: bool) -> str:
        """As `prepare`, and it builds or pulls the image even with auto_build off. Returns what to tell the user."""

    def installs(self, sandbox: str) -> str:
        """A name for what has been installed in it. Nothing, if that is nothing."""
        return ""

    def save(self, sandbox: str, config: Config) -> None:
        """Have the checkout's new tasks start from its files."""
        raise Error(f"{self.name} has no image to save.", "Put it in the image, or in bubblewrap.toolchains.")

    def reset(self, config: Config) -> bool:
        """Undo that. Returns whether anything was saved."""
        return False

    def list_images(self, config: Config) -> list[Image]:
        """Those that we built or saved."""
        return []

    def remove_image(self, tag: str) -> None:
        return

    def shared_volumes(self) -> list[str]:
        """What the sandboxes of a remote machine share: the agents, and each repo's package caches."""
        return []

    def remove_volume(self, name: str) -> None:
        return

    def delete_files(self, directory: Path, image: str) -> None:
        """Empty a directory of what sudo made in it."""
        return

    def stock(self, agents: Iterable[Path], image: str, say: Say) -> list[Path]:
        """Put these where all of a remote machine's sandboxes find them. Returns those that each must be sent."""
        return list(agents)

    def check(self) -> None:
        """For `doctor`: whether the user may do all that tasks need."""
        return


def refuse_settings(config: Config, runtime: str, allowed: tuple[str, ...]) -> None:
    """Those that only an engine honours, but for the `allowed` settings and network modes."""
    given = {"image": config.image, "tunnel": config.tunnel, "engine.options": config.engine.options}
    given |= {f"images.{key}": getattr(config.images, key) for key in ("toolsets", "packages", "dockerfile")}
    given |= {"network.mode": config.network.mode in {"bridge", "host"} - set(allowed)}
    for key in (key for key, is_set in given.items() if is_set and key not in allowed):
        cause = f"`{key}` is set, which needs an engine, and this task would run in {runtime}."
        raise Error(cause, f"Use Docker or Podman, or unset `{key}`.")
