"""What the host sends into a sandbox, through a directory that is read-only there."""

import json
import os
import shutil

import msgspec

from claude_safe import agents
from claude_safe.config import dirs
from claude_safe.config.layers import read_text
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox.spec import Spec
from claude_safe.system import PACKAGE, asset, company_certificates, write_files
from claude_safe.tasks import authority, proxying, toolchain
from claude_safe.tasks.record import Task
from claude_safe.tasks.spec import environment, tables

HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"
# Login shells reset PATH.
PROFILE = 'export PATH="$CLAUDE_SAFE_PATH"\n[ -n "$BASH_VERSION" ] && . ~/.bashrc\n'
BASHRC = r"""PS1='\[\e[32m\]$CLAUDE_SAFE_TASK\[\e[m\] \W $ '""" + "\n"


def furnish(task: Task, prompt: bytes) -> None:
    """A new task's prompt and home. After its first start, the host never opens that home again."""
    (task.live_dir / "in/agents" / task.agent / "files").mkdir(parents=True)
    if prompt.strip():
        (task.live_dir / "in/prompt").write_bytes(prompt)
    files = {".profile": PROFILE, ".bashrc": BASHRC, **proxying.home_files(task), **toolchain.HOME_FILES}
    write_files(task.live_dir / "home", files)


def fill(task: Task, config: Config, spec: Spec) -> None:
    """Before each start. The task gets its own copy of the guest, so an upgrade does not disturb it."""
    inbox, user, agent = task.live_dir / "in", spec.user, agents.find(task.agent, config)
    shutil.copytree(PACKAGE / "guest", inbox / "guest", dirs_exist_ok=True)
    brief = {
        "user": msgspec.structs.asdict(user),
        "directory": task.path,
        "env": environment(task, config, user),
        "offline": spec.is_offline,
        "is_remote": spec.is_remote,
        "forwards": list(task.forwards),
        "path": [
            f"{layout.INBOX}/guest/bin",
            *(f"{layout.INBOX}/programs/{name}" for name in agents.names(config) if name != "shell"),
            f"{user.home}/.local/bin",
            *spec.path,
        ],
        "markers": agent.markers,
        "has_model": task.agent != "shell",
        "ledger": agent.ledger._asdict(),
        "relay": task.relay,
        "mounts": {mount.target: mount.writable for mount in spec.mounts},
        "covers": [str(view.top / ".git") for view in task.views if not task.is_copied],
        "present": [os.path.join(task.path, name) for name in os.listdir(task.path) if name != ".git"][:1]
        * (not task.is_copied),
        "git_dirs": [view.private_inside for view in task.views],
    }
    files = {
        "brief.json": json.dumps(brief),
        "tmux.conf": asset("tmux.conf").read_text() + _own_tmux_conf(config),
        "hosts": HOSTS,
        "certificates.pem": "\n".join([*company_certificates(), authority.certificate(config.data_path)]),
        "setup": config.setup,
        "gitconfig": proxying.git_config(task, config),
        "empty": "",
        **tables(user),
        **{f"git-{view.number}": f"gitdir: {view.private_inside}\n" for view in task.views},
    }
    write_files(inbox, files)


def _own_tmux_conf(config: Config) -> str:
    if not config.tmux_conf:
        return ""
    path = dirs.expand(config.tmux_conf)
    if not path.exists():
        raise Error(f"tmux_conf names {path}, which does not exist.", "Correct it with `claude-safe config edit`.")
    return read_text(path)
