"""Claude Code."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents import store
from claude_safe.agents.base import PLACEHOLDER, PROMPT, Login, Run, Secret, set_state
from claude_safe.guest import layout

API = "https://api.anthropic.com"
KEYS = {"ANTHROPIC_AUTH_TOKEN": ("authorization", "Bearer {}"), "ANTHROPIC_API_KEY": ("x-api-key", "{}")}
SUBSCRIPTION = "CLAUDE_CODE_OAUTH_TOKEN"
MODELS = ("ANTHROPIC_MODEL", *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU")))
ENV = {
    "IS_SANDBOX": "1",  # or it refuses to skip permissions as uid 0
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
}

# `/clear` starts a new session, so note the current one at each prompt.
SESSION = "~/.claude/claude-safe-session"
NOTE_SESSION = rf"""sed -n 's/.*"session_id":"\([0-9a-f-]*\)".*/\1/p' >{SESSION}"""
HOOKS = {
    "UserPromptSubmit": f"{set_state('working')}; {NOTE_SESSION}",
    "PreToolUse": set_state("working"),
    "PostToolUse": set_state("working"),
    "PermissionRequest": set_state("waiting"),
    "Stop": set_state("idle"),
    "StopFailure": set_state("idle"),
}


class Claude:
    name = program = "claude"
    version = "0.2.205"  # of the maker's wheel, which holds Claude Code 2.1.358
    key_variable = "ANTHROPIC_API_KEY"
    login_hint = f"Export ANTHROPIC_API_KEY, or for a subscription {SUBSCRIPTION} from `claude setup-token`."

    def login(self, environ: Mapping[str, str]) -> Login | None:
        env = ENV | {name: environ[name] for name in MODELS if name in environ}
        for variable, (header, form) in KEYS.items():
            if key := environ.get(variable, "").strip():
                secret = Secret("anthropic", environ.get("ANTHROPIC_BASE_URL") or API, header, form.format(key))
                env |= {variable: PLACEHOLDER, "ANTHROPIC_BASE_URL": f"{layout.RELAY_URL}/{secret.route}"}
                return Login(variable, env, secrets=(secret,))
        # Anthropic's terms reserve a subscription for its own programs, so it goes to Claude Code as it is.
        if token := environ.get(SUBSCRIPTION, "").strip():
            return Login(SUBSCRIPTION, env, exposed={SUBSCRIPTION: token})
        return None

    def install(self, into: Path, machine: str) -> None:
        member = "claude_agent_sdk/_bundled/claude"
        store.take_from_wheel(f"claude-agent-sdk=={self.version}", machine, member, into / "bin/claude")

    def home_files(self, run: Run) -> dict[str, str]:
        answers = {
            "hasCompletedOnboarding": True,
            "projects": {run.directory: {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [PLACEHOLDER[-20:]]},
        }
        # Its own default is a mode in which a model gives the permissions.
        settings = {"permissions": {"defaultMode": "default"}}
        return {".claude.json": json.dumps(answers), ".claude/settings.json": json.dumps(settings)}

    def inbox_files(self, run: Run) -> dict[str, str]:
        hooks = {event: [{"hooks": [{"type": "command", "command": code}]}] for event, code in HOOKS.items()}
        return {"claude.json": json.dumps({"skipDangerousModePermissionPrompt": True, "hooks": hooks})}

    def script(self, run: Run) -> str:
        flags = ["--dangerously-skip-permissions"] if run.unattended else []
        command = shlex.join(["claude", "--settings", f"{layout.INBOX}/claude.json", *flags, *run.args])
        # On stdin a prompt arrives whole, whatever its size, and is never taken for a flag or a subcommand.
        first = f"{command} <{PROMPT}" if run.has_prompt else f"{set_state('idle')}; {command}"
        return f"""\
session=$(cat {SESSION} 2>/dev/null)
if ls ~/.claude/projects/*/"$session".jsonl >/dev/null 2>&1
then {set_state("idle")}; {command} --resume "$session"
else {first}
fi"""
