"""Settings and trust."""

import json
from pathlib import Path

import pytest

from claude_safe.config import edit

pytestmark = pytest.mark.on("bubblewrap")


def sources(world, **options):
    entries = json.loads(world.cli("config", "--json", **options).stdout)
    return {entry["key"]: (entry["value"], entry["source"]) for entry in entries}


def test_the_example_is_current_and_holds_the_defaults(world):
    example = Path("config.example.toml").read_text()
    assert example == edit.example(), "run: claude-safe config example >config.example.toml"
    defaults = {key: value for key, (value, _) in sources(world).items()}
    world.configure(
        "\n".join(line.removeprefix("# ") for line in example.splitlines() if " = " in line or line[:1] == "[")
    )
    assert {key: value for key, (value, _) in sources(world).items()} == defaults


def test_each_layer_overrides_the_one_before(world):
    env = {"CLAUDE_SAFE_AGENT": None}
    assert sources(world, env=env)["agent"] == ("", "default")
    world.configure('agent = "mine"')
    assert sources(world, env=env)["agent"] == ("mine", str(world.config))
    world.cli("config", "set", "--repo", "agent", "theirs")
    assert sources(world, env=env)["agent"] == ("theirs", str(world.repo / ".claude-safe.toml"))
    assert sources(world)["agent"] == ("shell", "CLAUDE_SAFE_AGENT")
    assert "no agent 'flag'" in world.refused("new", "task", "-a", "flag")


def test_xdg_variables_and_data_dir_are_honoured(world):
    env = {"XDG_CONFIG_HOME": str(world.root / "c"), "XDG_DATA_HOME": str(world.root / "d")}
    assert world.cli("config", "path", env=env).stdout == f"{world.root}/c/claude-safe/config.toml\n"
    assert f"{world.root}/d/claude-safe/tasks" in world.cli("new", "task", "--dry-run", env=env).stdout
    world.configure('data_dir = "~/tasks here"')
    assert world.new().is_relative_to(world.home / "tasks here")


def test_set_keeps_comments_and_links(world):
    world.configure("")
    world.sh(f"printf '# mine\\n[limits]\\ncpus = 2 # enough\\n' >~/dot.toml; ln -sf ~/dot.toml {world.config}")
    world.cli("config", "set", "sudo", "false")
    world.cli("config", "set", "bubblewrap.toolchains", '~/a, ~/"b"')
    world.cli("config", "set", "limits.pids", "100")
    world.cli("config", "unset", "limits.pids")
    text = (world.home / "dot.toml").read_text()
    assert "# mine" in text and "# enough" in text and "pids" not in text
    assert world.cli("config", "get", "sudo").stdout == "false\n"
    assert sources(world)["bubblewrap.toolchains"][0] == ["~/a", '~/"b"']
    assert "Did you mean 'podman'" in world.refused("config", "set", "runtime", "pdman")
    assert (world.home / "dot.toml").read_text() == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'runtim = "docker"', "no setting 'runtim'.\nDid you mean 'runtime'?"),
        (b'Runtime = "docker"', "Did you mean 'runtime'?"),
        (b"[limit]\npids = 100", "Did you mean 'limits.pids'?"),
        (b"[limits]\nsudo = false", "Move 'sudo' above"),
        (b'sudo = "no"', "'sudo' cannot be 'no'"),
        (b"limits.pids = 1", "'limits.pids' cannot be 1"),
        (b"runtime = docker", "not valid TOML"),
        (b"x = " + b"[" * 5000, "not valid TOML"),
        ("sudo = false".encode("utf-16"), "not UTF-8"),
        (b"#" * 300_000, "at most 256 KiB"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_mistake_names_the_file_and_the_remedy(world, content, message):
    world.configure("")
    world.config.write_bytes(content)
    shown = world.refused("ls")
    assert str(world.config) in shown and message in shown


def test_a_file_from_windows_reads_the_same(world):
    world.configure("")
    world.config.write_bytes(b"\xef\xbb\xbf\r\nsudo = false\r\n\r\n[limits]\r\npids = 100\r\n")
    world.cli("config", "set", "limits.cpus", "2")
    assert [sources(world)[key][0] for key in ("sudo", "limits.pids", "limits.cpus")] == [False, 100, 2]


def test_an_unreadable_file_is_never_taken_for_the_defaults(world):
    world.configure("sudo = false")
    world.config.chmod(0)
    assert "cannot be read" in world.refused("ls")
    world.config.chmod(0o600)
    world.config.parent.chmod(0)
    assert "cannot be read" in world.refused("ls")
    world.config.parent.chmod(0o700)


def test_a_broken_config_spares_stop_doctor_config_and_help(world):
    world.configure('data_dir = "~/elsewhere"')
    world.new()
    world.configure('data_dir = "~/elsewhere"\ntypo = 1')
    for command in (["ls"], ["new", "other"], ["rm", "task"], ["start", "task"]):
        assert "typo" in world.refused(*command)
    assert "Stopped" in world.cli("stop", "task").stdout
    assert "typo" in world.cli("doctor", code=1).stdout
    assert "typo" in world.cli("config").stderr
    world.cli("new", "--help")
    world.cli("config", "unset", "typo")
    world.cli("ls")


def test_edit_starts_from_the_example_and_checks_the_result(world):
    assert "typo" in world.cli("config", "edit", env={"EDITOR": "sed -i '1a typo = 1'"}).stderr
    assert '# runtime = "auto"' in world.config.read_text()


def test_what_a_repo_opens_waits_for_trust_which_follows_the_content(world):
    world.sh("mkdir ~/tools ~/.ssh; touch ~/tools/x ~/.ssh/x")
    project = world.repo / ".claude-safe.toml"
    project.write_text('bubblewrap.toolchains = ["~/tools"]\n')
    assert "claude-safe trust" in world.cli("new", "before").stderr
    world.inside("! ls ~/tools/x", "before")
    assert "--yes" in world.refused("trust")
    assert world.terminal("trust").see("~/tools").see("Allow it?").type("y").finish() == 0
    project.write_text('# A comment, and a setting that needs no trust.\nagent = "shell"\n' + project.read_text())
    world.new("after")
    world.inside("ls ~/tools/x", "after")
    assert str(world.repo) in world.cli("trust", "--list").stdout

    project.write_text('bubblewrap.toolchains = ["~/tools", "~/.ssh"]\n')
    assert sources(world)["bubblewrap.toolchains"] == ([], "default")
    world.cli("trust", "--yes")
    world.cli("trust", "--revoke")
    assert sources(world)["bubblewrap.toolchains"] == ([], "default")


def test_a_repos_file_is_never_read_from_a_task(world):
    path = world.new()
    world.inside("echo 'broken' >.claude-safe.toml")
    assert list(world.tasks(cwd=path)) == ["task"]


def test_a_repo_cannot_name_the_hosts_files(world):
    (world.repo / ".claude-safe.toml").write_text('tmux_conf = "~/.ssh/id_rsa"')
    assert "a repo cannot set 'tmux_conf'" in world.refused("ls")
    world.sh("ln -sf ~/.gitconfig .claude-safe.toml")
    assert "symbolic link" in world.refused("config", "set", "--repo", "agent", "shell")


def test_the_users_own_tmux_conf_is_read(world):
    world.sh("echo 'set -g status-right mine' >~/tmux.conf")
    world.configure('tmux_conf = "~/tmux.conf"')
    world.terminal("new", "task").see("mine")
