"""`kill -9` before every step of a command: each process, connection, rename and deletion."""

import itertools
import signal
import sys
from pathlib import Path

import pytest

from claude_safe.sandbox.door import Door

pytestmark = [pytest.mark.on("bubblewrap"), pytest.mark.timeout(900)]
CRASH = Path(__file__).with_name("support") / "crash.py"
WORK = "git log -1 --format=%s; git stash list | wc -l; cat loose .env"


def crashes(world, *args):
    """Yields after each killed run, and after the first one that gets through."""
    for step in itertools.count(1):
        done = world.run([sys.executable, "-P", CRASH, step, *args], code=None)
        assert done.returncode in (0, -signal.SIGKILL), f"step {step}: {done.stderr}"
        yield step
        if done.returncode == 0:
            assert step > 10
            return


@pytest.fixture
def task(world):
    world.new()
    world.commit_inside()
    world.inside("echo x >>a.txt; git stash -q; echo loose >loose; echo secret >.env")
    return world.inside(WORK)


def test_new(world):
    world.new("other")
    before = world.traces()
    for step in crashes(world, "new", "task"):
        world.cli("restore")
        if "task" in world.tasks():
            world.cli("start", "task")
            assert world.inside("cat a.txt; git status --short") == "one"
            world.cli("rm", "task")
            world.cli("prune")
        assert world.traces() == before, step


def test_rm(world, task):
    for step in crashes(world, "rm", "task", "--force"):
        if "task" in world.cli("restore").stdout:
            assert world.sh("git branch --list task; git worktree list | wc -l") == "1", step
            world.cli("restore", "task")
        assert world.inside(WORK) == task, step
        assert world.sh("git worktree list | wc -l; git log -1 --format=%s task") == "2\nAdd b.txt", step


def test_restore(world, task):
    path = world.path("task")
    world.cli("rm", "task", "--force")
    for step in crashes(world, "restore", "task"):
        if "task" in world.cli("restore").stdout:
            world.cli("restore", "task")
        assert world.inside(WORK) == task, step
        assert world.sh("git branch --show-current; git status --short", path) == "task\n?? loose", step
        world.cli("rm", "task", "--force")


def test_merge(world):
    world.new()
    world.inside("echo 0 >n")
    for step in crashes(world, "merge", "task", "--squash"):
        assert world.sh("git status --short") == "", step
        world.cli("merge", "task", "--squash")
        assert world.sh("cat n; git rev-list --count HEAD") == f"{step - 1}\n{step + 1}"
        world.inside(f"echo {step} >n; git add n; git commit -qm {step}; echo {step} >loose")


def test_the_exchange(world):
    """The service is kept out of it, so that the killed command is the one that carries the commit."""
    path = world.new()

    def commit_unnoticed(number):
        world.kill_service()
        script = f"echo {number} >n; git add n; git commit -qm {number}"
        assert Door(next(world.data.glob("run/*/door"))).run(["sh", "-ec", script]).returncode == 0

    commit_unnoticed(0)
    for step in crashes(world, "diff", "task"):
        world.cli("diff", "task")
        assert world.sh("git log -1 --format=%s; git status --short", path) == str(step - 1)
        commit_unnoticed(step)
