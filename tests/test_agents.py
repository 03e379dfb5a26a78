"""Each real agent, pinned, on a pty, against the mock."""

import json
import time

import pytest

from support.model import DONE
from support.terminal import eventually
from support.world import FIND_KEY, KEY

EDIT = "echo fixed >auth.txt && git add auth.txt && git commit -qm 'Fix the race'"
HEADLESS = {"claude": ["-p"], "codex": ["exec"], "copilot": ["-p"], "pi": ["-p"]}
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.2",
    "copilot": "gpt-5-mini",
    "pi": "anthropic/claude-sonnet-4-5",
}
RULES = {
    "claude": (".claude", "CLAUDE.md"),
    "codex": (".codex", "AGENTS.md"),
    "copilot": (".copilot", "copilot-instructions.md"),
    "pi": (".pi/agent", "AGENTS.md"),
}


@pytest.fixture(params=HEADLESS)
def agent(request, world):
    world.have(request.param)
    world.env["CLAUDE_SAFE_AGENT"] = request.param
    return request.param


@pytest.fixture
def api(request, world, agent):
    if agent == "copilot":
        world.env["COPILOT_GITHUB_TOKEN"] = KEY
        return request.getfixturevalue("internet")
    model = request.getfixturevalue("model")
    if agent == "codex":
        world.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
    return model


def heard(api, text):
    return [turn for turn in api.turns() if any(text in said for said in turn.user_texts)]


def say(terminal, text):
    terminal.type(text).see(text)
    time.sleep(0.3)  # or Enter counts as part of a paste
    terminal.type("\r")


def test_from_the_first_prompt_to_a_resumed_conversation(world, agent, api):
    prompt = f'-fix "it\'s" $HOME `id`;\nRUN: {EDIT}'
    api.flowing.clear()
    terminal = world.terminal("new", "task", "--prompt-file", write(world, prompt))
    eventually(
        lambda: terminal.text and heard(api, prompt), 60, lambda: f"{terminal.text}{[r.path for r in api.requests]}"
    )
    assert world.tasks()["task"]["state"] == "working"
    api.flowing.set()
    terminal.see(DONE)
    world.await_state("idle")
    eventually(lambda: world.sh("git log -1 --format=%s task") == "Fix the race")
    assert all(KEY in str(turn.headers) for turn in api.turns())
    assert world.inside(FIND_KEY, stdin=KEY) == ""

    terminal.detach()
    world.cli("stop", "task")
    count = len(api.turns())
    terminal = world.terminal("start", "task").see(DONE, 60)
    assert (len(api.turns()), world.tasks()["task"]["state"]) == (count, "idle")
    say(terminal, "and now?")
    assert eventually(lambda: terminal.text and heard(api, "and now?"))[0] in heard(api, prompt)
    world.inside("kill -9 $(pgrep -P $(pgrep -f '^sh .*/start.sh$'))")
    world.await_state("exited")


def write(world, prompt):
    (world.root / "prompt").write_text(prompt)
    return str(world.root / "prompt")


def test_the_state_stays_true_after_esc_and_an_api_error(world, agent, api):
    api.flowing.clear()
    terminal = world.terminal("new", "task", "think")
    eventually(lambda: terminal.text and heard(api, "think"), 60, lambda: terminal.text)
    assert world.tasks()["task"]["state"] == "working"
    for _ in range(2 if agent == "copilot" else 1):
        time.sleep(0.2)
        terminal.type("\x1b")
    world.await_state("idle")
    api.flowing.set()
    api.override = lambda request: (
        request.tools and (400, {"type": "error", "error": {"type": "invalid_request_error", "message": "Broken"}})
    )
    time.sleep(1)
    say(terminal.type("\x15"), "fail now")
    terminal.see("Broken", 90)
    world.await_state("idle")


def test_in_place_it_waits_for_permission(world, agent, api):
    if agent == "pi":  # it has no prompts of its own, so an extension asks
        ask = 'export default (pi) => pi.on("tool_call", async (_, { ui }) => { await ui.confirm("Sure?", "") })'
        world.sh(f"mkdir -p ~/.pi/agent/extensions; echo '{ask}' >~/.pi/agent/extensions/ask.js")
    terminal = world.terminal("--", *(["-i"] if agent == "copilot" else []), "RUN: rm -rf a.txt")
    eventually(
        lambda: terminal.text and world.tasks().get(".", {}).get("state") == "waiting", 60, lambda: terminal.text
    )
    assert world.tasks()["."]["question"] == ("Sure?" if agent == "pi" else "Allow rm -rf a.txt?")
    refusal = world.cli("send", ".", "no, do not", code=None).stderr
    assert agent == "claude" or "showing a menu" in refusal  # Claude Code queues it
    time.sleep(3)
    assert world.tasks()["."]["state"] == "waiting" and (world.repo / "a.txt").exists()
    world.cli("send", ".", *(["--key", "Enter"] if agent == "pi" else ["1"]))
    assert world.cli("wait", ".").stdout == ".: idle\n"
    terminal.see(DONE)
    assert not (world.repo / "a.txt").exists()


