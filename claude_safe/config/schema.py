"""Every setting, once. Loading, validation, `config` and config.example.toml all come from here."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field

from claude_safe.config import dirs
from claude_safe.errors import Error, suggest
from claude_safe.system import digest

# What a repo's own file may do with a setting: apply it at once, after `trust`, or never.
Reach = Literal["free", "trusted", "never"]

Host = Annotated[str, Meta(pattern=r"\A(\*|(\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(:(\d{1,5}|\*))?\Z")]
Port = Annotated[int, Meta(ge=1, le=65535)]
Forward = Annotated[str, Meta(pattern=r"\A[1-9]\d{0,4}(:[^\s/]+:\d{1,5})?\Z")]
Package = Annotated[str, Meta(pattern=r"\A[a-zA-Z0-9][\w.+:=~-]*\Z")]
Variable = Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
Pair = Annotated[str, Meta(pattern=r"\A[\w./-]+=[\w.-]*\Z")]
SSH_URL = r"\A(ssh://\w[^\s/]*(/[^\s:]*)?)?\Z"
URL = r"\A(https?://\S+)?\Z"
NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)  # of a key that the user chooses


def _about(text: str, repo: Reach, **limits: Any) -> Meta:
    return Meta(description=text, extra={"repo": repo}, **limits)


class Limits(Struct, frozen=True):
    pids: Annotated[int, _about("Processes and threads per container.", "trusted", ge=64)] = 4096
    memory_mb: Annotated[int, _about("Memory per container, in MiB. 0 is no limit.", "trusted", ge=0)] = 0
    cpus: Annotated[float, _about("Cores per container. 0 is no limit.", "trusted", ge=0, le=4096)] = 0.0


class Bubblewrap(Struct, frozen=True):
    toolchains: Annotated[
        tuple[str, ...],
        _about(
            'Directories that bubblewrap shows read-only, such as ["~/.nvm", "~/.rustup", "~/.cargo/bin"].', "trusted"
        ),
    ] = ()


class Network(Struct, frozen=True):
    mode: Annotated[
        Literal["public", "allowlist", "bridge", "host"],
        _about(
            "public: ports 80 and 443 of public addresses. allowlist: only `allow`. bridge, host: unfiltered.",
            "trusted",
        ),
    ] = "public"
    allow: Annotated[
        tuple[Host, ...],
        _about('More hosts, even private ones, such as ["*.corp.example", "github.com:22"].', "trusted"),
    ] = ()
    deny: Annotated[tuple[Host, ...], _about("Hosts that are never reached.", "trusted")] = ()
    forward: Annotated[
        tuple[Port | Forward, ...],
        _about(
            'Ports that appear on the sandbox\'s localhost, such as [5432, "6380:cache.corp.example:6379"].', "trusted"
        ),
    ] = ()


class Share(Struct, frozen=True):
    read_only: Annotated[tuple[str, ...], _about("Directories that tasks may read.", "trusted")] = ()
    writable: Annotated[tuple[str, ...], _about("Directories that tasks may change.", "trusted")] = ()
    ssh: Annotated[bool, _about("~/.ssh, read-only, keys included.", "trusted")] = False
    ssh_agent: Annotated[
        bool, _about("Your SSH agent: tasks can sign with your keys, and not read them.", "trusted")
    ] = False
    gh: Annotated[bool, _about("gh's config, read-only, with any token that is in it.", "trusted")] = False
    kube: Annotated[tuple[str, ...], _about("Kubernetes contexts, with their credentials.", "trusted")] = ()
    tailscale: Annotated[bool, _about("Tailscale's socket.", "trusted")] = False
    docker: Annotated[bool, _about("The engine's socket. That is root on its machine.", "trusted")] = False


class Env(Struct, frozen=True):
    forward: Annotated[
        tuple[Variable, ...], _about("Variables that enter as they are. Prefer [secrets].", "trusted")
    ] = ()
    set: Annotated[dict[str, str], _about('Variables with fixed values, such as NODE_ENV = "test".', "trusted")] = {}


class Engine(Struct, frozen=True):
    options: Annotated[
        dict[str, Any], _about("More of the engine API's HostConfig, such as ShmSize = 2147483648.", "trusted")
    ] = {}


class Images(Struct, frozen=True):
    toolsets: Annotated[
        tuple[Literal["db", "go", "java", "k8s", "rust"], ...],
        _about("More tools in our image: db, go, java, k8s, rust.", "trusted"),
    ] = ()
    packages: Annotated[
        tuple[Package, ...], _about("More of the distribution's packages, in any image.", "trusted")
    ] = ()
    dockerfile: Annotated[str, _about("The project's own, from the top of the checkout.", "trusted")] = ""
    context: Annotated[str, _about("Its build context. Empty is the Dockerfile's directory.", "trusted")] = ""
    auto_build: Annotated[bool, _about("false forbids any build or pull at launch.", "never")] = True
    build_args: Annotated[dict[str, str], _about("That Dockerfile's arguments.", "trusted")] = {}


class Notify(Struct, frozen=True):
    on: Annotated[
        tuple[Literal["waiting", "finished", "failed"], ...], _about("The events that you are told of.", "never")
    ] = ("waiting", "finished", "failed")
    bell: Annotated[bool, _about("Rings in the terminal where you last used claude-safe.", "never")] = True
    desktop: Annotated[bool, _about("With notify-send, or on a Mac with osascript.", "never")] = True
    command: Annotated[
        str, _about("A shell command. It gets $CLAUDE_SAFE_TASK, $CLAUDE_SAFE_EVENT and $CLAUDE_SAFE_MESSAGE.", "never")
    ] = ""
    ntfy: Annotated[str, _about("The URL of an ntfy topic.", "never", pattern=URL)] = ""
    webhook: Annotated[str, _about("A URL that gets each event as JSON.", "never", pattern=URL)] = ""


class Machine(Struct, frozen=True):
    url: Annotated[str, _about("Such as ssh://me@big.example, or a Host of yours.", "never", pattern=SSH_URL)] = ""
    runtime: Annotated[Literal["docker", "podman", "kubernetes"], _about("What runs its tasks.", "never")] = "docker"


class Kubernetes(Struct, frozen=True):
    context: Annotated[str, _about("Of your kubeconfig. Empty is the current one.", "never")] = ""
    namespace: Annotated[str, _about("Empty is the context's.", "never", pattern=r"\A[a-z0-9-]*\Z")] = ""
    image: Annotated[str, _about("One that the cluster can pull. Empty is `image`.", "trusted")] = ""
    storage: Annotated[str, _about("The size of each task's volume.", "trusted")] = "10Gi"
    storage_class: Annotated[str, _about("Empty is the cluster's default.", "never")] = ""
    requests: Annotated[tuple[Pair, ...], _about('Such as ["cpu=500m", "memory=1Gi"].', "trusted")] = ()
    limits: Annotated[tuple[Pair, ...], _about("In the same form. They come before [limits].", "trusted")] = ()
    node_selector: Annotated[tuple[Pair, ...], _about('Such as ["pool=agents"].', "never")] = ()
    runtime_class: Annotated[str, _about("A runtimeClassName, as for gVisor or Kata.", "never")] = ""
    patience: Annotated[int, _about("Seconds to wait for a node, as from an autoscaler.", "never", ge=0)] = 0
    allow_node: Annotated[bool, _about("Accept a cluster whose pods can reach their own node.", "never")] = False


class AgentSettings(Struct, frozen=True):
    version: Annotated[str, _about("Pins a built-in agent.", "trusted", pattern=r"\A[\w.+-]*\Z")] = ""
    install: Annotated[str, _about("A script that puts your own agent in $PREFIX/bin.", "trusted")] = ""
    command: Annotated[str, _about("The shell command that starts it.", "trusted")] = ""
    prompt: Annotated[str, _about("Follows the command the first time, with {prompt} or {file}.", "trusted")] = (
        "{prompt}"
    )
    resume: Annotated[str, _about("Follows the command after that.", "trusted")] = ""
    hosts: Annotated[tuple[Host, ...], _about("What it must reach, even in allowlist mode.", "trusted")] = ()
    secrets: Annotated[dict[str, tuple[Host, ...]], _about("Its variables, each with its hosts.", "trusted")] = {}
    expose_cloud_keys: Annotated[bool, _about("Lets AWS keys into the sandbox, for Bedrock.", "trusted")] = False
    assets: Annotated[str, _about("The URL or path of Pi's asset archive.", "trusted")] = ""
    assets_sha256: Annotated[str, _about("Its checksum.", "trusted", pattern=r"\A([0-9a-fA-F]{64})?\Z")] = ""


class Config(Struct, frozen=True):
    runtime: Annotated[
        Literal["auto", "docker", "podman", "bubblewrap", "kubernetes"],
        _about(
            "What runs new tasks: docker, podman, bubblewrap or kubernetes. auto takes the first three in turn.",
            "trusted",
        ),
    ] = "auto"
    machine: Annotated[str, _about("Where new tasks run: one of [machines], or an ssh:// URL.", "never")] = ""
    image: Annotated[
        str,
        _about("The image that containers start from. Empty builds our own.", "trusted"),
    ] = ""
    agent: Annotated[str, _about("The agent for new tasks. Empty is the one that you have set up.", "free")] = ""
    check: Annotated[
        str,
        _about("A command that must pass on a merge's result, in the sandbox. Empty is your pre-commit hook.", "free"),
    ] = ""
    setup: Annotated[
        str,
        _about(
            'Runs in a new task, before its agent. Empty goes by .cmux/setup or the lockfile; "true" does nothing.',
            "free",
        ),
    ] = ""
    devcontainer: Annotated[bool, _about("Whether the repo's devcontainer.json is read.", "free")] = True
    ports: Annotated[tuple[Port, ...], _about("Ports that each new task brings out, as `port` does.", "trusted")] = ()
    sudo: Annotated[bool, _about("Whether sudo works in containers. false drops every capability.", "trusted")] = True
    data_dir: Annotated[
        str,
        _about("Where tasks and the trash live. Empty is ~/.local/share/claude-safe.", "never"),
    ] = ""
    tmux_conf: Annotated[str, _about("A tmux.conf of your own, read after ours.", "never")] = ""
    copy: Annotated[bool, _about("Tasks work on a copy, as they always do on another machine.", "never")] = False
    tunnel: Annotated[
        bool,
        _about("Reach containers through the engine's exec, as is always done when it runs in a VM.", "trusted"),
    ] = False
    images: Images = field(default_factory=Images)
    network: Network = field(default_factory=Network)
    notify: Notify = field(default_factory=Notify)
    share: Share = field(default_factory=Share)
    env: Env = field(default_factory=Env)
    engine: Engine = field(default_factory=Engine)
    limits: Limits = field(default_factory=Limits)
    bubblewrap: Bubblewrap = field(default_factory=Bubblewrap)
    kubernetes: Kubernetes = field(default_factory=Kubernetes)
    machines: Annotated[dict[str, Machine], _about("For `new --on NAME`. See docs/remote.md.", "never")] = {}
    secrets: Annotated[
        dict[str, tuple[Host, ...]],
        _about(
            'Variables that are real only on requests to their hosts, as in GH_TOKEN = ["api.github.com"].',
            "trusted",
        ),
    ] = {}
    agents: Annotated[
        dict[str, AgentSettings], _about("Version pins, and agents of your own. See docs/agents.md.", "trusted")
    ] = {}

    checkout: str = ""  # no setting: where the repo's layer was read

    @property
    def image_identity(self) -> str:
        """What was installed or saved holds until this changes."""
        return digest(self.image, self.images.toolsets, self.images.packages, self.images.dockerfile)[:10]

    @property
    def placement(self) -> tuple[str, str]:
        """The runtime for a new task, and the endpoint if that is a machine's."""
        if self.machine in ("", "local") and self.machine not in self.machines:
            return "auto" if self.machine and self.runtime == "kubernetes" else self.runtime, ""
        if re.match(SSH_URL, self.machine):
            return "podman" if self.runtime == "podman" else "docker", self.machine
        if self.machine not in self.machines:
            remedy = suggest(self.machine, self.machines, "Give an ssh:// URL, or add it under [machines].")
            raise Error(f"There is no machine '{self.machine}'.", remedy)
        machine = self.machines[self.machine]
        if not machine.url and machine.runtime != "kubernetes":
            raise Error(f"[machines.{self.machine}] has no url.", 'Add one, as in: url = "ssh://me@big.example"')
        return machine.runtime, machine.url

    def agent_settings(self, name: str) -> AgentSettings:
        return self.agents.get(name, AgentSettings())

    @property
    def data_path(self) -> Path:
        return (dirs.expand(self.data_dir) if self.data_dir else dirs.data_home() / "claude-safe").resolve()


