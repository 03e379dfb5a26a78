"""Every setting, once. Loading, validation, `config` and config.example.toml all come from here."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct, field

from claude_safe.config import dirs

# What a repo's own file may do with a setting: apply it at once, after `trust`, or never.
Reach = Literal["free", "trusted", "never"]


def _about(text: str, repo: Reach, **limits: Any) -> Meta:
    return Meta(description=text, extra={"repo": repo}, **limits)


class Limits(Struct, frozen=True):
    pids: Annotated[int, _about("Processes and threads per container.", "trusted", ge=64)] = 4096
    memory_mb: Annotated[int, _about("Memory per container, in MiB. 0 is no limit.", "trusted", ge=0)] = 0
    cpus: Annotated[float, _about("Cores per container. 0 is no limit.", "trusted", ge=0, le=4096)] = 0.0


class Bubblewrap(Struct, frozen=True):
    toolchains: Annotated[
        tuple[str, ...],
        _about(
            'Directories that bubblewrap shows read-only, such as ["~/.nvm", "~/.rustup", "~/.cargo/bin"].', "trusted"
        ),
    ] = ()


class Config(Struct, frozen=True):
    runtime: Annotated[
        Literal["auto", "docker", "podman", "bubblewrap"],
        _about(
            "Where new tasks run: docker, podman or bubblewrap. auto takes the first of these that works.", "trusted"
        ),
    ] = "auto"
    image: Annotated[
        str,
        _about("An image with Python 3.9, git 2.38 and tmux 3.2 or newer. Empty builds our own.", "trusted"),
    ] = ""
    agent: Annotated[str, _about("The agent for new tasks: claude or shell.", "free")] = "claude"
    check: Annotated[
        str,
        _about("A command that must pass on a merge's result, in the sandbox. Empty is your pre-commit hook.", "free"),
    ] = ""
    sudo: Annotated[bool, _about("Whether sudo works in containers. false drops every capability.", "trusted")] = True
    data_dir: Annotated[
        str,
        _about("Where tasks and the trash live. Empty is ~/.local/share/claude-safe.", "never"),
    ] = ""
    tmux_conf: Annotated[str, _about("A tmux.conf of your own, read after ours.", "never")] = ""
    tunnel: Annotated[
        bool,
        _about("Reach containers through the engine's exec, as is always done when it runs in a VM.", "trusted"),
    ] = False
    limits: Limits = field(default_factory=Limits)
    bubblewrap: Bubblewrap = field(default_factory=Bubblewrap)

    @property
    def data_path(self) -> Path:
        return (dirs.expand(self.data_dir) if self.data_dir else dirs.data_home() / "claude-safe").resolve()


class Setting(NamedTuple):
    key: str
    type: Any
    default: Any
    description: str
    repo: Reach

    @property
    def variable(self) -> str:
        return "CLAUDE_SAFE_" + self.key.upper().replace(".", "_")


def _walk(table: Struct, prefix: str) -> Iterator[Setting]:
    for entry in msgspec.structs.fields(table):
        default = getattr(table, entry.name)
        if isinstance(default, Struct):
            yield from _walk(default, f"{prefix}{entry.name}.")
        else:
            meta = get_args(entry.type)[1]
            yield Setting(prefix + entry.name, entry.type, default, meta.description, meta.extra["repo"])


@cache
def settings() -> dict[str, Setting]:
    return {setting.key: setting for setting in _walk(Config(), "")}
