"""What the host sends into a sandbox, through a directory that is read-only there."""

import json
import os
import shutil
from pathlib import Path

import msgspec

from claude_safe import agents
from claude_safe.agents.base import Login, Run
from claude_safe.config import dirs
from claude_safe.config.layers import read_text
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox.spec import Spec
from claude_safe.system import PACKAGE, asset
from claude_safe.tasks.record import Task
from claude_safe.tasks.spec import environment

HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"
# Login shells reset PATH.
PROFILE = 'export PATH="$CLAUDE_SAFE_PATH"\n[ -n "$BASH_VERSION" ] && . ~/.bashrc\n'
BASHRC = r"""PS1='\[\e[32m\]$CLAUDE_SAFE_TASK\[\e[m\] \W $ '""" + "\n"


def _run(task: Task) -> Run:
    return Run(task.path, task.agent_args, (task.live_dir / "in/prompt").exists(), task.unattended)


def _write(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(os.fsencode(text))


def furnish(task: Task, prompt: bytes) -> None:
    """A new task's prompt and home. After its first start, the host never opens that home again."""
    (task.live_dir / "in").mkdir()
    if prompt.strip():
        (task.live_dir / "in/prompt").write_bytes(prompt)
    files = {".profile": PROFILE, ".bashrc": BASHRC, ".gitconfig": "[safe]\n\tdirectory = *\n"}
    _write(task.live_dir / "home", files | agents.find(task.agent).home_files(_run(task)))


def fill(task: Task, config: Config, spec: Spec, login: Login | None) -> None:
    """Before each start. The task gets its own copy of the guest, so an upgrade does not disturb it."""
    inbox, user = task.live_dir / "in", spec.user
    shutil.copytree(PACKAGE / "guest", inbox / "guest", dirs_exist_ok=True)
    brief = {
        "user": msgspec.structs.asdict(user),
        "directory": task.path,
        "env": environment(task, user) | dict(login.env if login else {}),
        "path": [
            f"{layout.INBOX}/guest/bin",
            f"{layout.AGENTS}/{task.agent}/bin",
            f"{user.home}/.local/bin",
            *spec.path,
        ],
        "mounts": {mount.target: mount.writable for mount in spec.mounts},
        "present": [os.path.join(task.path, name) for name in os.listdir(task.path) if name != ".git"][:1],
        "git_dirs": [view.private_inside for view in task.views],
    }
    files = {
        "brief.json": json.dumps(brief),
        "tmux.conf": asset("tmux.conf").read_text() + _own_tmux_conf(config),
        "hosts": HOSTS,
        "empty": "",
        "passwd": f"{user.name}:x:{user.uid}:{user.gid}::{user.home}:/bin/sh\n",
        "group": f"{user.name}:x:{user.gid}:\n",
        **{f"git-{view.number}": f"gitdir: {view.private_inside}\n" for view in task.views},
    }
    _write(inbox, files)


def write_agent(task: Task) -> None:
    """Before each launch of the agent, whose arguments may have changed."""
    agent, inbox = agents.find(task.agent), task.live_dir / "in"
    # Ctrl-C is the agent's to handle, and must not end the shell that waits for it.
    script = f"trap : INT QUIT\n{agent.script(_run(task))}\n"
    _write(inbox, {"agent.sh": script, **agent.inbox_files(_run(task))})


def _own_tmux_conf(config: Config) -> str:
    if not config.tmux_conf:
        return ""
    path = dirs.expand(config.tmux_conf)
    if not path.exists():
        raise Error(f"tmux_conf names {path}, which does not exist.", "Correct it with `claude-safe config edit`.")
    return read_text(path)