class Setting(NamedTuple):
    key: str
    type: Any
    default: Any
    description: str
    repo: Reach

    @property
    def variable(self) -> str:
        return "CLAUDE_SAFE_" + self.key.upper().replace(".", "_")


def _walk(table: Struct, prefix: str) -> Iterator[Setting]:
    for entry in msgspec.structs.fields(table):
        default = getattr(table, entry.name)
        if isinstance(default, Struct):
            yield from _walk(default, f"{prefix}{entry.name}.")
        elif get_args(entry.type):
            meta = get_args(entry.type)[1]
            yield Setting(prefix + entry.name, entry.type, default, meta.description, meta.extra["repo"])


@cache
def settings() -> dict[str, Setting]:
    return {setting.key: setting for setting in _walk(Config(), "")}


def within(setting: Setting, name: str) -> dict[str, Setting]:
    """The settings one level inside a table whose keys the user chooses, if it is one, and has such a name."""
    kind, key = get_args(setting.type)[0], f"{setting.key}.{name}"
    if (
        get_origin(kind) is not dict
        or not NAME.fullmatch(name)
        or ("-" in name and setting.key not in ("agents", "machines"))
    ):
        return {}
    inner = get_args(kind)[1]
    if isinstance(inner, type) and issubclass(inner, Struct):
        return {found.key: found for found in _walk(inner(), f"{key}.")}
    default = () if get_origin(inner) is tuple else ""
    return {key: setting._replace(key=key, type=Annotated[inner, Meta()], default=default)}


def near(key: str) -> dict[str, Setting]:
    """All settings, with those that this key would name inside such tables."""
    known, parts = dict(settings()), key.split(".")
    for depth in range(1, len(parts)):
        if table := known.get(".".join(parts[:depth])):
            known |= within(table, parts[depth])
    return known
