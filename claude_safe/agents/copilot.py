"""GitHub's Copilot CLI."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents import base, download
from claude_safe.agents.base import PLACEHOLDER, SESSION, Agent, Ledger, Login, Run, Secret, field, set_state
from claude_safe.agents.setup import Setup, read_table
from claude_safe.config import vault

TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
STAND_IN = "gho_" + PLACEHOLDER.replace("-", "")  # it checks the prefix
# The token can do anything on GitHub, so it goes only where Copilot itself needs it.
# Not /agents/*, which starts jobs on any repo, nor the path that hands out a second token.
ACCOUNT = ("user", "managed_settings", "team_customizations", "content_exclusion")
MODELS = ("/models*", "/auto*", "/chat/completions", "/responses", "/v1/messages*", "/embeddings")
PATHS = {
    "api.github.com": tuple(f"/copilot_internal/{name}" for name in ACCOUNT),
    "*.githubcopilot.com": (*MODELS, "/mcp/readonly", "/agents/swe/internal/memory/v0/enabled"),
}
PROVIDER = "COPILOT_PROVIDER_"
ENV = {"COPILOT_AUTO_UPDATE": "false"}
HOOKS = {
    "userPromptSubmitted": f"{set_state('working')}; id={field('sessionId')}; echo $id >{SESSION}; "
    + base.set_report("~/.copilot/session-state/$id/events.jsonl"),
    "agentStop": set_state("idle"),
}


def _directory() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")


class Copilot(Agent):
    program = "copilot"
    version = "1.0.102"
    key_variable = TOKENS[0]
    login_hint = "Export COPILOT_GITHUB_TOKEN, or run `copilot login` or `gh auth login` on the host."
    markers = {
        '{"type":"user.message"': "working",
        '{"type":"permission.requested"': "waiting",
        '{"type":"permission.completed"': "working",
        '"toolName":"ask_user"': "waiting",
        '{"type":"assistant.turn_start"': "working",
        '{"type":"assistant.turn_end"': "",
        '{"type":"abort"': "idle",
        '{"type":"session.error"': "idle",
    }
    ledger = Ledger("~/.copilot/session-state/*/events.jsonl", "data.usage", ("inputTokens", "outputTokens"), "id")

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        if upstream := keys.get(f"{PROVIDER}BASE_URL"):
            secret = Secret("provider", keys.get(f"{PROVIDER}API_KEY", PLACEHOLDER), upstream)
            env = {
                name: keys[name] for name in (f"{PROVIDER}TYPE", f"{PROVIDER}WIRE_API", "COPILOT_MODEL") if name in keys
            }
            env |= {f"{PROVIDER}BASE_URL": secret.url, f"{PROVIDER}API_KEY": PLACEHOLDER, "COPILOT_OFFLINE": "true"}
            return Login(f"{PROVIDER}API_KEY", ENV | env, (secret,))
        source, token = self._token(keys)
        secrets = tuple(
            Secret(host, token, hosts=(host,), paths=paths, placeholder=STAND_IN) for host, paths in PATHS.items()
        )
        return Login(source, ENV | {TOKENS[0]: STAND_IN}, secrets) if token else None

    def _token(self, keys: Mapping[str, str]) -> tuple[str, str]:
        if variable := next((name for name in TOKENS if name in keys), None):
            return variable, keys[variable]
        state = read_table(_directory() / "config.json")
        if user := state.get("lastLoggedInUser") or state.get("last_logged_in_user"):
            account = f"{user.get('host')}:{user.get('login')}"
            in_file = state.get("copilotTokens") or state.get("copilot_tokens") or {}
            if token := in_file.get(account) or vault.from_keyring("copilot-cli", account):
                return "Copilot's own login", token
        asked = shutil.which("gh") and subprocess.run(["gh", "auth", "token"], capture_output=True, text=True, cwd="/")
        return "`gh auth token`", asked.stdout.strip() if asked and not asked.returncode else ""

    def is_in_use(self, keys: Mapping[str, str]) -> bool:
        return TOKENS[0] in keys or f"{PROVIDER}BASE_URL" in keys or _directory().exists()

    def latest(self) -> str:
        return download.latest_npm("@github/copilot")

    def install(self, version: str, machine: str, into: Path) -> str:
        package = f"@github/copilot-linux-{download.NPM_CPUS.get(machine, machine)}"
        download.npm([f"{package}@{version}"], machine, into)
        (into / "bin/copilot").symlink_to(f"../node_modules/{package}/copilot")
        return ""

    def set_up(self, setup: Setup, run: Run) -> None:
        source = _directory()
        setup.show(source, ".copilot", "skills", "agents", "instructions", "installed-plugins")
        setup.show(setup.home / ".agents", ".agents", "skills")
        setup.rules(source / "copilot-instructions.md", ".copilot/copilot-instructions.md", run.note)
        hooks = {event: [{"type": "command", "bash": f"event=$(cat); {code}"}] for event, code in HOOKS.items()}
        plugins = {key: value for key, value in read_table(source / "config.json").items() if key == "installedPlugins"}
        files = {
            "config.json": {**plugins, "trustedFolders": [run.directory], "askedSetupTerminals": ["tmux"]},
            "settings.json": {**setup.portable(read_table(source / "settings.json")), "banner": "never"},
            "mcp-config.json": {
                "mcpServers": {},
                **setup.portable(read_table(source / "mcp-config.json"), mcpServers=1),
            },
            "hooks/claude-safe.json": {"version": 1, "hooks": hooks},
        }
        setup.files |= {f".copilot/{name}": json.dumps(content, indent=2) for name, content in files.items()}

    def script(self, run: Run) -> str:
        command = ["copilot", *["--yolo"] * run.unattended, *run.args]
        return base.launcher(run, command, f"--interactive={base.prompt_argument(run)}", '--resume="$session"')
