"""A user's machine in miniature: a scratch home, a repo, and the installed CLI."""

import json
import os
import platform
import signal
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import trustme

from claude_safe.agents import find
from claude_safe.agents.claude import Claude
from claude_safe.config.schema import Config
from claude_safe.system import identity, locked
from support.terminal import Terminal, eventually

KEY = "sk-ant-dummy-the-real-key-0123456789"
# The key comes on stdin, so that the search does not find its own command line.
FIND_KEY = "grep -rlsFf - /proc/[0-9]*/environ /proc/[0-9]*/cmdline "
FIND_KEY += "/claude-safe/in /claude-safe/setups /dev/shm /etc /tmp ~ || true"


class World:
    def __init__(self, root, runtime, settings):
        self.runtime = runtime
        self.root = root
        self.home = root / "home"
        self.data = self.home / ".local/share/claude-safe"
        self.config = self.home / ".config/claude-safe/config.toml"
        self.terminals = []
        self.far = None  # the machine or cluster that its tasks run on
        self.env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
            "CLAUDE_SAFE_AGENT": "shell",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",  # as on a server
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": f"{os.environ['LAB']}/wheels",
            "npm_config_offline": "true",
            "npm_config_cache": f"{os.environ['LAB']}/npm",
            "npm_config_registry": os.environ["LAB_NPM"],  # its cache goes by that
            **settings,
        }
        self.home.mkdir()
        identity = "[user]\nname = Test User\nemail = user@example.com\n"
        (self.home / ".gitconfig").write_text(
            f'{identity}[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
        )
        self.repo = self.make_repo("app")

    def make_repo(self, name, options=""):
        path = self.home / name
        path.mkdir(parents=True)
        self.sh(f"git init -q {options}; echo one >a.txt; echo .env >.gitignore; git add .; git commit -qm first", path)
        return path

    def configure(self, text):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(text)

    def certificate(self):
        """A server's TLS context for the lab's names, signed by a company authority that the user trusts."""
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*Path("/etc/hosts").read_text().split()).configure_cert(context)
        with open(self.root / "company.pem", "ab") as file:
            file.write(authority.cert_pem.bytes())
        self.env["SSL_CERT_FILE"] = file.name
        return context

    def add_remote(self):
        """A bare `origin`, and a colleague's clone of it."""
        self.sh("git clone -q --bare . ~/origin.git; git remote add origin ~/origin.git; git fetch -q origin")
        self.sh("git clone -q origin.git colleague", self.home)
        return self.home / "colleague"

    def stand_in_for_claude(self):
        """For tests of the login alone, which need not wait for the real program."""
        program = self.data / f"agents/claude-{Claude.version}-{platform.machine()}/bin/claude"
        program.parent.mkdir(parents=True)
        program.write_text("#!/bin/sh\nexec sleep 1000\n")
        program.chmod(0o755)

    def have(self, *agents):
        """Real agents, installed by the product once for all tests."""
        shared = Path.home() / "installed"
        (self.data / "agents").mkdir(parents=True, exist_ok=True)
        with locked(Path.home() / "installed.lock"):
            for agent in agents:
                if not list(shared.glob(f"agents/{agent}-{find(agent, Config()).version}-*")):
                    env = {
                        "CLAUDE_SAFE_DATA_DIR": str(shared),
                        "CLAUDE_SAFE_AGENT": agent,
                        "XDG_CONFIG_HOME": f"{self.root}/c",
                    }
                    self.cli("install", "--yes", env=env)
                self.sh(f"cp -al {shared}/agents/{agent}-* {self.data}/agents")

    def environment(self, changes=None):
        return {name: value for name, value in {**self.env, **(changes or {})}.items() if value is not None}

    def run(self, argv, cwd=None, env=None, stdin="", code=0):
        options = {"capture_output": True, "text": True, "errors": "replace", "input": stdin}
        done = subprocess.run(list(map(str, argv)), cwd=cwd or self.repo, env=self.environment(env), **options)
        assert code is None or done.returncode == code, f"{argv} gave {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def sh(self, script, cwd=None):
        """The user's own shell, on the host."""
        return self.run(["sh", "-ec", script], cwd).stdout.strip()

    def cli(self, *args, **options):
        return self.run(["claude-safe", *args], **options)

    def refused(self, *args, **options):
        message = self.cli(*args, code=1, **options).stderr
        assert "error: " in message and "bug in claude-safe" not in message, message
        return message

    def background(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        options = {"cwd": self.repo, "env": self.env, "start_new_session": True, **pipes, **options}
        return subprocess.Popen(["claude-safe", *args], **options)

    def terminal(self, *args, cwd=None, env=None, program="claude-safe", **size):
        self.terminals.append(Terminal([program, *args], self.environment(env), cwd or self.repo, **size))
        return self.terminals[-1]

    def new(self, name="task", *args, **options):
        self.cli("new", name, "-d", *args, **options)
        return self.path(name, cwd=options.get("cwd"))

    def path(self, name, cwd=None):
        return Path(self.cli("path", name, cwd=cwd).stdout.strip())

    def inside(self, script, name="task", **options):
        """The agent's shell, in the sandbox."""
        return self.cli("exec", name, "--", "sh", "-ec", script, **options).stdout.strip()

    def commit_inside(self, file="b.txt", text="two", name="task", **options):
        script = f"mkdir -p $(dirname {file}); echo {text} >{file}; git add -f {file}; git commit -qm 'Add {file}'"
        return self.inside(f"{script}; git rev-parse HEAD", name, **options)

    def tasks(self, *args, **options):
        return {task["name"]: task for task in json.loads(self.cli("ls", "--json", *args, **options).stdout)}

    def await_state(self, state, name="task", seconds=20):
        def screens():
            return [terminal.text for terminal in self.terminals[-1:]]

        def shown():
            return "\n".join([self.tasks()[name]["state"], *screens()])

        eventually(lambda: screens() is not None and self.tasks()[name]["state"] == state, seconds, shown)

    def docker(self, *args):
        if self.far:
            return (self.far.podman if "podman" in self.runtime else self.far.docker)(*args).strip()
        return self.run(["podman" if self.runtime == "podman" else "docker", *args], cwd=self.root).stdout.strip()

    def containers(self):
        if self.runtime == "bubblewrap":
            return [path.stem for path in self.data.glob("run/bubblewrap/*.log")]
        owner = identity(self.data) if self.far else self.data
        if self.runtime == "kubernetes":
            pods = json.loads(self.far.kubectl("get", "pods", "-ojson", f"-lclaude-safe/owner={owner}"))["items"]
            return [f"pod/{pod['metadata']['name']}" for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return self.docker("ps", "-aq", "--filter", f"label=claude-safe.data={owner}").split()

    def remote_leftovers(self):
        """Containers and pods, and the volumes of single tasks."""
        owner = identity(self.data)
        if self.runtime == "kubernetes":
            return self.far.kubectl("get", "pods,pvc", "-oname", f"-lclaude-safe/owner={owner}").split()
        volumes = self.docker("volume", "ls", "-q", "--filter", f"label=claude-safe.data={owner}").split()
        return self.containers() + [name for name in volumes if owner not in name]

    def kill_sandboxes(self):
        """From outside, as a crash or a reboot would."""
        if self.runtime == "kubernetes":
            self.far.kubectl("delete", *self.containers())
            return
        if self.runtime != "bubblewrap":
            self.docker("kill", *self.containers())
            return
        for name in self.containers():
            pid = int((self.data / "run/bubblewrap" / name).read_text().split()[0])
            os.kill(pid, signal.SIGKILL)
            eventually(lambda pid=pid: not os.path.exists(f"/proc/{pid}"))

    def service_pids(self, part="(keeper|worker)"):
        found = self.run(["pgrep", "-f", f"claude_safe.service.{part} {self.data}$"], cwd=self.root, code=None)
        return [int(pid) for pid in found.stdout.split()]

    def kill_service(self, part="(keeper|worker)"):
        for pid in self.service_pids(part):
            with suppress(ProcessLookupError):  # it ends by itself, with the last sandbox
                os.kill(pid, signal.SIGKILL)

    def traces(self, repo=None):
        """All that a task leaves, to compare before and after."""
        git = "git for-each-ref | grep -v /draft$; git worktree list --porcelain"  # a draft comes when a turn ends
        git += "; cat $(git rev-parse --git-common-dir)/config"
        kept = [path.name for shelf in ("tasks", "trash", "run") for path in self.data.glob(f"{shelf}/*-*")]
        return self.sh(git, repo), kept, self.containers()

    def close(self):
        for terminal in self.terminals:
            terminal.drop()
        self.cli("stop", "--all", cwd=self.root, code=None)
        self.kill_service()
        if self.runtime == "kubernetes":
            self.far.kubectl("delete", "pods,pvc", "--wait=false", f"-lclaude-safe/owner={identity(self.data)}")
        elif self.runtime != "bubblewrap" and (containers := self.containers()):
            self.docker("rm", "-f", *containers)
        log = self.data / "service.log"
        assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()
