"""Sandboxes as containers."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker.errors
import msgspec

from claude_safe.config.schema import Config
from claude_safe.sandbox import client, images
from claude_safe.sandbox.client import explained, unless_missing
from claude_safe.sandbox.spec import Base, Mount, Spec
from claude_safe.system import Say, uninterrupted, write_atomically

# What sudo and package managers need, and nothing for devices, raw sockets or mounts.
SUDO_CAPABILITIES = ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]
CONFLICT = 409
KEPT = "claude-safe-kept"


def _digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:16]


def _container(sandbox: str) -> str:
    return f"claude-safe-{sandbox}"


def _kept_image(sandbox: str) -> str:
    return f"{KEPT}:{sandbox}"


class Engine:
    def __init__(self, name: str, endpoint: str, data: Path) -> None:
        self.name = name
        self.endpoint = endpoint or client.default_endpoint()
        self.data = data
        self.api = client.connect(name, self.endpoint)

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        with explained(self.name):
            image = images.ensure(self.api, config.image, self.data, say)
            known = self.data / "images" / _digest(self.endpoint, image, programs)
            if not known.exists():
                known.parent.mkdir(exist_ok=True)
                write_atomically(known, msgspec.json.encode(self._probe(image, config.image, programs)))
        return msgspec.json.decode(known.read_bytes(), type=Base)

    def _probe(self, image: str, name: str, programs: list[str]) -> Base:
        report = self._run_once(image, ["sh", "-c", images.PROBE, "sh", *programs], [])
        images.check(name, report)
        return Base(
            image=image,
            machine=report.split()[0],
            programs=tuple(program for program in programs if f"has {program}" in report.splitlines()),
            root_is_user="name=rootless" in self.api.info().get("SecurityOptions", []),
        )

    def _run_once(self, image: str, command: list[str], mounts: list[Mount]) -> str:
        host = {"NetworkMode": "none", "Mounts": _mounts(mounts), "SecurityOpt": ["label=disable"]}
        settings = {"Image": image, "Entrypoint": command, "User": "0:0", "HostConfig": host}
        with uninterrupted():
            container = self.api.create_container_from_config(settings)
            try:
                self.api.start(container)
                self.api.wait(container)
                return str(self.api.logs(container, stderr=False).decode(errors="replace"))
            finally:
                self.api.remove_container(container, v=True, force=True)

    def start(self, spec: Spec) -> None:
        # An engine finishes a request that we abandon, which would race the rollback.
        with explained(self.name), uninterrupted():
            if not self._is_current(spec):
                self.api.create_container_from_config(self._settings(spec), _container(spec.id))
            self.api.start(_container(spec.id))

    def _is_current(self, spec: Spec) -> bool:
        """Whether the container fits the spec. One that does not gives way, and its files become an image."""
        try:
            labels = self.api.inspect_container(_container(spec.id))["Config"]["Labels"]
        except docker.errors.NotFound:
            return False
        self.stop(spec.id)  # its guest did not answer, or we would not be starting it
        if labels["claude-safe.spec"] == _digest(spec):
            return True
        self.api.commit(_container(spec.id), repository=KEPT, tag=spec.id)
        self.api.remove_container(_container(spec.id), v=True)
        return False

    def _image_for(self, spec: Spec) -> str:
        with unless_missing():
            kept = self.api.inspect_image(_kept_image(spec.id))
            if kept["Config"]["Labels"]["claude-safe.base"] == spec.image_setting:
                return str(kept["Id"])
        return spec.image

    def _settings(self, spec: Spec) -> dict[str, Any]:
        user = spec.user
        return {
            "Image": self._image_for(spec),
            "Entrypoint": spec.command,
            "Hostname": "sandbox",
            "WorkingDir": "/",
            # With sudo, the guest starts as root to add the user, and then becomes them.
            "User": "0:0" if user.sudo else f"{user.uid}:{user.gid}",
            "NetworkDisabled": True,  # 90 ms sooner than NetworkMode alone
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": {
                "claude-safe.data": str(self.data),
                "claude-safe.task": spec.id,
                "claude-safe.spec": _digest(spec),
                "claude-safe.base": spec.image_setting,
            },
            "HostConfig": {
                "Init": True,
                "NetworkMode": "none",
                "Mounts": _mounts(list(spec.mounts)),
                "CapDrop": ["ALL"],
                "CapAdd": SUDO_CAPABILITIES if user.sudo else [],
                # SELinux would need the user's files relabelled.
                "SecurityOpt": ["label=disable", *([] if user.sudo else ["no-new-privileges"])],
                "ShmSize": 1 << 30,  # browsers fail in the usual 64 MiB
                "PidsLimit": spec.limits.pids,
                "Memory": spec.limits.memory_mb << 20,
                "NanoCpus": int(spec.limits.cpus * 1e9),
            },
        }

    def stop(self, sandbox: str) -> None:
        with explained(self.name), unless_missing():
            try:
                self.api.kill(_container(sandbox))
            except docker.errors.APIError as error:
                if error.status_code != CONFLICT:  # not running
                    raise

    def remove(self, sandbox: str) -> None:
        with explained(self.name):
            with unless_missing():
                self.api.remove_container(_container(sandbox), v=True, force=True)
            with suppress(docker.errors.APIError):  # missing, or the parent of an image of the user's
                self.api.remove_image(_kept_image(sandbox))

    def sandboxes(self) -> dict[str, bool]:
        with explained(self.name):
            found = self.api.containers(all=True, filters={"label": f"claude-safe.data={self.data}"})
        return {one["Labels"]["claude-safe.task"]: one["State"] == "running" for one in found}

    def log(self, sandbox: str) -> list[str]:
        with explained(self.name), unless_missing():
            return list(self.api.logs(_container(sandbox), tail=5).decode(errors="replace").splitlines())
        return []

    def delete_files(self, directory: Path, config: Config) -> None:
        with explained(self.name):
            image = images.ensure(self.api, config.image, self.data, lambda text: None)
            command = ["find", "/doomed", "-mindepth", "1", "-delete"]
            self._run_once(image, command, [Mount(str(directory), "/doomed", writable=True)])


def _mounts(mounts: list[Mount]) -> list[dict[str, Any]]:
    return [{"Type": "bind", "Source": m.source, "Target": m.target, "ReadOnly": not m.writable} for m in mounts]
