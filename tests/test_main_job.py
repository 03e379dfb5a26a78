"""The README's session, with the real Claude Code on a pty."""

import pytest

from support.terminal import eventually
from support.world import FIND_KEY, KEY

EDIT = "echo fixed >auth.txt && git add auth.txt && git commit -qm 'Fix the race'"


@pytest.fixture
def claude(world, model):
    del world.env["CLAUDE_SAFE_AGENT"]
    return world


@pytest.mark.also_as_root
@pytest.mark.contract
def test_from_new_to_merge(claude, model):
    prompt = f"fix the JWT refresh race\nRUN: {EDIT}"
    terminal = claude.terminal("new", "fix-auth", prompt).see("The mock is done", 90)
    assert prompt in model.turns()[0].user_texts
    assert {request.headers["x-api-key"] for request in model.requests} == {KEY}
    assert claude.inside(FIND_KEY, "fix-auth", stdin=KEY) == ""
    assert claude.run(["grep", "-rlF", "--exclude-dir=agents", KEY, claude.data], code=1).stdout == ""
    claude.await_state("idle", "fix-auth")
    assert terminal.detach() == 0

    claude.cli("new", "add-tests", "-d")
    assert list(claude.tasks()) == ["fix-auth", "add-tests"]
    claude.terminal("start", "fix-auth").see("The mock is done").drop()

    claude.cli("merge", "fix-auth", "--squash")
    assert claude.sh("git log --format=%s; cat auth.txt; git status --short") == "Fix the race\nfirst\nfixed"
    claude.cli("rm", "fix-auth")
    assert list(claude.tasks()) == ["add-tests"]


def test_the_conversation_survives_stop_and_the_trash(claude, model):
    claude.terminal("new", "task", "remember the walrus").see("The mock is done", 90).detach()
    claude.cli("stop", "task")
    claude.terminal("start", "task").see("remember the walrus").detach()
    claude.cli("rm", "task")
    claude.cli("restore", "task")
    terminal = claude.terminal("start", "task").see("remember the walrus")
    assert len(model.turns()) == 1, "the prompt was replayed"
    terminal.type("and now?").see("and now?").type("\r")
    eventually(lambda: len(model.turns()) == 2)
    assert {"remember the walrus", "and now?"} <= set(model.turns()[1].user_texts)


def test_claude_gets_every_byte_of_any_prompt(claude, model):
    prompts = ["doctor", '-p "it\'s" $HOME `id` \\n\n\ttwo;', "line é 日本\n" * 15000 + "end;"]
    for number, prompt in enumerate(prompts):
        claude.cli("new", f"t{number}", "-d", "--prompt-file", "-", stdin=prompt)
        eventually(lambda: any(prompt in turn.user_texts for turn in model.turns()), 60)  # noqa: B023


def test_in_place_claude_asks_permission_unless_dangerous(claude, model):
    terminal = claude.terminal("--", "RUN: touch made").see("Do you want to proceed", 30)
    claude.await_state("waiting", ".")
    terminal.drop()
    assert not (claude.repo / "made").exists()
    done = claude.cli("--raw", "--dangerous", "--", "-p", "RUN: touch made")
    assert done.stdout.strip() == "The mock is done."
    assert (claude.repo / "made").exists()
