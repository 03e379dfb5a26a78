"""Where credentials come from, and how they are renewed."""

import base64
import json
import time

import pytest

from claude_safe.system import write_files
from support.model import DONE
from support.terminal import eventually
from support.world import FIND_KEY, KEY

UNAUTHORISED = (401, {"type": "error", "error": {"type": "authentication_error", "message": "Expired"}})


def statuses(world, **options):
    shown = world.cli("auth", "status", "--json", **options).stdout
    assert KEY not in shown
    return {row["agent"]: (row["source"], row["readable_inside"]) for row in json.loads(shown) if row["source"]}


def test_with_no_default_the_agent_that_is_set_up_is_used(world):
    del world.env["CLAUDE_SAFE_AGENT"]
    assert all(f"  {name}: Export" in world.refused("new", "task") for name in ("claude", "codex", "copilot", "pi"))
    for variable, agent in {"ANTHROPIC_API_KEY": "claude", "OPENAI_API_KEY": "codex", "GEMINI_API_KEY": "pi"}.items():
        assert f" {agent}\n" in world.cli("new", "task", "--dry-run", env={variable: KEY}).stdout
    world.sh("mkdir ~/.codex")
    world.env |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    assert "Several agents are set up: claude, codex" in world.refused("new", "task")
    world.terminal("new", "task", "--dry-run").see("Which agent?").type("\x1b[B\r").see("CODEX_KEY")


def test_a_stored_key_is_private_and_can_be_forgotten(world):
    assert "not a key" in world.refused("auth", "add", "codex", stdin="two words")
    world.cli("auth", "add", "codex", stdin=f"\ufeff{KEY}\r\n")
    assert world.config.with_name("keys.json").stat().st_mode & 0o777 == 0o600
    assert statuses(world)["codex"] == ("OPENAI_API_KEY", False)
    assert statuses(world, env={"CLAUDE_CODE_OAUTH_TOKEN": KEY})["claude"] == ("CLAUDE_CODE_OAUTH_TOKEN", True)
    world.cli("auth", "remove", "codex")
    assert statuses(world) == {}
    assert KEY not in world.terminal("auth", "login", "pi").see("API_KEY:").type(f"{KEY}\r").see("only you").text


@pytest.mark.on("bubblewrap")
def test_a_keyring_is_used_where_there_is_one(world):
    world.env["PYTHON_KEYRING_BACKEND"] = "keyrings.alt.file.PlaintextKeyring"
    assert "your keyring" in world.cli("auth", "add", "claude", stdin=KEY).stdout
    assert KEY not in world.config.with_name("keys.json").read_text()
    assert "claude" in statuses(world)
    world.cli("uninstall", "--yes")
    world.run(["keyring", "get", "claude-safe", "ANTHROPIC_API_KEY"], code=1)


@pytest.mark.on("bubblewrap")
def test_a_locked_keyring_keeps_nobody_out_of_a_running_task(world):
    unlocked = {"PYTHON_KEYRING_BACKEND": "keyrings.alt.file.PlaintextKeyring"}
    world.configure('secrets.TOKEN = ["one.example"]')
    world.cli("auth", "add", "TOKEN", stdin=KEY, env=unlocked)
    world.new(env=unlocked)
    assert "placeholder" in world.inside("echo $TOKEN")


def test_a_refused_key_shows_and_recovers_in_the_same_task(world, model):
    world.have("claude")
    model.override = lambda request: request.headers.get("x-api-key") != "a-new-key" and UNAUTHORISED
    terminal = world.terminal("new", "task", "-a", "claude", "hello")
    eventually(lambda: terminal.text and world.tasks().get("task", {}).get("problems") == ["needs-auth"], 60)
    world.cli("auth", "add", "claude", stdin="a-new-key", env={"ANTHROPIC_API_KEY": None})
    eventually(lambda: terminal.type("go\r") and not time.sleep(1) and DONE in terminal.text, 60, lambda: terminal.text)
    eventually(lambda: world.tasks()["task"]["problems"] == [])


