"""Brings a remote engine's socket to this machine, with the user's own ssh and its configuration.

One connection serves every command and the service. It ends a minute after its last use, or when the link is lost.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from claude_safe import packages
from claude_safe.errors import Error
from claude_safe.guest import sockets
from claude_safe.system import digest, locked, socket_directory

MASTER = ["ControlMaster=yes", "ControlPersist=60", "ConnectTimeout=10", "ServerAliveInterval=3"]
MASTER += ["ServerAliveCountMax=4", "StreamLocalBindUnlink=yes", "RequestTTY=no", "RemoteCommand=none"]
FIND_SOCKET = {
    "docker": "docker context inspect --format '{{.Endpoints.docker.Host}}'",
    "podman": "podman info --format '{{.Host.RemoteSocket.Path}}'",
}
CALM = 5  # seconds between one process's attempts, or twenty tunnels would look like an attack

_failures: dict[str, tuple[float, Error]] = {}


def forward(engine: str, url: str) -> Path:
    """A path in the URL is that of the socket. Without one, the engine's client there is asked."""
    socket = socket_directory() / digest(engine, url)[:16]
    with locked(socket.with_suffix(".lock")):
        if not sockets.answers(str(socket)):
            when, error = _failures.get(url, (0, None))
            if error and time.monotonic() - when < CALM:
                raise Error(error.cause, error.remedy, error.details)
            try:
                _connect(engine, url, socket)
            except Error as error:
                _failures[url] = time.monotonic(), error
                raise
    return socket


def _connect(engine: str, url: str, socket: Path) -> None:
    if not shutil.which("ssh"):
        raise Error("A remote engine needs ssh.", packages.remedy(["openssh-client"]))
    parts, control = urlsplit(url), socket.with_suffix(".ssh")
    destination, path = f"ssh://{parts.netloc}", parts.path.rstrip("/")

    def ssh(options: list[str], *command: str) -> str:
        # Files, because the connection that stays behind may keep a pipe open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
            argv = ["ssh", "-S", str(control), *options, "--", destination, *command]
            code = subprocess.call(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            out.seek(0), err.seek(0)
            if code:
                cause = f"{parts.hostname} cannot be reached." if code == 255 else f"{parts.hostname} has no {engine}."
                raise Error(cause, f"Check that `ssh {destination} {engine} info` works.", err.read().splitlines()[-3:])
            return out.read().strip().rpartition("\n")[2]

    control.unlink(missing_ok=True)
    found = ssh([f"-o{option}" for option in MASTER], "true" if path else FIND_SOCKET[engine])
    ssh(["-O", "forward", "-L", f"{socket}:{path or found.removeprefix('unix://')}"])
