"""Notifications, with nobody attached."""

import json
import time

import pytest

from support.terminal import eventually

QUESTION = "$(touch ~/ran) `touch ~/ran` <b>&</b> \\n?"


@pytest.fixture
def told(world):
    """The events that the user's command has heard of."""
    command = 'echo "$CLAUDE_SAFE_TASK $CLAUDE_SAFE_EVENT" >>~/told'
    world.configure(f"[notify]\ncommand = '{command}'\n")
    (world.home / "told").touch()
    return lambda: (world.home / "told").read_text().splitlines()


@pytest.mark.on("docker", "tunnel")
def test_each_event_is_told_once(world, told):
    typist = world.terminal("new", "quiet").see("quiet idle").type("sleep 0.3\r").see("working").see("idle")
    time.sleep(1)
    typist.detach()
    world.new("task", "echo waiting >$CLAUDE_SAFE_STATE; read -r x")
    eventually(told)
    world.kill_service("worker")
    time.sleep(2)
    world.cli("send", "task", "go")
    eventually(lambda: len(told()) == 2)
    world.cli("send", "task", "true")
    eventually(lambda: len(told()) == 3)
    world.cli("send", "task", "exit 1")
    eventually(lambda: len(told()) == 4)
    world.cli("rm", "task")
    world.kill_sandboxes()
    eventually(lambda: len(told()) == 5)
    time.sleep(1)
    assert told() == ["task waiting", "task finished", "task finished", "task failed", "quiet failed"]


def test_the_agents_words_stay_text_in_every_way(world, model):
    desktop = world.home / "bin/notify-send"
    desktop.parent.mkdir()
    desktop.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >~/desktop\n')
    desktop.chmod(0o755)
    world.env |= {"PATH": f"{desktop.parent}:{world.env['PATH']}", "CLAUDE_SAFE_NOTIFY_WEBHOOK": f"{model.url}/s3cret"}
    world.configure(f"[notify]\ncommand = 'printf %s \"$CLAUDE_SAFE_MESSAGE\" >~/said'\nntfy = '{model.url}/topic'\n")
    (world.root / "prompt").write_text(f"cat >$CLAUDE_SAFE_STATE <<'END'\nwaiting {QUESTION}\nEND\nsleep 100")
    script = f"claude-safe new task -d --prompt-file {world.root}/prompt; sleep 100"
    terminal = world.terminal("-c", script, program="sh")
    ntfy, webhook = eventually(lambda: len(model.requests) == 2 and model.requests)

    assert terminal.text and terminal.output.count(b"\a") == 1
    assert ntfy.content.decode() == (world.home / "said").read_text() == f"app: 'task' is waiting. {QUESTION}"
    assert [webhook.body[key] for key in ("task", "event", "detail")] == ["task", "waiting", QUESTION]
    assert (world.home / "desktop").read_text().endswith("&lt;b&gt;&amp;&lt;/b&gt; \\\\n?\n")
    assert not (world.home / "ran").exists()
    assert "s3cret" not in json.dumps([path.read_text() for path in world.data.glob("tasks/*/task.json")])


def test_a_repo_cannot_set_the_command(world):
    world.sh("printf '[notify]\\ncommand = \"touch ran\"\\n' >.claude-safe.toml")
    assert "a repo cannot set 'notify.command'" in world.refused("ls")
