"""Follows a pod while it starts, and says why when it cannot."""

import time
from collections.abc import Iterator

from claude_safe.errors import Error
from claude_safe.sandbox.kubernetes.api import Api, Object
from claude_safe.system import Say

MAX_SECONDS = 900  # a large image on a new node
QUIET_SECONDS = 3  # in which a claim is bound and the scheduler tries again
IMAGE_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
OTHER_FAULTS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


def follow(api: Api, name: str, patience: int, say: Say) -> Iterator[Object]:
    """Yields the pod until the caller has what it waits for. `patience` is for a node to be found."""
    began, told = time.monotonic(), set[str]()
    while (passed := time.monotonic() - began) < MAX_SECONDS + patience:
        pod = api.call("GET", f"pods/{name}")
        yield pod
        _check_container(pod)
        if passed > QUIET_SECONDS:
            _check_node(api, pod, passed > patience)
            for event in api.items("events", fieldSelector=f"involvedObject.name={name}"):
                if event["type"] == "Warning" or event["reason"] in ("Pulling", "TriggeredScaleUp"):
                    _hear(event, told, say)
        time.sleep(0.03 if passed < QUIET_SECONDS else 0.5)
    raise Error(f"The pod did not start in {MAX_SECONDS // 60} minutes.", "See its events above.")


def _check_container(pod: Object) -> None:
    status = pod["status"]
    state: Object = next((one["state"] for one in status.get("containerStatuses", [])), {})
    fault = state.get("waiting") or state.get("terminated") or status
    details = [fault.get("message") or fault.get("reason", "")]
    if fault.get("reason") in IMAGE_FAULTS:
        image = pod["spec"]["containers"][0]["image"]
        raise Error(
            f"The cluster cannot pull {image}.", "Check kubernetes.image, and the namespace's pull secrets.", details
        )
    if fault.get("reason") in OTHER_FAULTS or status["phase"] in ("Failed", "Succeeded"):
        raise Error("The pod could not run.", "Correct that, then try again.", details)


def _check_node(api: Api, pod: Object, is_late: bool) -> None:
    waiting = [one for one in pod["status"].get("conditions", []) if one.get("reason") == "Unschedulable"]
    if not waiting or not is_late:
        return
    message = waiting[0].get("message", "")
    if "PersistentVolumeClaim" not in message:
        remedy = "Change [kubernetes] requests or node_selector. For an autoscaler, set kubernetes.patience."
        raise Error("No node can take the pod.", remedy, [message])
    # With a class, a provisioner is at work.
    if not api.call("GET", f"persistentvolumeclaims/{pod['metadata']['name']}")["spec"].get("storageClassName"):
        raise Error("The cluster has no volume for the task.", "Set kubernetes.storage_class.", [message])


def _hear(event: Object, told: set[str], say: Say) -> None:
    message = event.get("message", "")
    is_lasting = event["reason"] == "FailedCreatePodSandBox" and event.get("count", 1) > 1
    if event["reason"] == "ProvisioningFailed" or is_lasting or "no runtime for" in message:
        raise Error("The pod could not start.", "Check [kubernetes] storage_class and runtime_class.", [message])
    if message not in told:
        told.add(message)
        say(f"The cluster says: {message}")
