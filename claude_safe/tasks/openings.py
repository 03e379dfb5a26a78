"""What the config lets through the boundary. All of it is off by default."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from claude_safe import packages
from claude_safe.agents.base import Login, swapped
from claude_safe.config import dirs
from claude_safe.config.schema import Config
from claude_safe.config.vault import Keys
from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox.spec import Base, Mount
from claude_safe.system import write_atomically
from claude_safe.tasks.record import Task

TAILSCALE = "/var/run/tailscale/tailscaled.sock"


def describe(config: Config) -> list[str]:
    """With any of these, an agent keeps its permission prompts."""
    share, network = config.share, config.network
    switches = {
        "~/.ssh": share.ssh,
        "the SSH agent": share.ssh_agent,
        "gh's config": share.gh,
        "Tailscale": share.tailscale,
        "the Docker socket, which is root on the engine's machine": share.docker,
        f"the {network.mode} network": network.mode in ("bridge", "host"),
        "engine options": config.engine.options,
    }
    lists = {"kube context": share.kube, "read-only": share.read_only, "writable": share.writable}
    lists |= {"variable": config.env.forward, "port": tuple(map(str, network.forward))}
    return [
        *(name for name, is_on in switches.items() if is_on),
        *(f"{kind} {x}" for kind in lists for x in lists[kind]),
    ]


def login(config: Config) -> Login:
    """The task's own secrets, in the shape of an agent's. It may ask the keyring."""
    keys = Keys() if config.secrets else {}
    secrets = tuple(swapped(name, keys[name], hosts) for name, hosts in config.secrets.items() if name in keys)
    return Login("[secrets]", {}, secrets)


def placeholders(task: Task) -> dict[str, str]:
    """For those of them that had a value when its sandbox started."""
    return {route.route: route.placeholder for route in task.routes if not route.owner}


def forwarded(config: Config) -> dict[str, str]:
    return {name: os.environ[name] for name in config.env.forward if name in os.environ and name not in config.secrets}


def forwards(task: Task, config: Config) -> dict[str, str]:
    """What the guest listens on, a port or a socket, and what that leads to on the host."""
    found = {}
    for entry in map(str, config.network.forward):
        port, _, target = entry.partition(":")
        if int(port) > 65535 or int(port) == layout.RELAY_PORT:
            raise Error(f"network.forward cannot use the port {port}.", 'Choose another, as in "8080:localhost:80".')
        found[port] = target or f"localhost:{port}"
    if config.share.ssh_agent:
        if not os.environ.get("SSH_AUTH_SOCK"):
            raise Error("share.ssh_agent is set, and no SSH agent is running.", "Start one, or unset it.")
        found[layout.SSH_AGENT] = os.environ["SSH_AUTH_SOCK"]
    if config.share.docker:
        if task.machine:
            raise Error("share.docker is set, and this task runs on another machine.", "Unset it, or use --on local.")
        found[layout.DOCKER] = (task.endpoint or "/var/run/docker.sock").partition("://")[2] or "/var/run/docker.sock"
    return found


def environment(config: Config) -> dict[str, str]:
    sockets = {"SSH_AUTH_SOCK": config.share.ssh_agent and layout.SSH_AGENT}
    sockets |= {"DOCKER_HOST": config.share.docker and f"unix://{layout.DOCKER}"}
    sockets |= {"KUBECONFIG": bool(config.share.kube) and f"{layout.KUBE}/config"}
    return {name: value for name, value in sockets.items() if value}


def mounts(task: Task, config: Config, base: Base) -> list[Mount]:
    share, home = config.share, Path.home().resolve()
    found = [_directory(task, entry, False) for entry in share.read_only]
    found += [_directory(task, entry, True) for entry in share.writable]
    for is_on, source, target in [
        (share.ssh, home / ".ssh", ".ssh"),
        (share.gh, dirs.config_home() / "gh", ".config/gh"),
    ]:
        if is_on:
            found.append(Mount(_directory(task, str(source), False).source, str(home / target)))
    if share.kube:
        found.append(Mount(str(task.run_dir / "kube"), layout.KUBE))
    if share.tailscale:
        if base.in_vm or not os.path.exists(TAILSCALE):
            raise Error(f"share.tailscale is set, and {TAILSCALE} cannot be mounted.", "It needs Tailscale on Linux.")
        found.append(Mount(os.path.dirname(TAILSCALE), os.path.dirname(TAILSCALE)))
    return found


def _directory(task: Task, entry: str, writable: bool) -> Mount:
    path, remedy = dirs.expand(entry).resolve(), "Correct [share] with `claude-safe config edit`."
    if not path.exists():
        raise Error(f"{entry} is to be shared, and does not exist.", remedy)
    ours = (Path(task.data), dirs.user_file().parent.resolve())
    if Path.home().resolve().is_relative_to(path) or any(
        o.is_relative_to(path) or path.is_relative_to(o) for o in ours
    ):
        raise Error(f"{entry} holds your home, or claude-safe's own tasks or keys.", "Share a narrower directory.")
    return Mount(str(path), str(path), writable)


def write_kubeconfig(task: Task, config: Config) -> None:
    """Only the chosen contexts. It lies with the sockets, so it goes when the task stops."""
    if not config.share.kube:
        return
    if not shutil.which("kubectl"):
        raise Error("share.kube needs kubectl on the host.", packages.remedy(["kubectl"]))
    merged: dict[str, dict[str, object]] = {"clusters": {}, "users": {}, "contexts": {}}
    for context in config.share.kube:
        argv = ["kubectl", "config", "view", "--minify", "--flatten", "--output=json", f"--context={context}"]
        done = subprocess.run(argv, capture_output=True, text=True)
        if done.returncode:
            raise Error(f"kubectl has no context '{context}'.", "Correct share.kube.", done.stderr.splitlines())
        for kind, entries in merged.items():
            entries |= {entry["name"]: entry for entry in json.loads(done.stdout).get(kind) or []}
    content = {"apiVersion": "v1", "kind": "Config", "current-context": config.share.kube[0]}
    (task.run_dir / "kube").mkdir()
    text = json.dumps(content | {kind: list(entries.values()) for kind, entries in merged.items()})
    write_atomically(task.run_dir / "kube/config", text.encode(), mode=0o600)


def reaches_remotes(config: Config) -> bool:
    """Whether the task has credentials of its own for git, so that it need not fetch through the host."""
    return config.share.ssh or config.share.ssh_agent or config.share.gh or bool(git_hosts(config))


def git_hosts(config: Config) -> dict[str, str]:
    """The forges for which a secret can be git's password."""
    forges = {"GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN"} & set(config.secrets)
    return {host: name for name in sorted(forges) for host in config.secrets[name] if "*" not in host}
