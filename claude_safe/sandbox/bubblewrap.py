"""Sandboxes without an engine or an image: the host's system directories, read-only."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec.structs import replace

from claude_safe import packages
from claude_safe.config import dirs
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest import processes
from claude_safe.guest.wire import Frames
from claude_safe.sandbox import probe, seccomp
from claude_safe.sandbox.runtime import Runtime, refuse_settings
from claude_safe.sandbox.spec import Base, Mount, Spec
from claude_safe.system import Say, detach, digest, uninterrupted, write_atomically

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/run/current-system/sw")
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin", f"{SYSTEM[-1]}/bin")
# Not all of /etc, which holds host keys, and passwords for proxies and registries.
ETC = (
    *("alternatives", "ld.so.*", "os-release", "debian_version", "localtime", "terminfo", "inputrc", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies", "pki/ca-trust"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "protocols", "services", "mime.types"),
    *("python3*", "perl", "php", "java*", "maven/m2.conf", "maven/logging"),
)
MORE_ETC = ("/usr/etc", "/usr/local/etc")  # npm keeps its tokens there
ISOLATION = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--hostname", "sandbox"]
APPARMOR = """\
echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' \
| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
RESTRICTIONS = {
    "kernel/apparmor_restrict_unprivileged_userns": ("1", APPARMOR),  # Ubuntu 24.04
    "kernel/unprivileged_userns_clone": ("0", "sudo sysctl kernel.unprivileged_userns_clone=1"),
    "user/max_user_namespaces": ("0", "sudo sysctl user.max_user_namespaces=15000"),
}


