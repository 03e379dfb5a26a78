"""A project's set-up, and the caches that its tasks share."""

import os

import pytest

from claude_safe.system import write_files
from support.site import SITE

pytestmark = pytest.mark.on("bubblewrap")
PACKAGE = '{"name": "app", "version": "1.0.0", "dependencies": {"tusk": "1.0.0"}}'
PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["tusk"]\n'
HAS_TUSK = "ls -d .venv/lib/*/site-packages/tusk-1.dist-info"
# Each one's files, the command that makes its lockfile, and the proof that it is installed.
PROJECTS = {
    "npm": (
        {"package.json": PACKAGE},
        "npm install --package-lock-only --no-audit",
        "ls node_modules/tusk/package.json",
    ),
    "pnpm": ({"package.json": PACKAGE}, "pnpm install --lockfile-only", "ls node_modules/tusk/package.json"),
    "uv": ({"pyproject.toml": PROJECT}, "uv lock", HAS_TUSK),
    "pip": ({"requirements.txt": "tusk\n"}, "true", HAS_TUSK),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_eight_tasks_install_by_the_lockfile_and_nothing_of_it_lands(world, site, tool):
    files, lock, proof = PROJECTS[tool]
    lab = os.environ["LAB"]
    world.env["PATH"] += f":{lab}/tools/node_modules/.bin"
    registries = f'UV_INDEX_URL = "{SITE}/simple"\nnpm_config_registry = "{SITE}/npm"\nUV_PYTHON = "/usr/bin/python3"'
    world.configure(f'bubblewrap.toolchains = ["{lab}/venv", "{lab}/tools"]\n[env.set]\n{registries}')
    write_files(world.repo, files)
    world.cli("--raw", "--", "-c", f"{lock}; git add .; git commit -qm lock")
    names = [f"t{number}" for number in range(8)]
    assert [run.wait() for run in [world.background("new", name, f"{proof} >~/proof") for name in names]] == [0] * 8
    for name in names:
        world.await_state("idle", name, seconds=90)
        assert world.inside("cat ~/proof; git status --short", name).count("\n") == 0
        assert "tusk" in world.inside("cat ~/proof", name)
    assert world.cli("diff", "t0").stdout == ""

    site[1].seen.clear()
    world.new()
    world.await_state("idle")
    world.inside(f"{proof}; test ! -e .pnpm-store")
    assert not [path for path in site[1].seen if path.endswith(".tgz")]
    assert not (world.home / ".npm").exists() and not (world.home / ".cache").exists()


def test_a_failed_set_up_is_shown_keeps_its_log_and_leaves_a_shell(world):
    write_files(world.repo, {".claude-safe.toml": 'setup = "echo preparing; test -e ~/mended; echo ready"'})
    terminal = world.terminal("new", "task", "echo agent $((6 * 7))").see("preparing").see("The set-up failed")
    assert (world.tasks()["task"]["state"], world.tasks()["task"]["problems"]) == ("exited", ["setup-failed"])
    assert world.inside("cat ~/.claude-safe/setup.log") == "preparing" and "agent 42" not in terminal.text
    terminal.see("$").type("touch ~/mended; resume-agent\r").see("ready").see("agent 42")
    assert world.tasks()["task"]["problems"] == []


def test_cmux_setup_runs_once_and_never_in_place(world):
    world.sh("mkdir .cmux; echo 'echo ran >>log' >.cmux/setup; git add .; git commit -qm setup")
    path = world.new()
    world.await_state("idle")
    world.cli("stop", "task")
    world.cli("start", "task")
    world.cli("-d")
    world.await_state("idle"), world.await_state("idle", ".")
    assert (path / "log").read_text() == "ran\n" and not (world.repo / "log").exists()


def test_caches_belong_to_one_repo_and_prune_frees_them(world):
    other = world.make_repo("other")
    world.new(), world.new("second"), world.new(cwd=other)
    world.inside("mkdir -p $GOMODCACHE; head -c 3000000 /dev/zero >$GOMODCACHE/f; chmod 500 $GOMODCACHE")
    assert world.inside("ls $GOMODCACHE", "second") == "f"
    assert world.inside("ls /claude-safe/cache", cwd=other) == ""
    assert "caches" not in world.cli("prune").stdout
    world.cli("stop", "task", "second")
    assert ", 3 MB" in world.cli("prune").stdout
    assert world.inside("ls /claude-safe/cache") == ""