def token(name, seconds):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + seconds, "name": name}).encode())
    return f"e30.{claims.decode().rstrip('=')}.signature"


@pytest.mark.parametrize("seconds_left", [-5, 3600], ids=["expired", "revoked"])
def test_five_codex_tasks_refresh_a_subscription_once_and_the_host_keeps_it(world, internet, seconds_left):
    world.have("codex")
    file, fresh = world.home / ".codex/auth.json", token("fresh", 3600)
    file.parent.mkdir()
    tokens = {"access_token": token("old", seconds_left), "refresh_token": KEY, "account_id": "account"}
    file.write_text(json.dumps({"auth_mode": "chatgpt", "tokens": tokens}))
    file.chmod(0o600)

    def answer(request):
        if request.path == "/oauth/token":
            return 200, {"access_token": fresh, "refresh_token": "the-next"}
        return request.headers.get("authorization") != f"Bearer {fresh}" and UNAUTHORISED

    internet.override = answer
    runs = [world.background("--raw", "-a", "codex", "--", "exec", "hello") for _ in range(5)]
    assert all(DONE in run.communicate()[0] for run in runs)
    assert [r.body["refresh_token"] for r in internet.requests if r.path == "/oauth/token"] == [KEY]
    assert (internet.turns()[-1].path, internet.turns()[-1].headers["chatgpt-account-id"]) == (
        "/backend-api/codex/responses",
        "account",
    )
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == "the-next"
    assert file.stat().st_mode & 0o777 == 0o600
    world.new("task", "-a", "codex")
    assert world.inside(FIND_KEY, stdin=f"{fresh}\nthe-next") == ""


def test_a_claude_subscription_is_signed_in_once_and_the_hosts_is_never_touched(world, internet):
    world.have("claude")
    world.sh(f"mkdir ~/.claude; echo {KEY} >~/.claude/.credentials.json; chmod 0 ~/.claude/.credentials.json")
    assert "claude-safe auth login claude" in world.refused("new", "task", "-a", "claude")

    def answer(request):
        if request.path.endswith("/oauth/token"):
            is_refresh = request.body["grant_type"] == "refresh_token"
            grant = {"access_token": f"sk-ant-oat01-{is_refresh}", "refresh_token": f"refresh-{is_refresh}"}
            return 200, {**grant, "expires_in": 28800, "scope": "user:inference user:profile"}
        account = {"uuid": "u", "email": "me@example.com", "email_address": "me@example.com"}
        profile = {"account": account, "organization": {"uuid": "o", "organization_type": "claude_max"}}
        return "/oauth/" in request.path and (200, profile)

    internet.override = answer
    terminal = world.terminal("auth", "login", "claude").see("Paste code", 60)
    terminal.type("the-code#the-state\r").see("Signed in for all tasks")
    assert statuses(world) == {"claude": ("a subscription that all tasks share", True)}

    store = world.data / "logins/claude/.credentials.json"
    saved = json.loads(store.read_text())
    store.write_text(json.dumps({"claudeAiOauth": {**saved["claudeAiOauth"], "expiresAt": 1}}))
    for number in range(5):
        world.background("new", f"t{number}", "-a", "claude", f"hello {number}")
    eventually(lambda: len({turn.user_texts[-1] for turn in internet.turns()}) == 5, 90)
    assert {turn.headers["authorization"] for turn in internet.turns()} == {"Bearer sk-ant-oat01-True"}
    assert sum(request.body.get("grant_type") == "refresh_token" for request in internet.requests) == 1
    world.new("plain")
    world.inside("test ! -e /claude-safe/logins", "plain")
    world.cli("auth", "remove", "claude")
    assert statuses(world) == {}


