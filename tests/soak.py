"""Fifty tasks at work, through every kind of fault. It takes some minutes, so it runs only by name, as root:

scripts/lab pytest tests/soak.py -s
"""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.runtimes import IMAGE
from support.site import PUBLIC
from support.terminal import eventually
from support.world import World

REPOS, EACH = 5, 10
CALM = 120  # seconds over which memory and descriptors are compared
LOOP = """for n in $(seq 600); do echo $n >>$CLAUDE_SAFE_TASK; git add . && git commit -qm $n; \
curl -sfo /dev/null http://one.example/stream && date +%s >/dev/shm/streamed; sleep 5; done"""


class Engine:
    """One of the soak's own, since it is restarted."""

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(dir=os.environ["LAB"]))
        self.host = f"unix://{self.directory}/docker.sock"
        self.start()
        subprocess.run(["docker", "-H", self.host, "import", f"{os.environ['LAB']}/test.tar", IMAGE], check=True)

    def start(self):
        places = [f"--{name}={self.directory}/{name}" for name in ("data-root", "exec-root", "pidfile")]
        network = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        self.daemon = subprocess.Popen(["dockerd", "-H", self.host, *places, *network], stderr=subprocess.DEVNULL)
        eventually(lambda: not subprocess.run(["docker", "-H", self.host, "info"], capture_output=True).returncode, 120)

    def stop(self):
        self.daemon.terminate()
        self.daemon.wait()


@pytest.fixture
def engine():
    yield (engine := Engine())
    engine.stop()
    subprocess.run(["umount", "-q", engine.directory / "data-root"])
    shutil.rmtree(engine.directory, ignore_errors=True)


@pytest.fixture
def world(tmp_path, engine):
    world = World(tmp_path, "docker", {"DOCKER_HOST": engine.host, "CLAUDE_SAFE_IMAGE": IMAGE})
    world.sh(f"mkdir -p {world.data} ../../www; head -c 500000 /dev/zero >../../www/stream")
    world.sh(f"mount -t tmpfs -o size=300m small {world.data}")
    yield world
    world.close()
    world.sh(f"umount -l {world.data}")


class Fleet:
    def __init__(self, world):
        self.world = world
        self.repos = [world.make_repo(f"repo{number}") for number in range(REPOS)]
        self.seen = {}  # each task's tips, as the host has had them
        for repo in self.repos:
            world.cli("new", "t", LOOP, "--count", EACH, cwd=repo)
        self.tasks = [(repo, f"t-{number + 1}") for repo in self.repos for number in range(EACH)]

    def rows(self):
        return [row for repo in self.repos for name, row in self.world.tasks(cwd=repo).items() if name.startswith("t-")]

    def note_tips(self):
        for repo, name in self.tasks:
            self.seen.setdefault((repo, name), set()).add(self.world.sh(f"git rev-parse {name}", repo))

    def revive(self):
        for repo, name in self.tasks:
            self.world.cli("start", name, "-d", cwd=repo)
            if self.world.tasks(cwd=repo)[name]["state"] == "idle":
                self.world.cli("send", name, LOOP, cwd=repo)

    def prove_healthy(self, after):
        """Every task says that it works, and does: its commits arrive, and its gateway answers."""
        began, ahead = time.time(), {row["id"]: row["ahead"] for row in self.rows()}

        def ailing():
            rows = [(r["name"], r["state"], r["problems"], r["ahead"] > ahead[r["id"]]) for r in self.rows()]
            return [row for row in rows if row[1:] != ("working", [], True)]

        eventually(lambda: not ailing(), 90, lambda: f"after {after}: {ailing()}")
        for repo, name in self.tasks:
            check = f"until [ $(cat /dev/shm/streamed || echo 0)0 -ge {began:.0f}0 ]; do sleep 0.2; done"
            self.world.inside(f"timeout 60 sh -c '{check}'", name, cwd=repo)
        self.note_tips()
        print(f"Healthy after {after}.", flush=True)

    def footprint(self):
        """The worker's memory in MiB and its descriptors, at their lowest over a few seconds."""
        (pid,), samples = self.world.service_pids("worker"), []
        for _ in range(20):
            samples.append(
                (int(Path(f"/proc/{pid}/statm").read_text().split()[1]) >> 8, len(os.listdir(f"/proc/{pid}/fd")))
            )
            time.sleep(0.2)
        return [min(column) for column in zip(*samples, strict=True)]


