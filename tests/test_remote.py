"""Tasks on another machine, behind a real sshd, over a link that can be cut."""

import time
from contextlib import contextmanager

import pytest

from support.model import DONE
from support.terminal import eventually

pytestmark = pytest.mark.on("remote")
NOISE = "head -c 12000000 /dev/urandom"


@contextmanager
def cut(world):
    world.far.cut()
    try:
        yield
    finally:
        world.far.mend()


def cut_short(world, *command):
    """Runs it until 2 MB have crossed, and gives what it says when the link then goes."""
    world.far.throttle(20)
    try:
        carried, running = world.far.bytes_carried(), world.background(*command)
        eventually(lambda: world.far.bytes_carried() > carried + 2_000_000, 60)
        with cut(world):
            assert running.wait(90) == 1
    finally:
        world.far.throttle(0)
    said = running.stdout.read()
    assert "bug in" not in said, said
    return said


@pytest.mark.on("remote", "remote-podman")
def test_machines_have_names_and_ls_shows_them(world):
    url = world.env.pop("DOCKER_HOST", None) or world.env.pop("CONTAINER_HOST")
    engine = world.env.pop("CLAUDE_SAFE_RUNTIME", "docker")
    world.configure(f'sudo = false\n[machines.big-box]\nurl = "{url}"\nruntime = "{engine}"\n')
    assert "Did you mean 'big-box'" in world.refused("new", "task", "--on", "bigbox")
    assert f"{engine} on big-box" in world.cli("new", "task", "--on", "big-box").stdout
    assert world.inside("whoami; getent hosts localhost sandbox | wc -l; ! touch /claude-safe/agents/x") == "user\n2"
    world.commit_inside()
    assert world.tasks()["task"]["machine"] == "big-box" and "big-box" in world.cli("ls").stdout
    world.cli("doctor", "--on", "big-box")
    world.cli("merge", "task", "--rm")
    assert world.sh("cat b.txt") == "two" and not world.remote_leftovers()
    assert "volume claude-safe-" in world.cli("prune").stdout


def test_a_docker_context_names_the_machine(world):
    world.sh(f"docker context create far --docker host={world.env.pop('DOCKER_HOST')}; docker context use far")
    world.new()
    assert world.tasks()["task"]["machine"] == "far"


def test_what_cannot_be_honoured_there_is_refused_and_leaves_nothing(world):
    world.sh("mkdir ~/Code")
    before = world.traces()
    assert "cannot mount" in world.refused("new", "task", env={"CLAUDE_SAFE_SHARE_READ_ONLY": "~/Code"})
    assert "cannot be reached" in world.refused("new", "task", "--on", "ssh://127.0.0.1:1")
    assert world.traces() == before


def test_an_agent_is_installed_for_that_machine_and_sent_once(world):
    install = (
        'mkdir $PREFIX/lib; printf "#!/bin/sh\\necho made on $(hostname)\\n" >$PREFIX/lib/a; chmod +x $PREFIX/lib/a'
    )
    world.configure(f"[agents.own]\ninstall = '{install}; ln -s ../lib/a $PREFIX/bin/own'\ncommand = 'own'\n")
    said = [world.cli("new", name, "-a", "own").stderr for name in ("one", "two")]
    assert ["Sending own" in text for text in said] == [True, False]
    eventually(lambda: "made on sandbox" in world.cli("peek", "two").stdout)


def test_a_later_exchange_moves_only_what_is_new(world):
    world.sh(f"{NOISE} >noise; git add .; git commit -qm noise")
    world.new()
    carried = world.far.bytes_carried()
    world.commit_inside()
    world.sh("echo later >c.txt; git add .; git commit -qm later")
    world.cli("sync", "task")
    world.cli("stop", "task")
    world.cli("merge", "task")
    assert world.far.bytes_carried() - carried < 1_000_000


def test_when_the_link_is_cut_in_mid_transfer_nothing_is_lost(world):
    world.sh(f"git switch -qc noisy; {NOISE} >noise; git add .; git commit -qm noise; git switch -q main")
    cut_short(world, "new", "task")
    assert not world.tasks()
    world.sh("git branch -qD noisy")
    world.new()
    assert "sandbox" in world.cli("prune").stdout and len(world.containers()) == 1

    checksum = world.inside(f"{NOISE} >.env; sha256sum .env")
    assert "is kept" in cut_short(world, "rm", "task")
    assert not list(world.data.glob("tasks/*/sandbox.tar.gz"))
    world.cli("rm", "task")
    world.cli("restore", "task")
    cut_short(world, "start", "task")
    assert world.inside("sha256sum .env") == checksum


def test_ls_stays_fast_while_a_machine_is_down_and_it_can_be_given_up(world):
    world.new()
    world.inside("echo left >.env")
    with cut(world):
        began = time.monotonic()
        assert world.tasks()["task"]["problems"] == ["unreachable"]
        assert time.monotonic() - began < 5  # far below SSH's own timeout
        refusal = world.refused("diff", "task")
        assert "Waiting for 'task'" in refusal and "are on the branch task" in refusal
        refusal = world.refused("rm", "task")
        assert "Waiting for 'task'" in refusal and "--abandon" in refusal
        assert "whatever is left on far" in world.cli("rm", "task", "--abandon").stdout
    assert "--force" in world.refused("prune")
    world.cli("restore", "task")
    assert world.inside("cat .env") == "left"


def test_an_agent_carries_on_when_the_laptop_is_back(world, model):
    world.have("claude")
    world.configure('[env.set]\nAPI_TIMEOUT_MS = "1000"\nCLAUDE_CODE_MAX_RETRIES = "0"\n')
    world.new("gives-up", "RUN: sleep 14", "-a", "claude")
    world.configure("")
    world.new("waits", "RUN: sleep 12", "-a", "claude")
    eventually(lambda: len(model.turns()) == 2, 60)
    time.sleep(1)
    with cut(world):
        time.sleep(40)
    world.cli("wait", "gives-up", "waits", "--timeout", "90")
    screens = [world.cli("peek", name).stdout for name in ("gives-up", "waits")]
    assert [(DONE in screen, "Go on with your work" in screen) for screen in screens] == [(True, True), (True, False)]
