"""Choosing a runtime, and what is particular to each."""

import os
import platform
import signal
import socket
import threading
import time

import pytest

from claude_safe.guest import mux, sockets
from support.terminal import eventually

NO_ENGINE = {"CLAUDE_SAFE_RUNTIME": None, "CLAUDE_SAFE_IMAGE": None, "DOCKER_HOST": "unix:///nowhere.sock"}


def only_programs(world, *names):
    """A PATH like that of a machine which has nothing else."""
    directory = world.root / "bin"
    world.sh(f"mkdir {directory}; for name in claude-safe {' '.join(names)}; do ln -s $(which $name) {directory}; done")
    return {"PATH": str(directory)}


def in_namespace(world, setup, command, code):
    """Runs a command after `setup` has changed the machine, as root of namespaces that end with it."""
    script = f"{setup}; exec unshare --map-user={os.getuid()} --map-group={os.getgid()} sh -ec '{command}'"
    return world.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", script], code=code)


@pytest.mark.on("bubblewrap")
def test_auto_takes_bubblewrap_when_no_engine_answers_and_says_so(world):
    done = world.cli("new", "task", env=NO_ENGINE | only_programs(world, "git", "bwrap"))
    assert "Not using docker" in done.stderr and "Running in bubblewrap" in done.stdout


@pytest.mark.on("podman")
def test_auto_takes_podman_and_starts_its_api(world):
    assert "Running in podman" in world.cli("new", "task", env={"CLAUDE_SAFE_RUNTIME": None}).stdout
    for pid in world.sh("pgrep -f '[p]odman system service'").split():
        os.kill(int(pid), signal.SIGTERM)
    world.sh("while pgrep -f '[p]odman system service'; do sleep 0.1; done")
    assert world.inside("echo still here") == "still here"
    world.cli("rm", "task")
    assert world.containers() == []


@pytest.mark.on("podman")
def test_the_hosts_proxy_password_stays_outside(world):
    world.sh("for pid in $(pgrep -f '[p]odman system service'); do kill -9 $pid; done")
    world.new(env={"https_proxy": "http://me:hunter2@127.0.0.1:1"})
    assert "hunter2" not in world.inside("sudo cat /proc/[0-9]*/environ 2>/dev/null || true")


@pytest.mark.on("podman", "rootless-docker")
def test_a_rootless_engine_without_lingering_is_named(world):
    world.sh("mkdir ~/bin; printf '#!/bin/sh\\necho Linger=no' >~/bin/loginctl; chmod +x ~/bin/loginctl")
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    assert "loginctl enable-linger" in world.cli("new", "task").stderr
    assert "loginctl enable-linger" in world.cli("doctor").stdout


def test_the_current_docker_context_is_used_and_recorded(world):
    world.docker("context", "create", "colima", "--docker", f"host={world.env['DOCKER_HOST']}")
    world.sh("DOCKER_HOST= docker context use colima")
    assert "Running in docker" in world.cli("new", "task", env={"DOCKER_HOST": None}).stdout
    world.cli("stop", "task", env={"DOCKER_HOST": "unix:///another.sock"})
    env = {"DOCKER_HOST": None, "DOCKER_CONTEXT": "typo", "CLAUDE_SAFE_RUNTIME": "docker"}
    assert "no Docker context 'typo'" in world.refused("new", "other", env=env)


class Switch:
    """Stands between the CLI and the engine, and can fail as an engine does."""

    def __init__(self, world):
        self.engine = world.env["DOCKER_HOST"].removeprefix("unix://")
        self.path = f"{os.environ['LAB_RUN']}/{os.getpid()}.sock"
        self.is_on, self.fail_after, self.awake = True, None, threading.Event()
        self.awake.set()
        sockets.spawn(sockets.serve, sockets.listen(self.path), self.carry)
        world.env |= {"DOCKER_HOST": f"unix://{self.path}", "CLAUDE_SAFE_RUNTIME": "docker"}

    def carry(self, client):
        with client, sockets.connect(os.path.realpath(self.engine)) as engine:
            sockets.spawn(self.copy, engine, client)
            self.copy(client, engine)

    def copy(self, source, sink):
        while (data := source.recv(65536)) and self.awake.wait() and self.is_on:
            self.is_on = not (self.fail_after and self.fail_after in data)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def test_an_engine_that_has_stopped_is_an_error_and_never_a_fallback(world):
    switch = Switch(world)
    world.new()
    world.cli("stop", "task")
    switch.is_on = False
    for command in (["start"], ["rm", "--force"], ["merge"]):
        assert "No engine answers" in world.refused(*command, "task", env={"CLAUDE_SAFE_RUNTIME": None})
    assert world.tasks()["task"]["state"] == "stopped"
    switch.is_on = True


@pytest.mark.parametrize("request_line", [b"/containers/create?name", b"/start"])
def test_an_engine_that_stops_in_mid_command_leaves_nothing_half_made(world, request_line):
    switch = Switch(world)
    world.new("other")
    before, switch.fail_after = world.traces(), request_line
    assert "stopped answering" in world.refused("new", "task")
    assert world.sh("git branch --list task; git worktree list | wc -l") == "2"
    switch.is_on, switch.fail_after = True, None
    eventually(lambda: world.cli("restore") and world.traces() == before)


