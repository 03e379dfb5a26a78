"""A real OpenSSH server, at which whoever started it logs in as themselves."""

import os
import pwd
import shlex
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from support.terminal import eventually

PROGRAM = "/usr/sbin/sshd"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Sshd(ExitStack):
    """`prefix` is a command that runs the server elsewhere, where `directory` must have the same path."""

    def __init__(self, directory, env=None, prefix=(), address="127.0.0.1", port=None):
        super().__init__()
        self.directory, self.prefix = Path(directory), list(prefix)
        self.address, self.port = address, port or free_port()
        self.user = pwd.getpwuid(os.getuid()).pw_name
        self.env = {"HOME": self.directory / "home", "PATH": PATH, **(env or {})}
        self.log = self.directory / "sshd.log"

    @staticmethod
    def is_available():
        return os.path.exists(PROGRAM)

    def __enter__(self):
        self._configure()
        if os.getuid() == 0:  # root's sshd needs this empty directory, which only Debian's service makes
            subprocess.run([*self.prefix, "mkdir", "-p", "/run/sshd"], check=True)
        with open(self.log, "w") as log:
            argv = [*self.prefix, PROGRAM, "-De", "-f", self.directory / "sshd_config"]
            server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        with ExitStack() as undo:
            undo.callback(self._stop, server)
            eventually(lambda: server.poll() is not None or "Server listening" in self.log.read_text())
            assert server.poll() is None, self.log.read_text()
            self.push(undo.pop_all())
        return self

    def client_config(self, alias):
        return f"""\
Host {alias}
    HostName {self.address}
    Port {self.port}
    User {self.user}
    IdentityFile "{self.directory}/client_key"
    IdentitiesOnly yes
    UserKnownHostsFile "{self.directory}/known_hosts"
"""

    def wrapper(self, directory, alias):
        """OpenSSH finds ~/.ssh/config by the passwd entry, so a test's own HOME cannot point it at ours."""
        config, script = Path(directory, "ssh_config"), Path(directory, "ssh")
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(self.client_config(alias))
        script.write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {shlex.quote(str(config))} "$@"\n')
        script.chmod(0o755)
        return script

    def _configure(self):
        (self.directory / "home").mkdir(parents=True, exist_ok=True)
        for key in (self.directory / "host_key", self.directory / "client_key"):
            if not key.exists():
                subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        host = self.address if self.port == 22 else f"[{self.address}]:{self.port}"
        (self.directory / "known_hosts").write_text(f"{host} {(self.directory / 'host_key.pub').read_text()}")
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        (self.directory / "sshd_config").write_text(f"""\
ListenAddress {self.address}:{self.port}
HostKey "{self.directory}/host_key"
AuthorizedKeysFile "{self.directory}/client_key.pub"
AuthenticationMethods publickey
StrictModes no
PidFile none
PermitUserRC no
PrintLastLog no
PrintMotd no
AllowStreamLocalForwarding yes
Subsystem sftp internal-sftp
SetEnv {variables}
""")

    @staticmethod
    def _stop(server):
        if server.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)  # the prefix may have forked
        server.wait()
