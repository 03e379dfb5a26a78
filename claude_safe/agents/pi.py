"""Pi. It runs on Bun, which its own releases are built with, so the sandbox needs no particular Node."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from claude_safe.agents import base, download, pi_assets
from claude_safe.agents.base import PLACEHOLDER, Agent, Ledger, Login, Run, Secret
from claude_safe.agents.setup import Setup, read_table
from claude_safe.guest import layout

PACKAGE, BUN_VERSION = "@earendil-works/pi-coding-agent", "1.5.0"
# Each provider's variable and API. The first two also take the user's own base URL.
PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com"),
    "openai": ("OPENAI_API_KEY", "https://api.openai.com/v1"),
    "google": ("GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"),
    "openrouter": ("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "deepseek": ("DEEPSEEK_API_KEY", "https://api.deepseek.com"),
    "groq": ("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "xai": ("XAI_API_KEY", "https://api.x.ai/v1"),
}
SHOWN = ("APPEND_SYSTEM.md", "SYSTEM.md", "agents", "extensions", "skills", "themes", "prompts", "keybindings.json")
EXTENSION = """\
import { writeFileSync } from "node:fs";

const note = (file, text = "") => file && writeFileSync(file, `${text}\\n`);
const STATES = { agent_start: "working", agent_settled: "idle" };

export default function (pi) {
  const report = (state) => note(process.env.CLAUDE_SAFE_STATE, state);
  for (const [provider, baseUrl] of Object.entries(JSON.parse(process.env.CLAUDE_SAFE_PI_ROUTES ?? "{}"))) {
    pi.registerProvider(provider, { baseUrl });
  }
  for (const [event, state] of Object.entries(STATES)) pi.on(event, () => report(state));
  pi.on("ui_prompt_start", (event) => report(`waiting ${JSON.stringify(event)}`));
  pi.on("ui_prompt_end", (_, context) => report(context.isIdle() ? "idle" : "working"));
  pi.on("turn_end", (_, { sessionManager }) => note(process.env.CLAUDE_SAFE_SESSION, sessionManager.getSessionFile()));
}
"""


def _directory() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent")


def _route(provider: str) -> str:
    return "pi_" + re.sub(r"\W", "_", provider, flags=re.ASCII)


def _resolved(value: Any, keys: Mapping[str, str]) -> str:
    """A value that starts with ! is a shell command, which we do not run."""
    if not isinstance(value, str) or value.startswith("!"):
        return ""
    return keys.get(value.strip("${}"), "") if value.startswith("$") else value


class Pi(Agent):
    program = "pi"
    version = "1.11.0"
    key_variable = "ANTHROPIC_API_KEY"
    login_hint = "Export a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY."
    ledger = Ledger("~/.pi/agent/sessions/**/*.jsonl", "message.usage", ("totalTokens",), "id")

    def _providers(self, keys: Mapping[str, str]) -> Iterator[tuple[str, Secret]]:
        saved, custom = (
            read_table(_directory() / "auth.json"),
            read_table(_directory() / "models.json").get("providers", {}),
        )
        for name in {**PROVIDERS, **custom}:
            variable, api = PROVIDERS.get(name, ("", ""))
            own = custom.get(name, {})
            key = (
                _resolved(saved.get(name, {}).get("key"), keys)
                or _resolved(own.get("apiKey"), keys)
                or keys.get(variable)
            )
            upstream = own.get("baseUrl") or keys.get(f"{name.upper()}_BASE_URL") or api
            if key and upstream:
                yield name, Secret(_route(name), key, upstream)

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        found = dict(self._providers(keys))
        env = {PROVIDERS[name][0]: PLACEHOLDER for name in found if name in PROVIDERS}
        env |= {
            "PI_OFFLINE": "1",
            "CLAUDE_SAFE_PI_KEY": PLACEHOLDER,
            "CLAUDE_SAFE_PI_ROUTES": json.dumps({n: s.url for n, s in found.items() if n in PROVIDERS}),
        }
        return Login(f"keys for {', '.join(found)}", env, tuple(found.values())) if found else None

    def is_in_use(self, keys: Mapping[str, str]) -> bool:
        return _directory().exists()

    def latest(self) -> str:
        return download.latest_npm(PACKAGE)

    def install(self, version: str, machine: str, into: Path) -> str:
        bun = f"@oven/bun-linux-{'x64' if machine == 'x86_64' else machine}"
        download.npm([f"{PACKAGE}@{version}", f"{bun}@{BUN_VERSION}"], machine, into)
        (into / f"node_modules/{bun}/bin/bun").chmod(0o755)
        entry = json.loads((into / f"node_modules/{PACKAGE}/package.json").read_bytes())["bin"]["pi"]
        # A project's own .env and bunfig.toml are not for Pi.
        command = f'"$modules/{bun}/bin/bun" --no-env-file --config=/dev/null "$modules/{PACKAGE}/{entry}"'
        (into / "bin/pi").write_text(f'#!/bin/sh\nmodules=${{0%/*}}/../node_modules\nexec {command} "$@"\n')
        (into / "bin/pi").chmod(0o755)
        return ""

    def set_up(self, setup: Setup, run: Run) -> None:
        source = _directory()
        if self.settings.assets:
            setup.show(pi_assets.unpacked(self.settings, setup.cache), ".pi/agent", *SHOWN)
        setup.show(source, ".pi/agent", *SHOWN)
        setup.show(setup.home / ".agents", ".agents", "skills")
        setup.rules(source / "AGENTS.md", ".pi/agent/AGENTS.md", run.note)
        providers = read_table(source / "models.json").get("providers", {})
        routed = {
            name: {**own, "baseUrl": f"{layout.RELAY_URL}/{_route(name)}", "apiKey": "$CLAUDE_SAFE_PI_KEY"}
            for name, own in providers.items()
        }
        setup.files[".pi/agent/settings.json"] = json.dumps(
            setup.portable(read_table(source / "settings.json")), indent=2
        )
        setup.files[".pi/agent/models.json"] = json.dumps(
            {"providers": setup.portable({"models": routed}, models=1).get("models", {})}
        )

    def inbox_files(self, run: Run) -> dict[str, str]:
        return {"claude-safe.js": EXTENSION}

    def script(self, run: Run) -> str:
        command = ["pi", "--approve", "--extension", f"{base.inbox(self)}/claude-safe.js", *run.args]
        # A leading @ would name a file, and `pi update` takes no flags before it.
        first = f'-- "$(head -c1 {base.PROMPT} | tr -dc @ | tr @ " ")"{base.prompt_argument(run)}'
        is_subcommand = run.args[:1] and run.args[0] in ("install", "remove", "uninstall", "update", "list", "config")
        return base.launcher(
            run, ["pi", *run.args] if is_subcommand else command, first, '--session "$session"', '[ -e "$session" ]'
        )
