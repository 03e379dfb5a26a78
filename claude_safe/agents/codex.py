"""OpenAI's Codex."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents import base, codex_login, download
from claude_safe.agents.base import (
    PLACEHOLDER,
    SESSION,
    Agent,
    Ledger,
    Login,
    Run,
    Secret,
    choice,
    end_state,
    field,
    set_state,
)
from claude_safe.agents.setup import Setup, read_table
from claude_safe.guest import layout

WHEEL = "openai-codex-cli-bin"
ROUTE, INSIDE_KEY = "openai", "CLAUDE_SAFE_CODEX_KEY"
DROPPED = ("model_provider", "model_providers", "projects", "profile", "profiles", "notify", "chatgpt_base_url")
DROPPED_TOO = ("openai_base_url", "forced_login_method", "cli_auth_credentials_store", "sandbox_mode", "hooks")
HOOKS = {
    "UserPromptSubmit": f"{set_state('working')}; echo {field('session_id')} >{SESSION}; "
    + base.set_report(f'"{field("transcript_path")}"'),
    "PermissionRequest": set_state("waiting", "event"),
    "PreToolUse": choice("request_user_input", set_state("waiting", "event"), set_state("working")),
    "PostToolUse": end_state("waiting", "working"),  # a command may outlast its turn
    "Stop": set_state("idle", "event"),
}


def _directory() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


class Codex(Agent):
    program = "codex"
    version = "0.173.0"
    key_variable = "OPENAI_API_KEY"
    login_hint = "Export OPENAI_API_KEY, or for a subscription run `codex login` on the host."
    system_dir = "/etc/codex"  # hooks from there need no review
    markers = {'"type":"task_started"': "", '"type":"task_complete"': "idle", '"type":"turn_aborted"': "idle"}
    ledger = Ledger("~/.codex/sessions/**/*.jsonl", "payload.info.total_token_usage", ("total_tokens",))

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        file = _directory() / "auth.json"
        config, saved = read_table(_directory() / "config.toml"), read_table(file)
        provider = config.get("model_providers", {}).get(config.get("model_provider"), {})
        upstream = provider.get("base_url") or config.get("openai_base_url") or keys.get("OPENAI_BASE_URL")
        variable = provider.get("env_key", self.key_variable)
        # As on the host, a subscription comes before a key in the environment.
        if saved.get("tokens") and not provider:
            upstream = config.get("chatgpt_base_url", "https://chatgpt.com/backend-api").rstrip("/") + "/codex"
            source, secret = f"the subscription in {file}", Secret(ROUTE, str(file), upstream, renewed_by=self.name)
        elif (
            key := keys.get(variable)
            or provider.get("experimental_bearer_token")
            or (not provider and saved.get(self.key_variable))
        ):
            source = variable if variable in keys else str(_directory())
            secret = Secret(ROUTE, f"Bearer {key}", upstream or "https://api.openai.com/v1", header="authorization")
        else:
            return None
        return Login(source, {INSIDE_KEY: PLACEHOLDER}, (secret,))

    def is_in_use(self, keys: Mapping[str, str]) -> bool:
        return _directory().exists()

    def headers(self, value: str, rejected: Mapping[str, str] | None) -> dict[str, str]:
        return codex_login.headers(Path(value), rejected)

    def latest(self) -> str:
        return download.latest_wheel(WHEEL)

    def install(self, version: str, machine: str, into: Path) -> str:
        (into / "bin").rmdir()
        download.wheel(WHEEL, version, machine, "codex_cli_bin", into)
        return ""

    def set_up(self, setup: Setup, run: Run) -> None:
        import tomli_w

        source = _directory()
        setup.show(source, ".codex", "skills", "prompts", "rules", "agents", "plugins")
        setup.show(setup.home / ".agents", ".agents", "skills", "plugins")
        setup.rules(source / "AGENTS.md", ".codex/AGENTS.md", run.note)
        given = {
            key: value for key, value in read_table(source / "config.toml").items() if key not in DROPPED + DROPPED_TOO
        }
        provider = {"name": "OpenAI", "base_url": f"{layout.RELAY_URL}/{ROUTE}", "env_key": INSIDE_KEY}
        config = {
            "approval_policy": "on-request",
            **setup.portable(given, mcp_servers=1, shell_environment_policy=2),
            "sandbox_mode": "danger-full-access",  # its own sandbox cannot start inside ours
            "check_for_update_on_startup": False,
            "model_provider": "claude-safe",
            "model_providers": {"claude-safe": provider},
            "projects": {run.directory: {"trust_level": "trusted"}},
        }
        setup.files[".codex/config.toml"] = tomli_w.dumps(config)

    def inbox_files(self, run: Run) -> dict[str, str]:
        return {"hooks.json": json.dumps({"hooks": base.command_hooks(HOOKS)})}

    def script(self, run: Run) -> str:
        # Its daemon would add 400 MB to the home.
        flags = ["--no-daemon", *["--dangerously-bypass-approvals-and-sandbox"] * run.unattended]
        return base.launcher(run, ["codex", *flags, *run.args], f"-- {base.prompt_argument(run)}", 'resume "$session"')
