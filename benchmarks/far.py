"""The copy workspace, another machine and a cluster. The last two need root."""

import json
import os
import time

from support.cluster import Cluster
from support.machine import Machine

SHELL = "claude-safe new {} -d -a shell"


def copies(machine, rounds, peer):
    machine.use_repo("nothing", 1)
    for files in (500, 50_000):
        machine.use_repo(f"copied{files}", files)
        for number in range(rounds if files == 500 else 4):
            row, by_hand = f"`new --copy`, {files:,} files", f"git clone -q --no-local . ~/clone; cd ~/nothing; {SHELL}"
            machine.time(row, "ours", SHELL.format(f"t{number}") + " --copy")
            machine.time(row, "`git clone` and an empty task", by_hand.format(f"t{files}-{number}"))
            machine.sh(f"rm -rf ~/clone; claude-safe stop t{number}; cd ~/nothing; claude-safe stop t{files}-{number}")


def bare_pod(name):
    limits = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "a", "image": "claude-safe-test", "imagePullPolicy": "Never", "command": ["sleep", "1000"]}
    security = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    spec = {"containers": [container | {"securityContext": limits}], "securityContext": security}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": spec | {"terminationGracePeriodSeconds": 1},
    }


def time_bare_pods(machine, row, names, env):
    pods = json.dumps({"apiVersion": "v1", "kind": "List", "items": [bare_pod(name) for name in names]})
    script = f"kubectl create -f-; kubectl wait --for=condition=Ready --timeout=120s pod {' '.join(names)}"
    machine.time(row, "bare pods, to ready" if names[1:] else "a bare pod, to ready", script, stdin=pods, env=env)
    machine.sh(f"kubectl delete pod {' '.join(names)}", env=env)


def far(machine, rounds, peer):
    if os.getuid():
        machine.notes.append("The `far` suite needs root: run scripts/lab without --user.")
        return
    machine.use_repo("far", 500)
    with Machine() as other:
        on_machine(machine, rounds, other)
    with Cluster() as cluster:
        on_cluster(machine, rounds, cluster)


def on_machine(machine, rounds, other):
    env = {
        "DOCKER_HOST": other.url,
        "PATH": f"{other.bin}:{machine.env['PATH']}",
        "CLAUDE_SAFE_IMAGE": "claude-safe-test",
    }
    for number in range(rounds):
        machine.time("`new` over SSH", "ours", SHELL.format(f"m{number}"), env=env)
        machine.time(
            "`new` over SSH",
            "`docker run -d` over SSH",
            "docker run -d --network none claude-safe-test sleep 999",
            env=env,
        )
    carried = other.bytes_carried()
    machine.sh("claude-safe exec m0 -- sh -c 'echo new >new.txt; git add .; git commit -qm new'", env=env)
    machine.notes.append(
        f"One small commit, with the `exec` that made it, moved {(other.bytes_carried() - carried) >> 10} KiB."
    )
    machine.sh(f"claude-safe rm -f $(seq -f m%g 0 {rounds - 1})", env=env)


def on_cluster(machine, rounds, cluster):
    env = {"KUBECONFIG": str(cluster.kubeconfig), "PATH": f"{cluster.bin}:{machine.env['PATH']}"}
    env |= {"CLAUDE_SAFE_RUNTIME": "kubernetes", "CLAUDE_SAFE_IMAGE": "claude-safe-test"}
    machine.sh("while pgrep -f '[s]ervice.keeper '$HOME >/dev/null; do sleep 0.2; done")
    for number in range(rounds):
        machine.time("`new` on Kubernetes", "ours", SHELL.format(f"k{number}"), env=env)
        time_bare_pods(machine, "`new` on Kubernetes", [f"bare{number}"], env)
    machine.sh("claude-safe stop --all; kubectl delete pod --all", env=env)
    machine.time("20 at once on Kubernetes", "ours", SHELL.format("many") + " --count 20", env=env)
    time.sleep(5)
    machine.note_service_load("20 idle pods")
    machine.sh("claude-safe stop --all; kubectl delete pod --all", env=env)
    time_bare_pods(machine, "20 at once on Kubernetes", [f"bare-{number}" for number in range(20)], env)
