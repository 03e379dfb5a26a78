"""What a task is in a cluster: a claim, and while it runs a pod that passes the `restricted` Pod Security level."""

from claude_safe.config.schema import Kubernetes
from claude_safe.sandbox.kubernetes.api import Object
from claude_safe.sandbox.spec import REMOTE_UID, Spec

OWNER, TASK, NETWORK = "claude-safe/owner", "claude-safe/task", "claude-safe/network"
NODE = "CLAUDE_SAFE_NODE"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
POLICY: Object = {
    "metadata": {"name": "claude-safe"},
    "spec": {"podSelector": {"matchLabels": {NETWORK: "none"}}, "policyTypes": ["Ingress", "Egress"]},
}


def name_of(sandbox: str) -> str:
    return f"claude-safe-{sandbox}"


def _metadata(owner: str, sandbox: str) -> Object:
    return {"name": name_of(sandbox), "labels": {OWNER: owner, TASK: sandbox}}


def _table(entries: tuple[str, ...]) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in entries)


def claim(owner: str, sandbox: str, settings: Kubernetes) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": settings.storage}}}
    return {"metadata": _metadata(owner, sandbox), "spec": spec | {"storageClassName": settings.storage_class or None}}


def bare_pod(owner: str, sandbox: str, settings: Kubernetes, image: str, command: list[str], network: str) -> Object:
    container = {
        "name": "sandbox",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "workingDir": "/",
        "env": [{"name": NODE, "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}],
        "resources": {"requests": _table(settings.requests), "limits": _table(settings.limits)},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container],
        "hostname": "sandbox",
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,  # the pause process is then the init that reaps zombies
        "nodeSelector": _table(settings.node_selector),
        "runtimeClassName": settings.runtime_class or None,
        "securityContext": {
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), REMOTE_UID),
            "runAsNonRoot": True,
            "fsGroupChangePolicy": "OnRootMismatch",  # or each start would change every file's mode
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    metadata = _metadata(owner, sandbox)
    metadata["labels"][NETWORK] = network
    return {"metadata": metadata, "spec": spec}


def pod(owner: str, spec: Spec, settings: Kubernetes) -> Object:
    made = bare_pod(owner, spec.id, settings, spec.image, list(spec.command), spec.network)
    container = made["spec"]["containers"][0]
    # Files travel as annotations, so that the Role needs no ConfigMaps.
    files = {path.rpartition("/")[2]: path for path in spec.files}
    made["metadata"]["annotations"] = {name: spec.files[path] for name, path in files.items()}
    items = [{"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{name}']"}} for name in files]
    made["spec"]["volumes"] = [
        {"name": "task", "persistentVolumeClaim": {"claimName": name_of(spec.id)}},
        {"name": "files", "downwardAPI": {"items": items}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
    ]
    container["volumeMounts"] = [
        *({"name": "task", "subPath": mount.source, "mountPath": mount.target} for mount in spec.mounts),
        *({"name": "files", "subPath": name, "mountPath": path} for name, path in files.items()),
        {"name": "shm", "mountPath": "/dev/shm"},
    ]
    limits = {"memory": spec.limits.memory_mb and f"{spec.limits.memory_mb}Mi", "cpu": spec.limits.cpus}
    container["resources"]["limits"] = {
        **{name: str(value) for name, value in limits.items() if value},
        **container["resources"]["limits"],
    }
    if spec.machine in ARCHITECTURES:  # the agents are built for it
        made["spec"]["nodeSelector"].setdefault("kubernetes.io/arch", ARCHITECTURES[spec.machine])
    return made