class Bubblewrap(Runtime):
    name = "bubblewrap"
    endpoint = ""

    def __init__(self, data: Path) -> None:
        self.data = data
        self.directory = data / "run/bubblewrap"

    def preview(self, config: Config) -> Base:
        refuse_settings(config, "bubblewrap", allowed=("host",))
        toolchains = [self._toolchain(entry) for entry in config.bubblewrap.toolchains]
        if not _find("python3"):
            toolchains.append(Path(sys.base_prefix))
        on_path = [Path(entry) for entry in os.get_exec_path() if any(map(Path(entry).is_relative_to, toolchains))]
        path = [*on_path, *(top / "bin" for top in toolchains if (top / "bin").is_dir())]
        mounts = tuple(Mount(str(top), str(top)) for top in toolchains)
        return Base("", platform.machine(), can_sudo=False, can_limit=(), mounts=mounts, path=tuple(map(str, path)))

    def _toolchain(self, entry: str) -> Path:
        path = Path(os.path.normpath(dirs.expand(entry)))
        if not path.is_dir():
            raise Error(f"The toolchain {path} is not a directory.", "Correct bubblewrap.toolchains.")
        if any(private.is_relative_to(path.resolve()) for private in (Path.home().resolve(), self.data)):
            raise Error(f"The toolchain {path} holds your home or your other tasks.", "List only the tool's directory.")
        return path

    def prepare(self, config: Config, programs: list[str], say: Say) -> Base:
        base = self.preview(config)
        found = {"bubblewrap": shutil.which("bwrap"), **{name: _find(name, base.path) for name in ("git", "tmux")}}
        if missing := [name for name, path in found.items() if not path]:
            raise Error(f"With no container engine, tasks need {' and '.join(missing)}.", packages.remedy(missing))
        if base.machine not in seccomp.MACHINES:
            raise Error(f"bubblewrap is not supported on {base.machine}.", "Use Docker or Podman.")
        checked = self.data / "images" / digest(base, [os.stat(path).st_mtime_ns for path in found.values() if path])
        if not checked.exists():
            self._probe(base)
            checked.parent.mkdir(exist_ok=True)
            checked.touch()
        return replace(base, programs=tuple(program for program in programs if _find(program, base.path)))

    def _probe(self, base: Base) -> None:
        argv = [*self._command(base.mounts), "/bin/sh", "-c", probe.SCRIPT]
        done = subprocess.run(argv, capture_output=True, text=True, env=_environment(base.path))
        if done.returncode:
            raise _cannot_start(done.stderr.splitlines())
        if lacking := probe.lacking(done.stdout):
            raise Error(f"With no container engine, tasks need {lacking}.", "Upgrade it, or install Docker or Podman.")

    def _command(self, mounts: tuple[Mount, ...]) -> list[str]:
        argv = [shutil.which("bwrap") or "bwrap", *ISOLATION, "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        if os.getuid() == 0:  # root owns the kernel's settings, and needs no capability to write them
            argv += ["--remount-ro", "/proc"]
        for path in [*map(Path, SYSTEM), *(path for pattern in ETC for path in Path("/etc").glob(pattern))]:
            argv += ["--ro-bind-try", str(path), str(path)]
        under_system = [self.data] if any(map(self.data.is_relative_to, SYSTEM)) else []
        for hidden in ["/tmp", "/var/tmp", *filter(os.path.isdir, MORE_ETC), *under_system]:
            argv += ["--tmpfs", str(hidden)]
        for mount in mounts:
            argv += ["--bind" if mount.writable else "--ro-bind", mount.source, mount.target]
        return argv

    def start(self, spec: Spec, say: Say) -> None:
        self.stop(spec.id)
        self.directory.mkdir(exist_ok=True)
        (rules, rules_in), (info, info_in) = os.pipe(), os.pipe()
        with open(rules_in, "wb") as pipe:
            pipe.write(seccomp.program(platform.machine()))
        network = ["--share-net", "--ro-bind-try", *["/etc/resolv.conf"] * 2] if spec.network == "host" else []
        argv = [
            *self._command(spec.mounts),
            *network,
            "--seccomp",
            str(rules),
            "--info-fd",
            str(info_in),
            *spec.command,
        ]
        with uninterrupted(), open(info) as report, self._log(spec.id).open("w") as log:
            detach(argv, stdout=log, env=_environment(spec.path), keep=(rules, info_in))
            os.close(rules)
            os.close(info_in)
            if not (text := report.read()):
                raise _cannot_start(self.log(spec.id))
            pid = json.loads(text)["child-pid"]
            write_atomically(self.directory / spec.id, f"{pid} {_birth(pid)}".encode())

    def _log(self, sandbox: str) -> Path:
        return self.directory / f"{sandbox}.log"

    def _pid(self, sandbox: str) -> int | None:
        """Of the sandbox's init, if it is running."""
        with suppress(FileNotFoundError):
            pid, _, birth = (self.directory / sandbox).read_text().partition(" ")
            if birth and _birth(int(pid)) == birth:
                return int(pid)
        return None

    def stop(self, sandbox: str) -> None:
        if pid := self._pid(sandbox):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)  # the kernel then ends the rest
        while self._pid(sandbox):
            time.sleep(0.002)

    def remove(self, sandbox: str) -> None:
        self.stop(sandbox)
        for path in (self.directory / sandbox, self._log(sandbox)):
            path.unlink(missing_ok=True)

    def sandboxes(self) -> dict[str, bool]:
        return {path.name: bool(self._pid(path.name)) for path in self.directory.glob("*") if "." not in path.name}

    def log(self, sandbox: str) -> list[str]:
        with self._log(sandbox).open(errors="replace") as file:
            return file.read(1 << 16).splitlines()[-5:]

    def pipe(self, sandbox: str, argv: list[str], user: str, patience: float) -> AbstractContextManager[Frames]:
        raise Error("bubblewrap has no exec, so it has no tunnel.", "Unset `tunnel`.")

    def build(self, config: Config, programs: list[str], say: Say, fresh: bool) -> str:
        self.prepare(config, [], say)
        return "bubblewrap needs no image: it uses this machine's programs."


def _find(program: str, more: tuple[str, ...] = ()) -> str | None:
    """A link out of the visible directories would dangle inside."""
    found = shutil.which(program, path=":".join((*more, *SYSTEM_PATH)))
    visible = [*map(Path, SYSTEM), *(Path(entry).resolve().parent for entry in more)]
    return found if found and any(map(Path(found).resolve().is_relative_to, visible)) else None


def _environment(path: tuple[str, ...]) -> dict[str, str]:
    """The system comes first for the guest alone, which must not run on a version manager's Python."""
    return {"PATH": ":".join((*SYSTEM_PATH, *path))}


def _birth(pid: int) -> str:
    """Tells a process from a later one with the same number. A dead one has none."""
    try:
        stat = processes.stat(pid)
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return "" if stat.is_zombie else str(stat.started) + Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _cannot_start(complaints: list[str]) -> Error:
    for name, (value, command) in RESTRICTIONS.items():
        with suppress(OSError):
            if Path("/proc/sys", name).read_text().strip() == value:
                return Error(
                    "This system restricts the user namespaces that bubblewrap needs.", f"Run: {command}", complaints
                )
    return Error(
        "bubblewrap cannot make a sandbox here.", "Allow user namespaces, or install Docker or Podman.", complaints
    )
