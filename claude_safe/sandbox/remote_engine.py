"""An engine on another machine. In place of the host's directories, its containers have volumes."""

import io
import os
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import docker.errors
from msgspec.structs import replace

from claude_safe.config.schema import Config
from claude_safe.guest import layout
from claude_safe.sandbox import client, parcels, ssh
from claude_safe.sandbox.client import explained, unless_missing
from claude_safe.sandbox.engine import Engine, container_of
from claude_safe.sandbox.spec import Base, Mount, Spec
from claude_safe.system import Say, digest, identity, locked


class RemoteEngine(Engine):
    def __init__(self, name: str, endpoint: str, data: Path) -> None:
        connect = partial(super().__init__, name, endpoint, data)
        try:
            connect(f"unix://{ssh.forward(name, endpoint)}")
        except client.Silent:  # a connection from before a cut ends only now
            connect(f"unix://{ssh.forward(name, endpoint)}")
        self.owner = identity(data)
        self.place = urlsplit(endpoint).hostname or ""

    def preview(self, config: Config) -> Base:
        return replace(super().preview(config), is_remote=True)

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        """No file of the user's is there, so it does not matter whose the files are."""
        return replace(super().prepare(config, programs, say), is_remote=True, root_is_user=False, rootless=False)

    def _volume(self, sandbox: str, mount: Mount) -> dict[str, Any]:
        name = f"claude-safe-{self.owner if mount.shared else sandbox}-{mount.source}"
        labels = {"claude-safe.data": self.owner, "claude-safe.task": "" if mount.shared else sandbox}
        self.api.create_volume(name, labels=labels | {"claude-safe.made": os.urandom(4).hex()})  # or it stays as it is
        place = {"Source": name, "Target": mount.target, "ReadOnly": not mount.writable}
        return {"Type": "volume", **place, "VolumeOptions": {"NoCopy": True}}

    def _mounts(self, spec: Spec) -> list[dict[str, Any]]:
        return [self._volume(spec.id, mount) for mount in spec.mounts]

    def _create(self, spec: Spec) -> None:
        settings = self._settings(spec)
        settings["NetworkDisabled"] = False  # or the engine would not write /etc/hosts
        settings["HostConfig"]["ExtraHosts"] = ["sandbox:127.0.0.1"]
        self.api.create_container_from_config(settings, container_of(spec.id))

    def _before_start(self, spec: Spec) -> None:
        """A new volume is root's, and root in the sandbox may lack the power to give it away."""
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as archive:
            for path in [*(mount.target for mount in spec.mounts if mount.writable), *spec.files]:
                member, text = tarfile.TarInfo(path.lstrip("/")), spec.files.get(path, "").encode()
                member.size = len(text)
                if path not in spec.files:  # Podman ignores the owner
                    member.type, member.mode, member.uid = tarfile.DIRTYPE, 0o777, spec.user.uid
                archive.addfile(member, io.BytesIO(text))
        self.api.put_archive(container_of(spec.id), "/", content.getvalue())

    def stock(self, agents: Iterable[Path], image: str, say: Say) -> list[Path]:
        """Into a volume that every task there mounts read-only."""
        with explained(self.name), locked(self.data / "locks" / f"stock-{digest(self.endpoint)[:8]}"):
            volume = self._volume("", Mount("agents", layout.AGENTS, writable=True, shared=True))
            made = self.api.inspect_volume(volume["Source"])["Labels"]["claude-safe.made"]
            for directory in agents:
                if not (done := self.data / "images" / digest(self.endpoint, made, directory.name)).exists():
                    say(f"Sending {directory.name} to that machine, once for all tasks…")
                    self._put(directory, volume, image)
                    done.touch()
        return []

    def _put(self, directory: Path, volume: dict[str, Any], image: str) -> None:
        """Through a container that never starts."""
        sandbox = f"{self.owner}-stock"
        labels = {"claude-safe.data": self.owner, "claude-safe.task": sandbox}
        settings = {"Image": image, "Cmd": ["true"], "Labels": labels, "HostConfig": {"Mounts": [volume]}}
        with tempfile.TemporaryFile(dir=self.data / "cache") as archive:
            parcels.pack({directory.name: directory}, archive)
            archive.seek(0)
            self.remove(sandbox)
            self.api.create_container_from_config(settings, container_of(sandbox))
            self.api.put_archive(container_of(sandbox), layout.AGENTS, archive)
        self.remove(sandbox)

    def _volumes(self) -> dict[str, str]:
        """Each one's name, and its sandbox. A shared one has none."""
        found = self.api.volumes({"label": f"claude-safe.data={self.owner}"})["Volumes"] or []
        labels = {volume["Name"]: volume["Labels"] for volume in found}
        return {
            name: its["claude-safe.task"] for name, its in labels.items() if its.get("claude-safe.data") == self.owner
        }

    def remove(self, sandbox: str) -> None:
        super().remove(sandbox)
        with explained(self.name):
            for name in [name for name, owner in self._volumes().items() if owner == sandbox]:
                with unless_missing():
                    self.api.remove_volume(name)

    def sandboxes(self) -> dict[str, bool]:
        with explained(self.name):
            stored = set(self._volumes().values()) - {""}
        return dict.fromkeys(stored, False) | super().sandboxes()

    def shared_volumes(self) -> list[str]:
        with explained(self.name):
            return [name for name, sandbox in self._volumes().items() if not sandbox]

    def remove_volume(self, name: str) -> None:
        with explained(self.name), suppress(docker.errors.APIError):  # a new task has it
            self.api.remove_volume(name)
