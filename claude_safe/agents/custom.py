"""An agent that the user describes under [agents.NAME]."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents.base import PROMPT, SESSION, Agent, Login, Run, launcher, prompt_argument, set_state, swapped
from claude_safe.config.schema import AgentSettings
from claude_safe.errors import Error
from claude_safe.system import digest


class Custom(Agent):
    follows_updates = False

    def __init__(self, name: str, settings: AgentSettings) -> None:
        super().__init__(name, settings)
        if not settings.command:
            raise Error(f"[agents.{name}] has no command.", "Add one. docs/agents.md has an example.")
        self.program = name if settings.install else ""
        self.version = digest(settings.install)[:8]
        self.key_variable = next(iter(settings.secrets), "")
        self.login_hint = f"Export {', '.join(settings.secrets)}, or store it with `claude-safe auth add`."

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        if any(variable not in keys for variable in self.settings.secrets):
            return None
        secrets = tuple(swapped(name, keys[name], hosts) for name, hosts in self.settings.secrets.items())
        env = {secret.route: secret.placeholder for secret in secrets}
        return Login(", ".join(env) or "none needed", env, secrets, hosts=self.settings.hosts)

    def install(self, version: str, machine: str, into: Path) -> str:
        return self.settings.install

    def script(self, run: Run) -> str:
        first = self.settings.prompt.replace("{prompt}", prompt_argument(run)).replace("{file}", PROMPT)
        # It need not report its state, so silence is no sign of a dialog.
        state = set_state("working") if run.prompt_size else ":"
        command = f"echo ran >{SESSION}; {state}; {self.settings.command} {shlex.join(run.args)}"
        return launcher(run, command, first, self.settings.resume)