def test_copilots_token_from_gh_goes_only_on_its_own_paths(world, internet):
    world.have("copilot")
    world.sh(f"mkdir -p ~/.config/gh; printf 'github.com:\\n  oauth_token: {KEY}\\n' >~/.config/gh/hosts.yml")
    world.new("task", "-a", "copilot")
    paths = {"/copilot_internal/user": True, "/user/repos": False, "/copilot_internal/user/../../user": False}
    for path, is_keyed in paths.items():
        world.inside(
            f'curl -sS --path-as-is -H "Authorization: Bearer $COPILOT_GITHUB_TOKEN" -A test https://api.github.com{path}'
        )
        sent = [request for request in internet.requests if request.headers.get("user-agent") == "test"][-1]
        assert (KEY in sent.headers["authorization"]) == is_keyed, path


def company_gateways(url):
    provider = f'model_provider = "corp"\n[model_providers.corp]\nbase_url = "{url}/corp"\nenv_key = "CORP_KEY"\n'
    models = {"corp": {"baseUrl": f"{url}/corp", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "m"}]}}
    copilot = {"COPILOT_PROVIDER_BASE_URL": f"{url}/corp", "COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_MODEL": "m"}
    claude = {"env": {"ANTHROPIC_BASE_URL": f"{url}/corp", "ANTHROPIC_AUTH_TOKEN": KEY}}
    return {
        "claude": ({".claude/settings.json": json.dumps(claude)}, {}),
        "codex": ({".codex/config.toml": provider}, {"CORP_KEY": KEY}),
        "copilot": ({}, copilot),
        "pi": ({".pi/agent/models.json": json.dumps({"providers": models})}, {}),
    }


@pytest.mark.parametrize("agent", company_gateways(""))
def test_a_company_gateway_works_and_its_key_stays_outside(world, model, agent):
    world.have(agent)
    files, env = company_gateways(model.url)[agent]
    world.env |= {"ANTHROPIC_API_KEY": None, "ANTHROPIC_BASE_URL": None, **env}
    write_files(world.home, files)
    world.terminal("new", "task", "-a", agent, "hello").see(DONE, 60)
    assert model.turns()[0].path.startswith("/corp/") and model.turns()[0].headers["authorization"] == f"Bearer {KEY}"
    assert world.inside(FIND_KEY, stdin=KEY) == ""


def test_vertex_is_signed_in_the_gateway(world, model):
    world.have("claude")
    world.sh(f"mkdir ~/bin; printf '#!/bin/sh\\necho {KEY}' >~/bin/gcloud; chmod +x ~/bin/gcloud")
    world.env |= {"PATH": f"{world.home}/bin:{world.env['PATH']}", "CLAUDE_CODE_USE_VERTEX": "1"}
    world.env |= {"ANTHROPIC_VERTEX_PROJECT_ID": "mine", "ANTHROPIC_VERTEX_BASE_URL": f"{model.url}/v1"}
    world.terminal("new", "task", "-a", "claude", "hello").see(DONE, 60)
    assert model.turns()[0].headers["authorization"] == f"Bearer {KEY}"
    assert "no such route" in world.inside(
        "curl -sS $ANTHROPIC_VERTEX_BASE_URL/projects/mine/locations/global/datasets"
    )


def test_bedrock_takes_a_key_that_stays_outside_or_an_opt_in(world, model):
    world.have("claude")
    world.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_ACCESS_KEY_ID": "AKIADUMMY", "AWS_SECRET_ACCESS_KEY": KEY}
    assert "expose_cloud_keys" in world.refused("new", "task", "-a", "claude")
    world.cli("config", "set", "agents.claude.expose_cloud_keys", "true")
    assert statuses(world)["claude"] == ("AWS_ACCESS_KEY_ID", True)
    world.env |= {"AWS_BEARER_TOKEN_BEDROCK": KEY, "ANTHROPIC_BEDROCK_BASE_URL": model.url}
    world.new("task", "-a", "claude", "hello")
    sent = eventually(lambda: [request for request in model.turns() if "/invoke" in request.path], 60)[0]
    assert sent.headers["authorization"] == f"Bearer {KEY}"
    assert world.inside(FIND_KEY, stdin=KEY) == ""
