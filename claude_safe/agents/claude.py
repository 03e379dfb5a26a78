"""Claude Code."""

import json
import os
import shlex
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents import base, claude_cloud, download
from claude_safe.agents.base import (
    PLACEHOLDER,
    PROMPT,
    SESSION,
    Agent,
    Ledger,
    Login,
    Run,
    Secret,
    choice,
    field,
    set_state,
)
from claude_safe.agents.setup import Setup, read_table
from claude_safe.guest import layout

WHEEL = "claude-agent-sdk"
KEYS = {"ANTHROPIC_AUTH_TOKEN": ("authorization", "Bearer {}"), "ANTHROPIC_API_KEY": ("x-api-key", "{}")}
TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
HOSTS = ("api.anthropic.com", "platform.claude.com", "claude.ai")
MODELS = ("ANTHROPIC_MODEL", *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU")))
ENV = {
    "IS_SANDBOX": "1",  # or it refuses to skip permissions as uid 0
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
}
SHOWN = ("skills", "commands", "agents", "rules", "output-styles", "plugins", "hooks", "scripts", "bin")
# These would log in by other means, or nest a second sandbox.
DROPPED = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "forceLoginMethod", "forceLoginOrgUUID", "sandbox")
OURS = ("ANTHROPIC_", "AWS_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_SKIP_", "HTTP_", "HTTPS_", "NO_PROXY", "NODE_EXTRA_CA")
ACCEPTED = ("hasTrustDialogAccepted", "hasClaudeMdExternalIncludesApproved", "hasClaudeMdExternalIncludesWarningShown")
TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
HOOKS = {
    # `/clear` starts a new session, so note the current one at each prompt.
    "UserPromptSubmit": f"{set_state('working')}; echo {field('session_id')} >{SESSION}",
    "PermissionRequest": set_state("waiting", "event"),
    "PostToolUse": set_state("working"),
    "Stop": choice('"background_tasks":[{', set_state("background"), set_state("idle", "event")),
    "StopFailure": choice("authentication_failed", set_state("needs-auth"), set_state("turn-failed")),
}


def _directory() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


class Claude(Agent):
    program = "claude"
    version = "0.2.205"  # of the maker's wheel, which holds Claude Code 2.1.358
    key_variable = "ANTHROPIC_API_KEY"
    login_hint = "Export ANTHROPIC_API_KEY, or for a subscription run `claude-safe auth login claude`."
    sign_in = ("claude", "auth", "login")
    markers = {'"status":"busy"': "working", '"status":"waiting"': "waiting", '"status":"idle"': "idle"}
    ledger = Ledger("~/.claude/projects/**/*.jsonl", "message.usage", TOKENS, "message.id")

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        settings = read_table(_directory() / "settings.json").get("env") or {}
        keys = ChainMap(keys, {name: str(value) for name, value in settings.items() if value})  # type: ignore[arg-type]
        env = ENV | {name: keys[name] for name in MODELS if name in keys}
        if cloud := claude_cloud.login(keys, self.settings.expose_cloud_keys):
            return cloud._replace(env={**env, **cloud.env})
        for variable, (header, form) in KEYS.items():
            if variable in keys:
                upstream = keys.get("ANTHROPIC_BASE_URL", f"https://{HOSTS[0]}")
                secret = Secret("anthropic", form.format(keys[variable]), upstream, header=header)
                return Login(variable, env | {variable: PLACEHOLDER, "ANTHROPIC_BASE_URL": secret.url}, (secret,))
        # Anthropic's terms reserve a subscription for its own programs, so we never read, swap or refresh one.
        if TOKEN in keys:
            return Login(TOKEN, env, exposed={TOKEN: keys[TOKEN]}, hosts=HOSTS)
        return (
            self.signing_in()._replace(env=env | dict(self.signing_in().env))
            if os.path.lexists(shared / ".credentials.json")
            else None
        )

    def signing_in(self) -> Login:
        env = ENV | {"CLAUDE_SECURESTORAGE_CONFIG_DIR": f"{layout.LOGINS}/{self.name}"}
        return Login("a subscription that all tasks share", env, shared=True, hosts=HOSTS)

    def is_in_use(self, keys: Mapping[str, str]) -> bool:
        return any(name in keys for name in (*KEYS, TOKEN)) or _directory().exists()

    def headers(self, value: str, rejected: Mapping[str, str] | None) -> dict[str, str]:
        return claude_cloud.google_headers(rejected)

    def latest(self) -> str:
        return download.latest_wheel(WHEEL)

    def install(self, version: str, machine: str, into: Path) -> str:
        download.wheel(WHEEL, version, machine, "claude_agent_sdk/_bundled", into / "bin")
        return ""

    def set_up(self, setup: Setup, run: Run) -> None:
        source = _directory()
        setup.show(source, ".claude", *SHOWN, "*.sh", "*.py", "*.js", "*.md", "keybindings.json")
        setup.rules(source / "CLAUDE.md", ".claude/CLAUDE.md", run.note)
        given = {key: value for key, value in read_table(source / "settings.json").items() if key not in DROPPED}
        given["env"] = {
            name: value for name, value in (given.get("env") or {}).items() if not name.upper().startswith(OURS)
        }
        settings = setup.portable(given, env=1, hooks=2, permissions=2)
        # Its own default is a mode in which a model gives the permissions.
        settings["permissions"] = {"defaultMode": "default", **settings.get("permissions", {})}
        state = read_table(
            source / ".claude.json" if "CLAUDE_CONFIG_DIR" in os.environ else setup.home / ".claude.json"
        )
        answers = {
            **setup.portable(
                {key: state[key] for key in ("mcpServers", "theme", "editorMode") if key in state}, mcpServers=1
            ),
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "projects": {run.directory: dict.fromkeys(ACCEPTED, True)},
            "customApiKeyResponses": {"approved": [PLACEHOLDER[-20:]]},
        }
        setup.files |= {".claude.json": json.dumps(answers), ".claude/settings.json": json.dumps(settings, indent=2)}

    def inbox_files(self, run: Run) -> dict[str, str]:
        settings = {"skipDangerousModePermissionPrompt": True, "enableAllProjectMcpServers": run.unattended}
        return {"settings.json": json.dumps({**settings, "hooks": base.command_hooks(HOOKS)})}

    def script(self, run: Run) -> str:
        flags = [
            "--settings",
            f"{base.inbox(self)}/settings.json",
            *["--dangerously-skip-permissions"] * run.unattended,
        ]
        # It keeps its status in a file that is named after its process.
        wrapper = ["sh", "-c", base.set_report("~/.claude/sessions/$$.json") + '; exec "$@"', "sh"]
        exists = 'ls ~/.claude/projects/*/"$session".jsonl >/dev/null 2>&1'
        # On stdin a prompt arrives whole, whatever its size, and is never taken for a flag or a subcommand.
        return base.launcher(
            run, shlex.join([*wrapper, "claude", *flags, *run.args]), f"<{PROMPT}", '--resume "$session"', exists
        )
