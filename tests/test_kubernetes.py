"""Tasks as pods, on a real node. Its namespace enforces the `restricted` Pod Security level."""

import json
from pathlib import Path

import pytest

from support.model import DONE
from support.terminal import eventually

pytestmark = pytest.mark.on("kubernetes")
OPEN = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}


def pod(world):
    return json.loads(world.far.kubectl("get", "-ojson", *world.containers()))


def apply(world, api, kind, name, **fields):
    world.far.kubectl(
        "apply", "-f-", stdin=json.dumps({"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields})
    )


def test_the_pod_has_no_token_and_takes_the_settings(world):
    apply(world, "node.k8s.io/v1", "RuntimeClass", "plain", handler="runc")
    settings = 'requests = ["cpu=10m"]\nnode_selector = ["kubernetes.io/hostname=node"]\nruntime_class = "plain"'
    world.configure(f"[limits]\nmemory_mb = 512\n[kubernetes]\n{settings}\n")
    world.new()
    spec = pod(world)["spec"]
    assert spec["containers"][0]["resources"] == {
        "limits": {"memory": "512Mi"},
        "requests": {"cpu": "10m", "memory": "512Mi"},
    }
    assert (spec["runtimeClassName"], spec["nodeSelector"]["kubernetes.io/hostname"]) == ("plain", "node")
    assert world.inside("id -u; ! test -e /var/run/secrets") == "1000"
    assert world.tasks()["task"]["machine"] == "lab/agents"
    world.cli("stop", "task")
    eventually(lambda: [name.partition("/")[0] for name in world.remote_leftovers()] == ["persistentvolumeclaim"])


def test_after_an_eviction_start_brings_back_the_files_and_the_conversation(world, model):
    world.have("claude")
    world.new("task", "remember the walrus\nRUN: echo draft >notes", "-a", "claude")
    world.cli("wait", "task")
    name = pod(world)["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    world.far.kubectl(
        "create", f"--raw=/api/v1/namespaces/agents/pods/{name}/eviction", "-f-", stdin=json.dumps(eviction)
    )
    eventually(lambda: world.tasks()["task"]["problems"] == ["interrupted"], 30)
    world.terminal("start", "task").see("remember the walrus", 60).see(DONE)
    assert world.inside("cat notes") == "draft"


def test_a_lost_volume_is_not_replaced_with_an_empty_task(world):
    world.new()
    tip = world.commit_inside()
    world.cli("stop", "task")
    world.far.kubectl("delete", *world.remote_leftovers(), "--ignore-not-found")
    assert "has lost its files" in world.refused("start", "task")
    assert world.sh("git rev-parse task") == tip


def test_a_cluster_that_does_not_enforce_the_policy_is_refused(world):
    before = world.traces()[:2]
    world.far.enforce(False)
    try:
        assert "does not enforce NetworkPolicy" in world.refused("new", "task", "true")
        assert world.traces()[:2] == before
        eventually(lambda: not world.remote_leftovers(), 30)
        assert "the bridge network" in world.cli("new", "task", env={"CLAUDE_SAFE_NETWORK_MODE": "bridge"}).stderr
    finally:
        world.far.enforce(True)


def test_another_policy_that_opens_the_network_is_refused(world):
    apply(world, "networking.k8s.io/v1", "NetworkPolicy", "allow-all", spec=OPEN)
    try:
        assert "allow-all in agents would open" in world.refused("new", "task")
    finally:
        world.far.kubectl("delete", "networkpolicy", "allow-all")


def test_a_pod_that_cannot_start_says_why(world):
    for setting, cause in {
        'node_selector = ["pool=none"]': "didn't match Pod's node affinity",
        'requests = ["cpu=500"]': "Insufficient cpu",
        'image = "127.0.0.1:1/none"': "cannot pull 127.0.0.1:1/none",
        'storage = "9Ti"': "no volume for the task",
        'runtime_class = "none"': 'RuntimeClass "none" not found',
        'context = "lap"': "Did you mean 'lab'",
    }.items():
        world.configure(f"[kubernetes]\n{setting}\n")
        assert cause in world.refused("new", "task")
    eventually(lambda: not world.remote_leftovers(), 30)


def test_the_role_is_enough_and_doctor_names_what_is_missing(world):
    world.env["KUBECONFIG"] = str(world.far.kubeconfig_for("nobody"))
    assert "you may not: create pods" in world.cli("doctor", code=1).stdout
    world.env["KUBECONFIG"] = str(world.far.kubeconfig_for("developer"))
    world.far.kubectl("delete", "networkpolicy", "--all")
    world.far.kubectl("apply", "-f", Path("docs/kubernetes-role.yaml").resolve())
    world.far.kubectl("create", "rolebinding", "developer", "--role=claude-safe", "--user=developer")
    world.cli("doctor")
    world.new()
    world.commit_inside()
    world.cli("merge", "task", "--rm")
    assert world.sh("cat b.txt") == "two"


def test_large_output_arrives_whole_at_a_slow_reader(world):
    world.new()
    checksum = world.inside("head -c 20000000 /dev/urandom >.env; sha256sum <.env")
    assert world.sh("claude-safe exec task -- cat .env | { sleep 3; sha256sum; }") == checksum
