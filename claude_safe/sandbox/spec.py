"""What a sandbox is, whatever runs it."""

import os
import stat
from pathlib import Path
from typing import Any

from msgspec import Struct

from claude_safe.config.schema import Kubernetes, Limits
from claude_safe.errors import Error

REMOTE_UID = 1000


class Mount(Struct, frozen=True):
    """For a remote sandbox, the source is the name of a volume."""

    source: str
    target: str
    writable: bool = False
    shared: bool = False  # of a volume: with the other sandboxes on that machine


class User(Struct, frozen=True):
    name: str
    uid: int
    gid: int
    home: str
    sudo: bool


class Base(Struct, frozen=True):
    """What a runtime offers a sandbox before our own mounts."""

    image: str
    machine: str  # as `uname -m` has it
    lacks: str = ""  # that the guest needs
    programs: tuple[str, ...] = ()  # the agents that it already has
    root_is_user: bool = False  # a rootless engine gives uid 0's files to the host's user
    rootless: bool = False
    can_sudo: bool = True
    can_limit: tuple[str, ...] = ("pids", "memory_mb", "cpus")
    in_vm: bool = False  # sockets do not cross a virtual machine's file share
    is_remote: bool = False  # nothing can be mounted
    is_pod: bool = False  # it shares no volume, and has an interface on which a policy drops everything
    mounts: tuple[Mount, ...] = ()
    path: tuple[str, ...] = ()  # goes before the image's own


class Image(Struct, frozen=True):
    tag: str
    size: int
    created: int
    is_current: bool  # new tasks here start from it
    is_stale: bool  # nothing uses it, and it can be built again


class Spec(Struct, frozen=True):
    """It holds no secret: engines keep these values in their own records."""

    id: str
    image: str
    machine: str  # as `uname -m` has it
    image_setting: str  # a sandbox keeps its own files until this changes
    user: User
    mounts: tuple[Mount, ...]  # parents first
    tunnel: bool  # in place of mounted sockets
    command: tuple[str, ...]
    path: tuple[str, ...]  # goes before the image's own
    network: str  # none, bridge or host
    options: dict[str, Any]  # the user's own, for an engine
    pod: Kubernetes | None  # and for a cluster
    limits: Limits
    rootless: bool
    is_remote: bool
    is_offline: bool  # it has no interface but loopback
    files: dict[str, str]  # by their paths; a remote sandbox has these in place of mounts


def make_mount_points(spec: Spec) -> None:
    """Engines would make missing ones as root, and follow any link that the agent left in their place."""
    writable = [mount for mount in spec.mounts if mount.writable]
    for mount in spec.mounts:
        parents = [parent for parent in writable if Path(parent.target) in Path(mount.target).parents]
        if parents:
            inside = Path(mount.target).relative_to(parents[-1].target)
            _make(Path(parents[-1].source), inside, os.path.isdir(mount.source))


def _make(path: Path, inside: Path, directory: bool) -> None:
    for depth, part in enumerate(inside.parts, 1):
        path /= part
        if not os.path.lexists(path):
            path.mkdir() if directory or depth < len(inside.parts) else path.touch(exist_ok=False)
        elif stat.S_ISLNK(path.lstat().st_mode):
            raise Error(f"{path} is a symbolic link, where the sandbox needs a mount.", "Remove the link.")
