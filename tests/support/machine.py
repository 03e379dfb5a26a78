"""Another machine, made of namespaces, with engines of its own behind an SSH server."""

import fcntl
import functools
import itertools
import json
import os
import pwd
import shlex
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from support.runtimes import IMAGE
from support.sshd import PATH, Sshd
from support.terminal import eventually

# In the machine's own /run and at no usual path, so that a client can neither reach nor guess them.
DOCKER_SOCKET, PODMAN_SOCKET = "/run/far/docker.sock", "/run/far/podman.sock"


def output(*argv, stdin="", **options):
    options |= {"input": stdin} if isinstance(stdin, str) else {"stdin": stdin}
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{shlex.join(result.args)}\n{result.stdout}{result.stderr}"
    return result.stdout


def root_file_system():
    return Path(os.environ["LAB"], "test.tar")


def can_host(*programs):
    programs += ("catatonit", "ip", "nft", "nsenter", "unshare")
    return os.getuid() == 0 and root_file_system().exists() and all(shutil.which(name) for name in programs)


class Host(ExitStack):
    """Network, PID and mount namespaces at `address`, on a cable whose other end is the caller at `caller`."""

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        raise NotImplementedError

    def _boot(self, directory, env):
        self.directory, self.env, self.daemons = directory, {"PATH": PATH, **env}, {}
        # All ends when cat's input does, even if the tests are killed.
        argv = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "catatonit", "--", "cat"]
        self.init = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.callback(self._halt)
        os.write(self.init.stdin.fileno(), b"\n")
        assert self.init.stdout.readline(), "the namespaces could not be made"
        ns = f"/proc/{self.init.pid}/ns"
        self.prefix = ["nsenter", f"--net={ns}/net", f"--mount={ns}/mnt", f"--pid={ns}/pid_for_children"]
        self._plug_in()
        self.sh(f"""
            mount -t tmpfs -o mode=755 run /run
            ip link set lo up
            ip address add {self.address}/24 dev eth0
            ip link set eth0 up""")

    def _plug_in(self):
        """The kernel refuses a name that is taken, so hosts that start together get different subnets."""
        for self.number in range(1, 255):
            self.link = f"host{self.number}"
            add = ["ip", "link", "add", self.link, "type", "veth", "peer", "name", "eth0", "netns", str(self.init.pid)]
            if not subprocess.run(add, capture_output=True).returncode:
                break
        else:
            output(*add)
        self.callback(output, "ip", "link", "delete", self.link)
        self.caller, self.address = f"10.200.{self.number}.1", f"10.200.{self.number}.2"
        output("ip", "address", "add", f"{self.caller}/24", "dev", self.link)
        output("ip", "link", "set", self.link, "up")

    def _halt(self):
        self.init.communicate()
        for daemon in self.daemons.values():
            daemon.wait()

    def run(self, *argv, stdin=""):
        return output(*self.prefix, *argv, stdin=stdin, env=self.env)

    def sh(self, script):
        return self.run("sh", "-ec", script)

    def logs(self):
        tails = {name: (self.directory / f"{name}.log").read_text(errors="replace")[-2000:] for name in self.daemons}
        return "\n".join(f"{name}:\n{tail}" for name, tail in tails.items())

    def _spawn(self, program, *args):
        with open(self.directory / f"{program}.log", "w") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            self.daemons[program] = subprocess.Popen([*self.prefix, program, *args], env=self.env, **options)

    def _wait_for(self, check):
        def is_ready():
            for name, daemon in self.daemons.items():
                assert daemon.poll() is None, f"{name} has ended\n{self.logs()}"
            return check()

        eventually(is_ready, 90, self.logs)

    def _path(self, path):
        """How the caller reaches a file that only this host has."""
        return Path(f"/proc/{self.init.pid}/root{path}")

    def _filter(self, family, chains):
        """Replaces our rules in one step. nft deletes only a table that exists."""
        table = f"table {family} lab"
        self.run("nft", "-f-", stdin=f"{table}\ndelete {table}\n" + (f"{table} {{\n{chains}\n}}\n" if chains else ""))


