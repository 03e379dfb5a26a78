"""The guest's main program: check the boundary, then serve the door, the relay and the status."""

from __future__ import annotations

import json
import os
import sys

from . import boundary, door, flood, layout, monitor, processes, relay, sockets, status, usage, user

EXTRA = f"{layout.INBOX}/certificates.pem"
BUNDLE = f"{layout.LIVE}/certificates.pem"
SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE"),
)


def main() -> None:
    with open(f"{layout.INBOX}/brief.json", encoding="utf-8") as file:
        brief = json.load(file)
    first_start = not os.path.lexists(layout.PYTHON)
    # Once the agent has run, it may have deleted any file.
    boundary.refusal = boundary.fault(brief["mounts"], brief["present"] if first_start else [], brief["offline"])
    user.become(**brief["user"])
    if first_start:
        for directory in (layout.LIVE, layout.DOOR):
            os.makedirs(directory, exist_ok=True)
        os.symlink(sys.executable, layout.PYTHON)
    if not boundary.refusal:
        os.chdir(brief["directory"])
        _set_environment(brief["env"], brief["path"])
        _trust()
        if first_start:
            _clear_git_locks(brief["git_dirs"])
        relay.listen(brief["relay"], brief["forwards"], brief["is_remote"])
        status.markers.update(brief["markers"])
        usage.ledger.update(brief["ledger"])
        sockets.spawn(monitor.watch, brief["git_dirs"], brief["is_remote"] and brief["has_model"])
        sockets.spawn(flood.watch)
    sockets.spawn(_guard, brief["covers"])
    sockets.serve(sockets.listen(f"{layout.DOOR}/door"), door.answer)


def _guard(covers: list[str]) -> None:
    """Without a cover, the agent could write the user's own `.git`."""
    boundary.refusal = boundary.await_loss(covers)
    processes.end_all()


def _set_environment(variables: dict[str, str], path: list[str]) -> None:
    os.environ.update(variables, PWD=os.getcwd())
    os.environ["PATH"] = ":".join([*path, os.environ.get("PATH", os.defpath)])
    os.environ.update(SHELL=user.shell(), CLAUDE_SAFE_PATH=os.environ["PATH"])


def _trust() -> None:
    """The system's authorities and then ours. Node takes just the extra ones, which it parses at every start."""
    with open(BUNDLE, "wb") as bundle:
        for path in [*[path for path in SYSTEM_BUNDLES if os.path.exists(path)][:1], EXTRA]:
            with open(path, "rb") as source:
                bundle.write(source.read() + b"\n")
    os.environ.update(dict.fromkeys(BUNDLE_VARIABLES, BUNDLE), NODE_EXTRA_CA_CERTS=EXTRA)


def _clear_git_locks(git_dirs: list[str]) -> None:
    """No git is running yet, so a lock is what a crash or a reboot left."""
    for git_dir in git_dirs:
        paths = [os.path.join(git_dir, name) for name in os.listdir(git_dir)]
        paths += [os.path.join(top, name) for top, _, names in os.walk(f"{git_dir}/refs") for name in names]
        for path in paths:
            if path.endswith(".lock") and os.path.isfile(path):
                os.unlink(path)