def interrupt_commands(world, repo):
    chance = random.Random(1)
    commands = [
        "new extra -d",
        "diff t-1",
        "stop t-2",
        "start t-2 -d",
        "rm t-3 -f",
        "restore t-3",
        "rm extra -f",
        "sync t-4",
    ]
    for command in commands * 5:
        running = world.background(*command.split(), cwd=repo)
        time.sleep(chance.uniform(0.1, 1.5))
        with suppress(ProcessLookupError):
            os.killpg(running.pid, chance.choice([signal.SIGINT, signal.SIGKILL]))
        assert "bug in claude-safe" not in (said := running.communicate()[0]), said
    world.cli("restore", "t-3", cwd=repo, code=None)
    world.cli("rm", "extra", "-f", cwd=repo, code=None)


def fill_the_disk(world, repo):
    world.sh(f"timeout 15 sh -c 'while :; do cat /dev/zero >>{world.data}/filler; sleep 0.01; done' 2>/dev/null &")
    time.sleep(1)
    for command in ("new full -d", "diff t-5", "stop t-6", "rm t-7 -f", "ls"):
        assert "bug in claude-safe" not in (said := world.cli(*command.split(), cwd=repo, code=None).stderr), said
    eventually(lambda: world.run(["pgrep", "-f", "[/]filler"], code=None).returncode, 30)
    (world.data / "filler").unlink()
    world.cli("restore", "t-7", cwd=repo, code=None)
    world.cli("rm", "full", "-f", cwd=repo, code=None)


@pytest.mark.timeout(1800)
def test_no_work_is_lost_and_nothing_is_left(world, engine, serve):
    serve(PUBLIC, 80)
    fleet = Fleet(world)
    fleet.prove_healthy("the start")
    time.sleep(CALM / 4)  # for its threads to start
    first = fleet.footprint()
    time.sleep(CALM)
    last = fleet.footprint()
    print(f"The worker's MiB and descriptors went from {first} to {last}.")
    assert last[0] < first[0] * 1.2 and last[1] < first[1] * 1.2

    world.kill_service("worker")
    fleet.prove_healthy("the worker was killed")
    world.kill_service()
    assert all("no-gateway" in row["problems"] for row in fleet.rows())
    world.cli("start", "t-1", "-d", cwd=fleet.repos[0])
    fleet.prove_healthy("the service was killed")

    engine.stop()
    assert all((row["state"], row["problems"][-1]) == ("stopped", "interrupted") for row in fleet.rows())
    engine.start()
    fleet.revive()
    fleet.prove_healthy("the engine restarted")

    for fault in (fill_the_disk, interrupt_commands):
        fault(world, fleet.repos[1])
        fleet.revive()
        fleet.prove_healthy(fault.__name__.replace("_", " "))

    world.cli("stop", "--all")
    for (repo, name), tips in fleet.seen.items():
        lines = world.inside(f"cat {name}", name, cwd=repo)
        world.cli("merge", name, "--rm", cwd=repo)
        assert (
            world.sh(f"cat {name}; " + "; ".join(f"git merge-base --is-ancestor {tip} main" for tip in tips), repo)
            == lines
        )
    world.cli("prune", "--force")
    for repo in fleet.repos:
        assert (
            world.sh("git fsck --no-dangling; git for-each-ref --format='%(refname)'; git worktree list | wc -l", repo)
            == "refs/heads/main\n1"
        )
    assert world.traces()[1:] == ([], [])
    eventually(lambda: not world.service_pids(), 30)
    print("Left in the data directory:", world.sh(f"cd {world.data}; find . -type f -size +0"))
