"""Starts the host service and hands it keys. It is another process, and never imported from here."""

import json
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.git.run import KEPT
from claude_safe.guest import sockets
from claude_safe.system import PACKAGE, detach, locked, write_atomically

# It outlives this shell, so it takes only what git, TLS and the engines need.
# Those of the session change with each login, and ssh and a cluster's sign-in program need today's.
SESSION = (
    "PATH",
    "SSH_AUTH_SOCK",
    "XDG_RUNTIME_DIR",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_CONFIG_FILE",
    "AZURE_CONFIG_DIR",
)
INHERITED = ("HOME", "LANG", "TMPDIR", "PYTHONPATH", *SESSION)
INHERITED_PREFIXES = (
    "XDG_",
    "SSL_CERT_",
    "DOCKER_",
    "CONTAINER",
    "DBUS_",
    "CLOUDSDK_",
    "GOOGLE_APPLICATION_",
    "CODEX_REFRESH_",
    "LC_",
    *KEPT,
)


def socket_path(data: Path) -> str:
    return str(data / "run/service")


def wake(data: Path, keys: Mapping[str, str] | None = None) -> list[str]:
    """Have the service look at the records again, and give it keys by their fingerprints. Returns `known_keys`."""
    message = {"keys": keys or {}, "python": sys.executable, "build": (PACKAGE / "__init__.py").stat().st_mtime_ns}
    with locked(data / "locks/service"):
        _note_session(data)
        if (held := _ask(data, message)) is None:
            _start(data)
            held = _ask(data, message)
    if held is None:
        raise Error("The host service did not start.", f"See {data / 'service.log'}.")
    return held


def _note_session(data: Path) -> None:
    file, content = data / "run/session", json.dumps({k: os.environ[k] for k in SESSION if os.environ.get(k)}).encode()
    if not file.exists() or file.read_bytes() != content:
        with suppress(OSError):  # a full disk must not keep a key from the service
            write_atomically(file, content)


def session(data: Path) -> dict[str, str]:
    file = data / "run/session"
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def known_keys(data: Path) -> list[str] | None:
    """The fingerprints of the keys that the service holds, if it is running."""
    return _ask(data, {})


def _ask(data: Path, message: object) -> list[str] | None:
    try:
        with sockets.connect(socket_path(data), timeout=10) as connection:
            connection.sendall(json.dumps(message).encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as answer:
                return list(json.load(answer))
    except (OSError, ValueError):
        return None


def _start(data: Path) -> None:
    env = {
        k: v
        for k, v in os.environ.items()
        if k in INHERITED or k.startswith(INHERITED_PREFIXES) or k.lower().endswith("_proxy")
    }
    env["GIT_TERMINAL_PROMPT"] = "0"
    with sockets.listen(socket_path(data)) as listener, (data / "service.log").open("w") as log:
        detach([sys.executable, "-P", "-m", "claude_safe.service.keeper", str(data)], log, env, listener.fileno())
