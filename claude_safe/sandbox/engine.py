"""Sandboxes as containers."""

import io
import platform
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker.errors
import msgspec
from msgspec.structs import replace

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest.wire import CHUNK, Frames, hang_up
from claude_safe.sandbox import client, images, probe, recipes
from claude_safe.sandbox.client import explained, unless_missing
from claude_safe.sandbox.runtime import Runtime
from claude_safe.sandbox.spec import Base, Image, Mount, Spec
from claude_safe.system import Say, digest, unheard, uninterrupted, write_atomically

# What sudo and package managers need, and nothing for devices, raw sockets or mounts.
SUDO_CAPABILITIES = ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]
KEPT = "claude-safe-kept"


def container_of(sandbox: str) -> str:
    return f"claude-safe-{sandbox}"


def _shape(spec: Spec) -> str:
    """A container keeps its own files when a newer image appears."""
    return digest(replace(spec, image=""))


def _kept_image(sandbox: str) -> str:
    return f"{KEPT}:{sandbox}"


class Engine(Runtime):
    def __init__(self, name: str, endpoint: str, data: Path, socket: str = "") -> None:
        self.name = name
        self.endpoint = endpoint
        self.data = data
        self.owner = str(data)  # in the labels
        self.api, self.is_podman = client.connect(name, endpoint, socket or endpoint)

    def preview(self, config: Config) -> Base:
        recipe = recipes.recipe_for(config)
        return Base(recipe.tag if recipe else config.image, platform.machine())

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        with explained(self.name):
            saved = images.identify(self.api, images.saved_tag(config))
            return self._offer(saved, programs) if saved else self._plain(config, programs, say)

    def _plain(self, config: Config, programs: list[str], say: Say, fresh: bool = False) -> Base:
        """An image that has what the guest needs is used as it is. Any other gets a layer."""
        recipe = recipes.recipe_for(config)
        base = self._offer(images.ensure(self.api, recipe or config.image, config, say, fresh), programs)
        if base.lacks or (config.images.packages and (config.image or config.images.dockerfile)):
            layer = images.ensure(self.api, recipes.derived(base.image, config), config, say, fresh)
            base = self._offer(layer, programs)
        if base.lacks:
            raise Error(f"The image lacks {base.lacks}, and so do its packages.", "Use a newer base, or unset `image`.")
        return base

    def build(self, config: Config, programs: list[str], say: Say, fresh: bool) -> str:
        willing = replace(config, images=replace(config.images, auto_build=True))
        with explained(self.name):
            image = self._plain(willing, programs, say, fresh).image
            is_saved = images.identify(self.api, images.saved_tag(config))
        return f"The image is ready: {image[7:19]}." + " A saved one comes first, until `image reset`." * bool(is_saved)

    def _offer(self, image: str, programs: list[str]) -> Base:
        known = self.data / "images" / digest(self.endpoint, platform.release(), image, programs)
        if not known.exists():
            known.parent.mkdir(exist_ok=True)
            write_atomically(known, msgspec.json.encode(self._probe(image, programs)))
        return msgspec.json.decode(known.read_bytes(), type=Base)

    def _probe(self, image: str, programs: list[str]) -> Base:
        report = self._run_once(image, ["sh", "-c", probe.SCRIPT, "sh", *programs], [])
        info = self.api.info()
        rootless = bool(info.get("Rootless")) or "name=rootless" in (info.get("SecurityOptions") or [])
        limits = {"pids": "PidsLimit", "memory_mb": "MemoryLimit", "cpus": "CpuCfsQuota"}
        # Podman reports the limits that root could set.
        is_unlimited = self.is_podman and rootless and info.get("CgroupVersion") == "1"
        return Base(
            image=image,
            lacks=probe.lacking(report),
            machine=report.split()[0],
            programs=probe.programs(report),
            root_is_user=rootless and not self.is_podman,
            can_limit=tuple(name for name, key in limits.items() if info.get(key) and not is_unlimited),
            in_vm=info["KernelVersion"] != platform.release() or "Docker Desktop" in info["OperatingSystem"],
            rootless=rootless,
        )

    def _run_once(self, image: str, command: list[str], mounts: list[Mount]) -> str:
        host = {"NetworkMode": "none", "Mounts": _binds(mounts), "SecurityOpt": ["label=disable"]}
        settings = {"Image": image, "Entrypoint": command, "User": "0:0", "HostConfig": host}
        with uninterrupted():
            container = self.api.create_container_from_config(settings)
            try:
                self.api.start(container)
                self.api.wait(container)
                return str(self.api.logs(container, stderr=False).decode(errors="replace"))
            finally:
                self.api.remove_container(container, v=True, force=True)

    def start(self, spec: Spec, say: Say) -> None:
        # An engine finishes a request that we abandon, which would race the rollback.
        with explained(self.name), uninterrupted():
            if not self._is_current(spec):
                self._create(spec)
            self._before_start(spec)
            self.api.start(container_of(spec.id))

    def _create(self, spec: Spec) -> None:
        self.api.create_container_from_config(self._settings(spec), container_of(spec.id))

    def _before_start(self, spec: Spec) -> None:
        """Mounts need nothing more."""

    def _mounts(self, spec: Spec) -> list[dict[str, Any]]:
        return _binds(spec.mounts)

    def _is_current(self, spec: Spec) -> bool:
        """Whether the container fits the spec. One that does not gives way, and its files become an image."""
        try:
            labels = self.api.inspect_container(container_of(spec.id))["Config"]["Labels"]
        except docker.errors.NotFound:
            return False
        self.stop(spec.id)  # its guest did not answer, or we would not be starting it
        if labels["claude-safe.spec"] == _shape(spec):
            return True
        images.save(
            self.api, container_of(spec.id), _kept_image(spec.id), {"claude-safe.base": labels["claude-safe.base"]}
        )
        self.api.remove_container(container_of(spec.id), v=True)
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
            "Hostname": "" if spec.network == "host" else "sandbox",
            "WorkingDir": "/",
            # With sudo, the guest starts as root to add the user, and then becomes them.
            "User": "0:0" if user.sudo else f"{user.uid}:{user.gid}",
            "NetworkDisabled": spec.network == "none",  # 90 ms sooner than NetworkMode alone
            "Env": [f"{name}=" for name in images.PROXIES],  # Podman would pass on the host's, passwords and all
            "Volumes": {"/tmp": {}},  # so that no saved image has it
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": {
                "claude-safe.data": self.owner,
                "claude-safe.task": spec.id,
                "claude-safe.spec": _shape(spec),
                "claude-safe.base": spec.image_setting,
            },
            "HostConfig": {
                "Init": True,
                "NetworkMode": spec.network,
                "Mounts": self._mounts(spec),
                "UsernsMode": "keep-id" if self.is_podman and spec.rootless else "",
                "CapDrop": ["ALL"],
                "CapAdd": SUDO_CAPABILITIES if user.sudo else [],
                # SELinux would need the user's files relabelled.
                "SecurityOpt": ["label=disable", *([] if user.sudo else ["no-new-privileges"])],
                "ShmSize": 1 << 30,  # browsers fail in the usual 64 MiB
                "PidsLimit": spec.limits.pids or None,
                "Memory": spec.limits.memory_mb << 20,
                "NanoCpus": int(spec.limits.cpus * 1e9),
                **spec.options,
            },
        }

    def stop(self, sandbox: str) -> None:
        with explained(self.name), unless_missing():
            self.api.stop(container_of(sandbox), timeout=0)

    def remove(self, sandbox: str) -> None:
        with explained(self.name):
            with unless_missing():
                self.api.remove_container(container_of(sandbox), v=True, force=True)
            with suppress(docker.errors.APIError):  # missing, or the parent of an image of the user's
                self.api.remove_image(_kept_image(sandbox))

    def sandboxes(self) -> dict[str, bool]:
        with explained(self.name):
            found = self.api.containers(all=True, filters={"label": f"claude-safe.data={self.owner}"})
        return {one["Labels"]["claude-safe.task"]: one["State"] == "running" for one in found}

    def installs(self, sandbox: str) -> str:
        with explained(self.name):
            return images.installs(self.api, container_of(sandbox))

    def save(self, sandbox: str, config: Config) -> None:
        with explained(self.name):
            base = self.api.inspect_container(container_of(sandbox))["Config"]["Labels"]["claude-safe.base"]
            if base != config.image_identity:
                raise Error(
                    "That task was made on another image than the config now names.", "Stop and start it first."
                )
            images.save(self.api, container_of(sandbox), images.saved_tag(config), {"claude-safe.saved": self.owner})

    def reset(self, config: Config) -> bool:
        with explained(self.name), unless_missing():
            self.api.remove_image(images.saved_tag(config), force=True)  # containers keep its files
            return True
        return False

    def list_images(self, config: Config) -> list[Image]:
        with explained(self.name):
            used = {container["ImageID"] for container in self.api.containers(all=True)}
            labels = ("claude-safe=image", f"claude-safe.saved={self.owner}")
            ours = {one["Id"]: one for label in labels for one in self.api.images(filters={"label": label})}
            saved = images.identify(self.api, images.saved_tag(config))
            wanted, default = self.preview(config).image, self.preview(Config()).image
            named = images.identify(self.api, wanted)
        plain = {wanted, *([recipes.derived(named, config).tag] if named else [])}
        found = []
        for image in ours.values():
            for tag in [tag.rpartition("/")[2] for tag in image["RepoTags"] or []]:
                is_save = tag.startswith(images.SAVED) and image["Labels"].get("claude-safe.saved") == self.owner
                if is_save or tag.startswith("claude-safe:"):
                    is_current = image["Id"] == saved if saved else tag in plain
                    is_stale = not (is_save or tag in (*plain, default) or image["Id"] in used)
                    found.append(Image(tag, image["Size"], image["Created"], is_current, is_stale))
        return found

    def remove_image(self, tag: str) -> None:
        with explained(self.name), suppress(docker.errors.APIError):  # another image is built on it
            self.api.remove_image(tag)

    def log(self, sandbox: str) -> list[str]:
        with explained(self.name), unless_missing():
            return list(self.api.logs(container_of(sandbox), tail=5).decode(errors="replace").splitlines())
        return []

    @contextmanager
    def pipe(self, sandbox: str, argv: list[str], user: str, patience: float) -> Iterator[Frames]:
        with explained(self.name):
            run = self.api.exec_create(container_of(sandbox), argv, stdin=True, stderr=False, user=user)
            stream: Any = self.api.exec_start(run["Id"], socket=True)
        connection: socket.socket = stream._sock  # the SDK offers no other way to write
        connection.settimeout(patience)
        try:
            yield Frames(io.BufferedReader(client.Output(connection), CHUNK).read, connection.sendall)
        finally:
            hang_up(connection)
            stream._response.close()

    def delete_files(self, directory: Path, image: str) -> None:
        with explained(self.name):
            image = images.identify(self.api, image) or self.prepare(Config(data_dir=str(self.data)), [], unheard).image
            command = ["find", "/doomed", "-mindepth", "1", "-delete"]
            self._run_once(image, command, [Mount(str(directory), "/doomed", writable=True)])


def _binds(mounts: Iterable[Mount]) -> list[dict[str, Any]]:
    return [{"Type": "bind", "Source": m.source, "Target": m.target, "ReadOnly": not m.writable} for m in mounts]
