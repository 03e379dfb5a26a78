"""The runtime. A task is a pod with a volume: `stop` frees the pod and keeps the volume."""

import io
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from claude_safe.config.schema import Config, Kubernetes
from claude_safe.errors import Error
from claude_safe.guest.wire import CHUNK, Frames
from claude_safe.sandbox import probe
from claude_safe.sandbox.kubernetes import isolation, manifests, progress
from claude_safe.sandbox.kubernetes.api import GROUPS, Api, Object, Refused
from claude_safe.sandbox.kubernetes.manifests import OWNER, TASK, name_of
from claude_safe.sandbox.runtime import Runtime, refuse_settings
from claude_safe.sandbox.spec import Base, Spec
from claude_safe.system import Say, digest, identity, locked, uninterrupted, write_atomically

# docs/kubernetes-role.yaml grants exactly these.
PERMISSIONS = {
    "pods": ("create", "get", "list", "delete"),
    "pods/exec": ("create", "get"),
    "pods/log": ("get",),
    "persistentvolumeclaims": ("create", "get", "list", "delete"),
    "networkpolicies": ("create", "list"),
    "events": ("list",),
}
LEAVING_SECONDS = 120
EAGER_SECONDS = 3  # a container runs up to a second before its pod says so


class Cluster(Runtime):
    name = "kubernetes"

    def __init__(self, endpoint: str, data: Path) -> None:
        self.endpoint = endpoint
        self.data = data
        self.api = Api(endpoint)
        self.owner = identity(data)
        self.place = f"{self.api.context}/{self.api.namespace}"

    def preview(self, config: Config) -> Base:
        refuse_settings(config, "Kubernetes", allowed=("image", "tunnel", "bridge"))
        if not (image := config.kubernetes.image or config.image):
            remedy = "Build Dockerfile.claude-safe, push it to your registry, and name it in kubernetes.image."
            raise Error("A cluster needs an image that it can pull.", remedy)
        limits = ("memory_mb", "cpus")
        return Base(image, platform.machine(), can_sudo=False, can_limit=limits, is_remote=True, is_pod=True)

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        base, settings = self.preview(config), config.kubernetes
        known = self.data / "images/pods" / digest(self.endpoint, base.image, programs, settings.node_selector)
        with locked(self.data / "locks/image"):
            if not known.exists():
                report = self._probe(base.image, programs, settings, say)
                if lacking := probe.lacking(report):
                    raise Error(f"The image {base.image} lacks {lacking}.", "Add it, or build Dockerfile.claude-safe.")
                known.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(known, report.encode())
        report = known.read_text()
        return msgspec.structs.replace(base, machine=report.split()[0], programs=probe.programs(report))

    def _probe(self, image: str, programs: list[str], settings: Kubernetes, say: Say) -> str:
        say(f"Trying {image} in {self.place}, once for all tasks…")
        sandbox, command = f"probe-{os.urandom(4).hex()}", ["sh", "-c", probe.SCRIPT, "sh", *programs]
        try:
            self.api.call("POST", "pods", manifests.bare_pod(self.owner, sandbox, settings, image, command, "none"))
            for pod in progress.follow(self.api, name_of(sandbox), settings.patience, say):
                if pod["status"]["phase"] == "Succeeded":
                    break
            return self.api.text("GET", f"pods/{name_of(sandbox)}/log")
        finally:
            with uninterrupted(), suppress(Error):
                self.stop(sandbox)

    def build(self, config: Config, programs: list[str], say: Say, fresh: bool) -> str:
        for known in self.data.glob("images/pods/*"):
            known.unlink()
        return f"The cluster can run {self.prepare(config, programs, say).image}."

    def start(self, spec: Spec, say: Say) -> None:
        settings = spec.pod or Kubernetes()
        name, pod = name_of(spec.id), manifests.pod(self.owner, spec, settings)
        if spec.network == "none":
            isolation.ensure_policy(self.api, pod["metadata"]["labels"])
        self.api.call("POST", "persistentvolumeclaims", manifests.claim(self.owner, spec.id, settings), unless=409)
        deadline = time.monotonic() + LEAVING_SECONDS
        while not self.api.call("POST", "pods", pod, unless=409):  # two must never write to one volume
            self.stop(spec.id)
            if time.monotonic() > deadline:
                raise Error(f"The earlier pod {name} does not end.", "Check its node, or delete it with --force.")
            time.sleep(0.1)
        addresses = isolation.targets(settings) if spec.network == "none" else []
        if reached := self._await_exec(name, progress.follow(self.api, name, settings.patience, say), addresses):
            raise isolation.refusal(reached)

    def _await_exec(self, name: str, pods: Iterator[Object], addresses: list[str]) -> list[str]:
        """Returns those that the pod can reach."""
        began, reached = time.monotonic(), None
        while reached is None:
            pod = next(pods)
            is_running = pod["status"]["phase"] == "Running"
            try:
                if is_running or (pod["spec"].get("nodeName") and time.monotonic() - began < EAGER_SECONDS):
                    reached = isolation.reached(self.api, name, addresses)
            except Refused as refusal:
                if is_running or refusal.status in (401, 403):
                    raise
        return reached

    def stop(self, sandbox: str) -> None:
        self.api.call("DELETE", f"pods/{name_of(sandbox)}", unless=404)

    def remove(self, sandbox: str) -> None:
        self.stop(sandbox)
        self.api.call("DELETE", f"persistentvolumeclaims/{name_of(sandbox)}", unless=404)

    def sandboxes(self) -> dict[str, bool]:
        return {
            one["metadata"]["labels"][TASK]: kind == "pods" and one["status"]["phase"] in ("Pending", "Running")
            for kind in ("persistentvolumeclaims", "pods")
            for one in self.api.items(kind, labelSelector=f"{OWNER}={self.owner}")
            if not one["metadata"].get("deletionTimestamp")
        }

    def log(self, sandbox: str) -> list[str]:
        with suppress(Refused):
            return self.api.text("GET", f"pods/{name_of(sandbox)}/log", tailLines="5").splitlines()
        return []

    @contextmanager
    def pipe(self, sandbox: str, argv: list[str], user: str, patience: float) -> Iterator[Frames]:
        with self.api.execute(name_of(sandbox), argv, patience) as stream:
            yield Frames(io.BufferedReader(stream, CHUNK).read, stream.send)

    def check(self) -> None:
        denied = [
            f"{verb} {kind}" for kind, verbs in PERMISSIONS.items() for verb in verbs if not self._may(verb, kind)
        ]
        if denied:
            cause = f"In {self.place}, you may not: {', '.join(denied)}."
            raise Error(cause, "Have the Role in docs/kubernetes-role.yaml bound to you.")

    def _may(self, verb: str, kind: str) -> bool:
        resource, _, part = kind.partition("/")
        asked = {"verb": verb, "resource": resource, "subresource": part, "group": GROUPS.get(resource, "")}
        review = {"spec": {"resourceAttributes": asked | {"namespace": self.api.namespace}}}
        return bool(self.api.call("POST", "selfsubjectaccessreviews", review)["status"]["allowed"])
