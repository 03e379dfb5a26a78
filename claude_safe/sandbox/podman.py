"""Finds Podman's API, and starts it if need be."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from claude_safe import packages
from claude_safe.errors import Error
from claude_safe.guest import sockets
from claude_safe.system import detach, locked, socket_directory

IDLE_SECONDS = 60  # containers outlive it
# The API outlives this shell, and has no use for its keys.
INHERITED = ("HOME", "PATH", "USER", "TMPDIR", "XDG_", "CONTAINERS_", "DBUS_", "SSL_CERT_", "REGISTRY_AUTH_FILE")


def endpoint() -> str:
    if host := os.environ.get("CONTAINER_HOST"):
        return host
    if not shutil.which("podman"):
        raise Error("Podman is not installed.", packages.remedy(["podman"]))
    return f"unix://{_local() if sys.platform == 'linux' else _in_machine()}"


def _in_machine() -> str:
    argv = ["podman", "machine", "inspect", "--format", "{{.ConnectionInfo.PodmanSocket.Path}}"]
    if path := subprocess.run(argv, capture_output=True, text=True).stdout.strip():
        return path
    raise Error("Podman has no machine.", "Run: podman machine init --now")


def _local() -> Path:
    base = os.environ.get("XDG_RUNTIME_DIR") or ("" if os.getuid() else "/run")
    if base and sockets.answers(f"{base}/podman/podman.sock"):  # systemd's
        return Path(base, "podman/podman.sock")
    directory = socket_directory()
    with locked(directory / "podman.lock"):
        if not sockets.answers(str(directory / "podman.sock")):
            _serve(directory / "podman.sock", directory / "podman.log")
    return directory / "podman.sock"


def _serve(socket: Path, log: Path) -> None:
    socket.unlink(missing_ok=True)
    env = {k: v for k, v in os.environ.items() if k.startswith(INHERITED) or k.lower().endswith("_proxy")}
    argv = ["podman", "system", "service", f"--time={IDLE_SECONDS}", f"unix://{socket}"]
    with log.open("w") as output:
        service = detach(argv, stdout=output, env=env)
    deadline = time.monotonic() + 30
    while not sockets.answers(str(socket)):
        if service.poll() is not None or time.monotonic() > deadline:
            raise Error("Podman's API did not start.", "Check `podman info`.", log.read_text().splitlines()[-3:])
        time.sleep(0.01)
