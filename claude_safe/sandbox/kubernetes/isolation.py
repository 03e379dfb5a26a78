"""Makes sure that a pod has no network. Many clusters accept a NetworkPolicy and do not enforce it."""

from claude_safe.config.schema import Kubernetes
from claude_safe.errors import Error
from claude_safe.sandbox.kubernetes.api import Api, Object
from claude_safe.sandbox.kubernetes.manifests import NODE, POLICY
from claude_safe.system import PACKAGE

# What answers a pod in any working cluster, unless a policy is enforced.
API_SERVER = "$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT"
KUBELET = f"${NODE}:10250"
OTHERWISE = 'Or accept the cluster\'s network, with network.mode = "bridge".'


def ensure_policy(api: Api, labels: dict[str, str]) -> None:
    """Policies add up, so any other that lets something through undoes ours."""
    ours = [policy for policy in api.items("networkpolicies") if _selects(policy["spec"]["podSelector"], labels)]
    if loose := [one["metadata"]["name"] for one in ours if one["spec"].get("egress") or one["spec"].get("ingress")]:
        cause = f"The NetworkPolicy {loose[0]} in {api.namespace} would open the task's network."
        raise Error(cause, f"Use another namespace. {OTHERWISE}")
    if not {"Ingress", "Egress"} <= {kind for policy in ours for kind in policy["spec"]["policyTypes"]}:
        api.call("POST", "networkpolicies", POLICY, unless=409)
        ours = [one for one in api.items("networkpolicies") if one["metadata"]["name"] == POLICY["metadata"]["name"]]
        if [one["spec"] for one in ours] != [POLICY["spec"]]:
            raise Error(f"The NetworkPolicy claude-safe in {api.namespace} has been changed.", "Delete it.")


def _selects(selector: Object, labels: dict[str, str]) -> bool:
    def holds(key: str, operator: str, values: list[str] | None = None) -> bool:
        is_met = labels.get(key) in (values or []) if operator.endswith("In") else key in labels
        return is_met == (operator in ("In", "Exists"))

    is_matched = selector.get("matchLabels", {}).items() <= labels.items()
    return is_matched and all(holds(**term) for term in selector.get("matchExpressions", []))


def targets(settings: Kubernetes) -> list[str]:
    return [API_SERVER] if settings.allow_node else [API_SERVER, KUBELET]


def reached(api: Api, pod: str, addresses: list[str]) -> list[str] | None:
    """Those that answer the pod itself. Nothing, while it cannot run commands."""
    argv = ["python3", "-I", "-S", "-c", (PACKAGE / "guest/seal.py").read_text(), *addresses]
    with api.execute(pod, argv, 30) as stream:
        line = stream.readline(1000).decode(errors="replace")
    return line.split()[1:] if line.startswith("tried") and line.endswith("\n") else None


def refusal(addresses: list[str]) -> Error:
    if all(address.endswith(":10250") for address in addresses):
        cause = f"The pod reached its node at {addresses[0]}: the cluster does not enforce NetworkPolicy, or not there."
        return Error(cause, f"Use a plug-in that does, or set kubernetes.allow_node. {OTHERWISE}")
    cause = f"The pod reached {' and '.join(addresses)}, so the cluster does not enforce NetworkPolicy."
    return Error(cause, f"Use a network plug-in that does, such as Calico or Cilium. {OTHERWISE}")