def test_a_script_takes_turns_with_it(world, agent, api):
    world.new()
    for number in range(2):
        message = f'turn {number}: "it\'s" $HOME; Enter\nC-c\nRUN: sleep 1; touch turn{number}'
        world.cli("send", "task", message)
        world.cli("wait", "task", "--timeout", "60")
        assert (world.path("task") / f"turn{number}").exists(), world.cli("peek", "task").stdout
        assert heard(api, message)
    assert DONE in world.cli("peek", "task").stdout
    world.cli("send", "task", "RUN: sleep 2; touch early")
    eventually(lambda: heard(api, "touch early"))
    world.cli("send", "task", "and this too")
    world.cli("wait", "task", "--timeout", "60")
    assert "and this too" in json.dumps(api.turns()[-1].body)
    world.terminal("dash").see("tokens")


def test_headless_with_a_model_and_the_users_rules_and_skills(world, agent, api):
    directory, rules = RULES[agent]
    skill = "---\nname: walrus\ndescription: Counts tusks\n---\nCount them.\n"
    for path, text in {f"{directory}/{rules}": "Always rhyme.", "dotfiles/walrus/SKILL.md": skill}.items():
        (world.home / path).parent.mkdir(parents=True, exist_ok=True)
        (world.home / path).write_text(text)
    world.sh(f"mkdir ~/{directory}/skills; ln -s ~/dotfiles/walrus ~/{directory}/skills/")
    before = world.sh(f"find ~/{directory} ~/dotfiles -printf '%p %C@\\n'")
    done = world.cli("--raw", "--dangerous", "--model", MODELS[agent], "--", *HEADLESS[agent], "hello")
    assert DONE in done.stdout
    sent = json.dumps(api.turns()[0].body)
    assert all(
        text in sent for text in ("Always rhyme.", "Counts tusks", "claude-safe sandbox", MODELS[agent].split("/")[-1])
    )
    assert world.sh(f"find ~/{directory} ~/dotfiles -printf '%p %C@\\n'") == before


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_a_prompt_too_long_for_an_argument_is_left_in_a_file(world, agent, api):
    world.new("task", "--prompt-file", write(world, "é" * 100_000))
    path = eventually(lambda: heard(api, "in the file"), 60)[0].user_texts[-1].split("file ")[1].split(". ")[0]
    assert world.inside(f"cat {path}") == "é" * 100_000


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_background_work_is_not_idle(world, agent, api):
    world.terminal("new", "task", "RUN: until [ -e go ]; do sleep 0.1; done # in the background").see(DONE, 60)
    time.sleep(1)
    assert world.tasks()["task"]["state"] == "working"
    world.inside("touch go")
    world.await_state("idle")


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_more_agents_run_in_more_windows_and_the_first_has_the_state(world, agent, api):
    world.have("codex")
    world.env |= {"OPENAI_API_KEY": "the-second-key", "OPENAI_BASE_URL": f"{api.url}/v1"}
    world.terminal("new", "task", "hello").see(DONE, 60).detach()
    world.await_state("idle")
    api.flowing.clear()
    for other in ("codex", "claude"):
        world.cli("start", "task", "-a", other, "--", f"review as {other}")
        eventually(lambda other=other: heard(api, f"review as {other}"), 60)
    assert heard(api, "as codex")[0].headers["authorization"] == "Bearer the-second-key"
    assert world.inside("tmux list-windows -F '#W'").split() == ["claude", "codex", "claude"]
    assert world.tasks()["task"]["state"] == "idle"


@pytest.mark.on("bubblewrap")
def test_each_runs_on_bubblewrap(world, agent, api):
    world.terminal("new", "task", f"RUN: {EDIT}").see(DONE, 60)
    eventually(lambda: world.sh("git log -1 --format=%s task") == "Fix the race")