@pytest.mark.on("tunnel")
def test_the_tunnel_comes_back_after_a_sleep(world):
    switch = Switch(world)
    world.new("task", "sleep 1000")
    first = world.inside("pgrep -f [g]uest.tunnel")
    switch.awake.clear()
    time.sleep(mux.SILENCE + 2)
    switch.awake.set()
    assert world.inside("pgrep -f 'sleep 1000' >/dev/null; pgrep -f [g]uest.tunnel") != first
    assert "claude-safe net allow" in world.inside("curl -s --noproxy '' http://127.0.0.1:1")


@pytest.mark.on("tunnel")
def test_the_tunnel_mounts_no_socket_and_a_slow_reader_holds_up_no_other(world):
    world.new()
    assert "claude-safe-gate" not in world.docker("inspect", "--format={{.Mounts}}", *world.containers())
    flood = world.background("exec", "task", "--", "yes")
    flood.stdout.read(10)
    assert world.inside("head -c 50000000 /dev/zero | wc -c") == "50000000"
    flood.kill()
    eventually(lambda: world.inside("pgrep -x yes || true") == "")


def test_a_mac_refuses_a_data_directory_too_deep_for_its_sockets(world):
    as_mac = "import claude_safe.tasks.store as store, types; store.sys = types.SimpleNamespace(platform='darwin')"
    argv = ["python", "-c", f"{as_mac}; from claude_safe.cli import main; main()", "new", "task"]
    before = world.traces()
    assert "too long a path" in world.run(argv, code=1).stderr
    assert world.traces() == before


def test_a_directory_that_the_engine_does_not_share_is_caught(world):
    world.cli("-d")
    world.sh("mv a.txt .gitignore ~")  # what the guest would see of it
    brief = next(world.data.glob("tasks/*/in/brief.json"))
    assert str(world.repo) in brief.read_text()
    world.docker("restart", "-t0", *world.containers())
    assert "does not share it" in world.refused("exec", ".", "--", "true")


@pytest.mark.on("bubblewrap")
class TestBubblewrap:
    def test_toolchains_are_read_only_and_on_the_path(self, world):
        world.sh(
            "mkdir -p ~/.nvm/v22/bin; printf '#!/bin/sh\\necho v22' >~/.nvm/v22/bin/tool; chmod +x ~/.nvm/v22/bin/*"
        )
        world.configure('[bubblewrap]\ntoolchains = ["~/.nvm"]')
        world.new(env={"PATH": f"{world.home}/.nvm/v22/bin:{world.env['PATH']}"})
        assert world.inside("tool; bash -lc tool; ! touch ~/.nvm/x") == "v22\nv22"

    @pytest.mark.parametrize(
        ("config", "message"),
        [
            ('image = "x"', "needs an engine"),
            ("limits.memory_mb = 512", "cannot enforce"),
            ('bubblewrap.toolchains = ["~"]', "holds your home"),
            ('bubblewrap.toolchains = ["~/.nmv"]', "not a directory"),
        ],
    )
    def test_a_setting_that_it_cannot_honour_is_an_error(self, world, config, message):
        world.configure(config)
        before = world.traces()
        assert message in world.refused("new", "task")
        assert world.traces() == before

    @pytest.mark.also_as_root
    def test_the_hosts_secrets_in_etc_and_the_kernel_are_out_of_reach(self, world):
        world.new()
        keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
        script = f"import ctypes; c = ctypes.CDLL(None); print(c.syscall({keyctl}, 0, -3, 1), c.socket(40, 1, 0))"
        assert world.inside(f"python3 -c '{script}'; ls /etc/shadow /etc/ssh /etc/ssl/private || true") == "-1 -1"
        world.inside("! touch /usr/x && ! test -w /proc/sys/kernel/core_pattern")
        world.inside("! unshare -rmpf --mount-proc test -w /proc/sys/kernel/core_pattern")

    def test_a_missing_package_is_named_with_its_line(self, world):
        message = world.refused("new", "task", env=only_programs(world, "git", "apt-get"))
        assert "apt-get install -y bubblewrap" in message

    def test_restricted_user_namespaces_get_their_remedy(self, world):
        script = "echo 0 >/proc/sys/user/max_user_namespaces; claude-safe new task"
        assert "sysctl user.max_user_namespaces" in world.run(["unshare", "-r", "sh", "-c", script], code=1).stderr

    def test_a_read_only_home_is_a_clear_error(self, world):
        before = world.traces()
        setup = "mount --bind ~ ~; mount --bind ~/app ~/app; mount -o remount,bind,ro ~; cd ~/app"
        assert "CLAUDE_SAFE_DATA_DIR" in in_namespace(world, setup, "claude-safe new task", 1).stderr
        assert world.traces() == before

    @pytest.mark.parametrize("kilobytes", [4, 16, 64, 160, 700])
    def test_a_full_disk_leaves_nothing_half_made(self, world, kilobytes):
        world.sh("head -c 600000 /dev/urandom >big; git add big; git commit -qm big")
        before = world.traces()
        setup = f"mkdir -p {world.data}; mount -t tmpfs -o size={kilobytes}k disk {world.data}"
        done = in_namespace(world, setup, f"! claude-safe new task; ls {world.data}/tasks", 0)
        assert "error: " in done.stderr and "bug" not in done.stderr
        assert (done.stdout, world.traces()) == ("", before)
