"""install, uninstall, doctor, completion, help and --dry-run."""

import json
import re
import tomllib
from contextlib import suppress

import pytest

from support.world import KEY


def commands(world, *group):
    listing = world.cli(*group, "--help").stdout.partition("Commands:\n")[2]
    return re.findall(r"^  (\S+)", listing, re.MULTILINE)


def test_every_command_has_help_with_an_example(world):
    for command in commands(world):
        for words in ([command], *([command, inner] for inner in commands(world, command))):
            assert f"claude-safe {' '.join(words)}" in world.cli(*words, "--help").stdout.partition("Example")[2]
    assert re.fullmatch(r"claude-safe \d+\.\d+\.\d+\n", world.cli("--version").stdout)


@pytest.mark.contract
def test_doctor_demonstrates_the_boundary_and_leaves_nothing(world):
    before = world.traces()
    findings = json.loads(world.cli("doctor", "--json").stdout)
    assert [(f["status"], f["detail"][:12]) for f in findings if f["check"] == "boundary"] == [
        ("ok", "out of reach")
    ] * 4
    assert world.traces() == before


@pytest.mark.on("bubblewrap")
def test_doctor_notices_a_hole(world):
    world.sh("mkdir ~/scratch")
    world.configure('bubblewrap.toolchains = ["~/scratch"]')
    shown = world.cli("doctor", env={"TMPDIR": str(world.home / "scratch")}, code=1).stdout
    assert "Not shown to be out of reach: a file on the host." in shown


def test_doctor_gives_a_remedy_for_each_failure_and_no_secret(world):
    env = {"DOCKER_HOST": "unix:///nowhere", "CLAUDE_SAFE_RUNTIME": "docker", "CLAUDE_SAFE_AGENT": None}
    findings = json.loads(world.cli("doctor", "--json", env=env, code=1).stdout)
    assert {f["check"] for f in findings if f["status"] == "failed" and f["remedy"]} == {"runtime", "logins"}
    shown = world.cli("doctor", env={"ANTHROPIC_API_KEY": KEY}).stdout
    assert "ANTHROPIC_API_KEY, kept outside" in shown and KEY not in shown


def test_dry_runs_change_nothing_and_show_no_secret(world):
    path = world.new()
    world.commit_inside()
    assert "1 commit" in world.cli("rm", "task", "--dry-run").stdout
    before, env = world.traces(), {"CLAUDE_CODE_OAUTH_TOKEN": KEY}
    for args in (["new", "other", "-a", "claude"], ["-a", "claude"], ["--raw"], ["start", "task"], ["uninstall"]):
        shown = world.cli(*args, "--dry-run", env=env).stdout
        assert shown and KEY not in shown
    assert "already a task" in world.refused("new", "task", "--dry-run")
    assert world.traces() == before and path.exists()


@pytest.mark.on("bubblewrap")
def test_prune_deletes_a_task_whose_lock_is_still_being_asked_for(world):
    world.new()
    world.cli("rm", "task")
    (lock,) = world.data.glob("trash/*/lock")
    pruning = world.background("prune")
    while pruning.poll() is None:
        with suppress(FileNotFoundError):
            lock.touch()
    assert pruning.returncode == 0, pruning.stdout.read()
    world.cli("prune")
    assert not lock.parent.exists()


def test_the_wizard_starts_from_the_current_values_and_keeps_a_backup(world):
    world.configure('# mine\nruntime = "docker"\nsudo = false\n')
    terminal = world.terminal("install", env={"SHELL": "/bin/bash", "CLAUDE_SAFE_AGENT": None})
    terminal.see("» docker").type("\r").see("» claude").type("\x1b[A").see("» shell").type("\r")
    terminal.see("completion for bash").type("y").see("ready now").type("y")
    assert terminal.finish() == 0
    assert tomllib.loads(world.config.read_text()) == {"runtime": "docker", "sudo": False, "agent": "shell"}
    assert world.config.with_name("config.toml.1.bak").read_text().startswith("# mine")


def test_leaving_the_wizard_writes_nothing(world):
    assert world.terminal("install").see("Where should").type("\x03").finish() == 130
    assert "--yes" in world.refused("install")
    assert not world.config.exists()


@pytest.mark.on("bubblewrap")
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_in_a_real_shell(world, shell):
    world.new("fix-auth")
    for _ in range(2):
        world.cli("install", "--yes", env={"SHELL": f"/bin/{shell}"})
    terminal = world.terminal("-i", program=shell)
    terminal.type("echo ready$?\r" if shell != "fish" else "echo ready$status\r").see("\nready")
    terminal.type("claude-safe mer\t").see("claude-safe merge").type("fi\t").see("merge fix-auth")
    terminal.type("--sq\t").see("fix-auth --squash")


@pytest.mark.on("docker", "bubblewrap")
@pytest.mark.xdist_group("images")  # it frees images that no container has yet
def test_uninstall_removes_all_that_we_made_and_asks_about_unmerged_work(world):
    world.sh("echo 'alias x=y' >~/.bashrc")
    state = "git for-each-ref; cat .git/config ~/.bashrc; ls .git; find ~ -name '*claude-safe*'"
    before = world.sh(state)
    world.cli("install", "--yes", env={"SHELL": "/bin/bash"})
    world.new("clean"), world.new("removed"), world.new()
    world.cli("rm", "removed")
    assert "--yes" in world.refused("uninstall")
    world.commit_inside()
    assert "task task" in world.refused("uninstall", "--yes")
    assert len(world.tasks()) == 2
    world.cli("uninstall", "--force")
    assert (world.sh(state), world.containers()) == (before, [])
