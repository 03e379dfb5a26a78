"""What a release stored opens whole in every later one. scripts/freeze made the fixtures."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from claude_safe.system import locked
from claude_safe.tasks.record import FORMAT
from support.world import World

ROOT = Path("/tmp/claude-safe-formats")
FIXTURES = Path("tests/formats").resolve()


@pytest.fixture(params=range(1, FORMAT + 1))
def world(request, runtime, engines):
    with locked(Path.home() / "formats.lock"), ExitStack() as stack:
        shutil.rmtree(ROOT, ignore_errors=True)
        ROOT.mkdir()
        stack.callback(shutil.rmtree, ROOT)
        world = World(ROOT, runtime, engines.settings_for(runtime))
        world.far = engines.host_for(runtime) if runtime == "remote" else None
        world.sh(f"rm -r home; tar -xzf {FIXTURES}/{request.param}.tar.gz", ROOT)
        yield world
        world.close()


def assert_whole(world, name):
    said = world.inside(
        "git fsck --no-dangling; git stash show -p | tail -1; cat .env loose.txt ~/chat; echo $GREETING", name
    )
    assert said.split() == ["+stashed", "secret", "loose", "talk", "hello"]
    world.cli("merge", name, "--squash")
    assert world.sh(f"cat {name}.txt") == "two"


@pytest.mark.on("bubblewrap")
def test_tasks_trash_and_config(world):
    assert {name: (row["state"], row["ahead"]) for name, row in world.tasks().items()} == {
        "kept": ("stopped", 1),
        "copied": ("stopped", 1),
        "landed": ("stopped", 0),
        ".": ("stopped", 0),
    }
    assert [task["name"] for task in json.loads(world.cli("restore", "--json").stdout)] == ["far", "trashed"]
    assert world.cli("config", "get", "network.mode").stdout == "allowlist\n"
    assert [rule["host"] for rule in json.loads(world.cli("net", "rules", "--json").stdout)] == [
        "one.example",
        "two.example",
    ]
    assert "two.example" in world.cli("net", "log", "kept", "--denied").stdout
    assert Path(world.cli("restore", "--snapshot").stdout.strip(), "landed.txt").exists()
    assert "the merge of 'landed'" in world.cli("undo").stdout
    world.cli("restore", "trashed")
    for name in ("kept", "copied", "trashed"):
        world.cli("start", name, "-d")
        assert_whole(world, name)
    world.cli("-d")
    assert not any(row["problems"] for row in world.tasks().values())


@pytest.mark.on("remote")
def test_a_remote_tasks_archive(world):
    world.cli("restore", "far")
    assert_whole(world, "far")
