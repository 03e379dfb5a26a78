"""Images: ours, the project's own, and what was installed in one."""

import json
import os

import pytest

from claude_safe.system import write_files
from support.model import DONE
from support.world import KEY

# They build and prune on one engine, so they take turns.
pytestmark = [pytest.mark.xdist_group("images"), pytest.mark.timeout(1800)]
DEFAULT = "git lfs version; tmux -V; uv --version; node --version; npm --version; cc --version; rg --version; "
DEFAULT += "fd --version; jq --version; shellcheck --version; gh --version; delta --version; sudo true; locale charmap"
TOOLSETS = "psql --version; go version; cargo --version; javac -version; mvn --version; tree --version; "
TOOLSETS += "kubectl version --client; helm version; k9s version; stern --version; yq --version"
DEVCONTAINER = """\ufeff{
  // As editors write it.
  "name": "App", "build": {"dockerfile": "Dockerfile", "context": "..", "args": {"WHO": "walrus"}},
  "containerEnv": {"MODE": "test", "LEAK": "${localEnv:HOME}"},
  "postCreateCommand": ["sh", "-c", "cat /who /app/a.txt >made"],
  "forwardPorts": [18123], "features": {},
}"""
DOCKERFILE = 'FROM claude-safe-test\nARG WHO\nRUN echo "$WHO" >/who\nCOPY . /app\n'


@pytest.fixture
def ours(world):
    del world.env["CLAUDE_SAFE_IMAGE"]
    world.env["SSL_CERT_FILE"] = os.environ["LAB_CA"] or None
    return world


def test_the_first_task_builds_the_default_image(ours, model):
    for image in ours.docker("images", "--format={{.Repository}}:{{.Tag}}", "claude-safe").split():
        ours.run(["docker", "rmi", "--no-prune", image], code=None)
    terminal = ours.terminal("new", "task", "-a", "claude", "hello").see("Building the sandbox image")
    terminal.see("Installing claude", 1500).see(DONE, 90)
    assert ours.inside(DEFAULT).endswith("UTF-8")
    assert "Building" not in ours.cli("new", "second", "-d").stderr
    assert "new tasks here" in ours.cli("image", "ls").stdout


def test_every_toolset_builds_and_runs(ours):
    ours.configure('[images]\ntoolsets = ["db", "go", "java", "k8s", "rust"]\npackages = ["tree"]')
    ours.cli("image", "build")
    ours.new(env={"CLAUDE_SAFE_IMAGES_AUTO_BUILD": "false"})
    assert "mikefarah" in ours.inside(TOOLSETS)


def test_an_image_that_lacks_what_the_guest_needs_gets_a_layer(world):
    world.new(env={"CLAUDE_SAFE_IMAGE": "debian:trixie-slim"})
    assert world.commit_inside() == world.sh("git rev-parse task")


def test_a_devcontainer_waits_for_trust_and_its_image_follows_the_content(ours):
    files = {".devcontainer/devcontainer.json": DEVCONTAINER, ".devcontainer/Dockerfile": DOCKERFILE, ".env": KEY}
    write_files(ours.repo, files)
    shown = ours.cli("new", "task", "--dry-run").stdout + ours.cli("config").stderr
    assert "the variable LEAK, features" in shown and "claude-safe trust" in shown
    assert 'RUN echo "$WHO" >/who' in ours.cli("trust", "--yes").stdout
    assert "Port 18123 of the task is at" in ours.cli("new", "task").stderr
    ours.await_state("idle")
    assert ours.inside("cat made; echo $MODE$LEAK; test ! -e /app/.env") == "walrus\none\ntest"
    assert "Building" not in ours.cli("new", "same").stderr
    ours.sh("echo changed >a.txt")
    ours.new("changed")
    assert ours.inside("cat /app/a.txt", "changed") == "changed"
    ours.sh("echo 'RUN echo oh no; false' >>.devcontainer/Dockerfile")
    assert "claude-safe trust" in ours.cli("config").stderr
    ours.cli("trust", "--yes")
    before = ours.traces()
    assert "  oh no\n" in ours.refused("new", "broken")
    assert ours.traces() == before


def test_a_build_uses_only_the_repos_files(world):
    write_files(world.repo, {".devcontainer.json": '{"build": {"dockerfile": "Dockerfile", "context": ".."}}'})
    assert "lies outside the repo" in world.cli("new", "task").stderr
    write_files(world.repo, {".claude-safe.toml": 'images.dockerfile = "../.gitconfig"'})
    assert "lies outside the repo" in world.refused("trust", "--yes")


def has_tool(world, name):
    world.new(name)
    return world.inside("ls /usr/local/bin", name) == "tool"


def test_what_is_installed_in_place_becomes_the_repos_image_until_reset(world, model):
    world.stand_in_for_claude()
    world.configure('env.forward = ["ANTHROPIC_API_KEY"]')
    world.cli("--raw", "--", "-c", "sudo touch /usr/local/bin/tool")
    world.cli("-d")
    world.cli("stop")
    assert not has_tool(world, "before") and "saved" not in world.cli("image", "ls").stdout
    terminal = world.terminal().see("$")
    world.inside("sudo touch /usr/local/bin/tool; echo $ANTHROPIC_API_KEY | tee ~/key /tmp/key", ".")
    terminal.detach()
    assert has_tool(world, "after")
    tag = next(one["tag"] for one in json.loads(world.cli("image", "ls", "--json").stdout) if one["is_current"])
    assert world.sh(f"docker save {tag} | grep -acF {KEY} || true") == "0"
    other = world.make_repo("other")
    world.new(cwd=other)
    assert world.inside("ls /usr/local/bin", cwd=other) == ""
    world.cli("image", "reset")
    world.cli("stop")
    assert not has_tool(world, "reset")


def test_a_hundred_saves_stay_below_the_layer_limit(world):
    for number in range(100):
        world.cli("new", "task", "-d")
        world.inside(f"sudo touch /opt/{number}")
        world.cli("image", "save", "task")
        world.cli("rm", "task")
    world.new()
    assert world.inside("ls /opt | wc -l") == "100"
    image = world.docker("inspect", "--format={{.Image}}", *world.containers())
    assert int(world.docker("inspect", "--format={{len .RootFS.Layers}}", image)) <= 40
    world.cli("rm", "task")
    world.cli("image", "reset")


@pytest.mark.on("bubblewrap")
def test_bubblewrap_has_no_image(world):
    world.new()
    assert "needs no image" in world.cli("image", "build").stdout
    assert "bubblewrap.toolchains" in world.refused("image", "save", "task")
    assert "needs an engine" in world.refused("new", "other", env={"CLAUDE_SAFE_IMAGES_TOOLSETS": "go"})