class Machine(Host):
    url = "ssh://far"

    @staticmethod
    def is_available():
        return can_host("docker", "dockerd", "tc") and Sshd.is_available()

    def docker(self, *args):
        return output("docker", "-H", f"unix://{self._path(DOCKER_SOCKET)}", *args)

    def podman(self, *args):
        assert self.podman_url
        return self.run("podman", *args)

    @functools.cached_property
    def podman_url(self):
        self._clear_podman()
        self.callback(self._clear_podman)
        if not self.run("podman", "images", "--quiet", "--filter", f"reference={IMAGE}"):
            with open(root_file_system(), "rb") as archive:
                self.run("podman", "import", "-", IMAGE, stdin=archive)
        self._spawn("podman", "system", "service", "--time=0", f"unix://{PODMAN_SOCKET}")
        self._wait_for(self._path(PODMAN_SOCKET).exists)
        return self.url + PODMAN_SOCKET

    def cut(self):
        """ARP still passes, or the caller would soon be told that the host is unreachable."""
        arriving = 'chain arriving { type filter hook prerouting priority 0; iif "eth0" drop; }'
        leaving = 'chain leaving { type filter hook postrouting priority 0; oif "eth0" drop; }'
        self._filter("inet", f"{arriving}\n{leaving}")

    def mend(self):
        self._filter("inet", "")

    def throttle(self, mbit):
        """Limits each direction; 0 lifts the limit."""
        burst = max(int(mbit * 1250), 16384)  # 10 ms of traffic
        queue = f"tbf rate {mbit}mbit burst {burst} latency 200ms" if mbit else "pfifo limit 1000"
        for run, link in ((output, self.link), (self.run, "eth0")):
            run("tc", "qdisc", "replace", "dev", link, "root", *queue.split())

    def bytes_carried(self):
        counters = json.loads(output("ip", "-json", "-stats", "link", "show", self.link))[0]["stats64"]
        return counters["rx"]["bytes"] + counters["tx"]["bytes"]

    def _start(self):
        directory = self._claim_directory()
        self.bin, self.home = directory / "bin", directory / "home"
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        env = {"HOME": str(self.home), "DOCKER_HOST": f"unix://{DOCKER_SOCKET}", **self._configure_podman(directory)}
        self._boot(directory, env)
        self._hide_the_callers_files()
        (directory / "daemon.json").write_text("{}")
        places = [f"--config-file={directory}/daemon.json", f"--data-root={directory}/docker"]
        network = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        self._spawn("dockerd", "-H", env["DOCKER_HOST"], *places, *network)
        self.sshd = self.enter_context(Sshd(directory / "ssh", env, self.prefix, self.address, 22))
        self.sshd.wrapper(self.bin, "far")
        self._wait_for(self._path(DOCKER_SOCKET).exists)  # requests wait there until the daemon is ready
        self._clear_docker()
        self.callback(self._clear_docker)  # a container that is merely killed leaves its cgroups behind
        if not self.docker("images", "--quiet", IMAGE):
            self.docker("import", root_file_system(), IMAGE)

    def _claim_directory(self):
        """Images are kept between runs, and two daemons cannot share them."""
        for number in itertools.count():
            directory = Path(os.environ["LAB"], f"machine-{number}")
            directory.mkdir(exist_ok=True)
            lock = os.open(directory, os.O_RDONLY)
            self.callback(os.close, lock)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        return directory

    def _hide_the_callers_files(self):
        """A bind mount of a local path must not work by accident, and that includes the installed package."""
        places = {"/tmp", "/var/tmp", "/var/lib", pwd.getpwuid(0).pw_dir}
        places |= {os.environ[name] for name in ("HOME", "LAB", "LAB_RUN")}
        directory = shlex.quote(str(self.directory))
        self.sh(f"""
            mkdir /run/far /run/kept
            mount --bind {directory} /run/kept
            for place in {shlex.join(sorted(places))}; do
                if [ -d "$place" ]; then mount -t tmpfs empty "$place"; fi
            done
            mkdir -p {directory}
            mount --move /run/kept {directory}""")

    @staticmethod
    def _configure_podman(directory):
        storage = f'driver = "overlay"\ngraphroot = "{directory}/podman"\nrunroot = "/run/containers"'
        (directory / "storage.conf").write_text(f"[storage]\n{storage}\n")
        # crun refuses hybrid cgroups. Without events, following a log may never end.
        engine = 'runtime = "runc"\nevents_logger = "file"\ncgroup_manager = "cgroupfs"\nlock_type = "file"'
        (directory / "containers.conf").write_text(f'[containers]\nlog_driver = "k8s-file"\n[engine]\n{engine}\n')
        return {
            "CONTAINERS_CONF": str(directory / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(directory / "storage.conf"),
        }

    def _clear_docker(self):
        if containers := self.docker("ps", "--all", "--quiet").split():
            self.docker("rm", "--force", *containers)
        if volumes := self.docker("volume", "ls", "--quiet").split():
            self.docker("volume", "rm", *volumes)

    def _clear_podman(self):
        self.run("podman", "rm", "--all", "--force", "--time=0")
        self.run("podman", "volume", "rm", "--all", "--force")
