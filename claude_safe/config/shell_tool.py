"""Reads the config of fastbytes/claude-safe, a shell script of the same name. It is parsed, and never run."""

import re
import shlex
from pathlib import Path

from claude_safe.config import dirs, layers
from claude_safe.config.layers import Values
from claude_safe.errors import Error

LINE = re.compile(r"""\s*(?:export\s+)?CLAUDE_SAFE_(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s#]*))""", re.IGNORECASE)
KEYS = {
    "TEMPLATE": "image",
    "NETWORK": "network.mode",
    "KUBE_PROFILES": "share.kube",
    "MOUNT_GH": "share.gh",
    "MOUNT_TAILSCALE": "share.tailscale",
    "DOCKER_SOCKET": "share.docker",
    "HOST_ENV": "env.forward",
    "TMUX_CONF": "tmux_conf",
    "RO_DIRS": "share.read_only",
    "RW_DIRS": "share.writable",
    "MEMORY": "limits.memory_mb",
    "NOTIFY_CMD": "notify.command",
    "CPUS": "limits.cpus",
}
MEGABYTES = {"k": 1 / 1024, "m": 1, "g": 1024}


def files(checkout: Path) -> list[Path]:
    candidates = [dirs.user_file().with_name("config"), dirs.user_file().with_name("config.sh")]
    return [path for path in [*candidates, checkout / ".claude-safe/config"] if path.is_file()]


def opens_boundary(key: str) -> bool:
    return not key.startswith("limits.")


def read(path: Path) -> tuple[Values, list[str]]:
    """Our settings, and the names of theirs that have no counterpart or cannot be understood."""
    matches = filter(None, map(LINE.match, layers.read_text(path).splitlines()))
    theirs = {m[1].upper(): re.sub(r"\$\{?HOME\}?", "~", m[2] or m[3] or m[4] or "") for m in matches}
    keys = {**KEYS, "MOUNT_SSH": "share.ssh" if theirs.pop("SSH_MODE", "") == "keys" else "share.ssh_agent"}
    if theirs.get("KUBE_PROFILES") and theirs.pop("MOUNT_KUBE", "true").lower() == "false":
        del theirs["KUBE_PROFILES"]
    if path.parent != dirs.user_file().parent:  # a repo's file must not name a command for the host
        del keys["NOTIFY_CMD"]
    values, skipped = {}, []
    for name, text in theirs.items():
        if text and text.lower() != "false":
            try:
                values[keys[name]] = _convert(keys[name], text)
            except (KeyError, ValueError, Error):
                skipped.append(name)
    return values, skipped


def _convert(key: str, text: str) -> object:
    if re.search(r"[$`]", text):  # it would need a shell
        raise ValueError(text)
    setting = layers.find(key)
    if key == "notify.command":  # there, its words get the message as one more
        text = shlex.join(text.split()) + ' "$CLAUDE_SAFE_MESSAGE"'
    if key == "limits.memory_mb":
        size = text.lower().removesuffix("b")
        text = str(round(float(size[:-1]) * MEGABYTES[size[-1]]))
    return layers.from_text(setting, ",".join(text.split()) if isinstance(setting.default, tuple) else text, key)
