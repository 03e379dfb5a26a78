"""A login shell that first runs the prompt as a script. It needs no model and no download."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents.base import PROMPT, Login, Run, set_state


class Shell:
    name = "shell"
    program = version = key_variable = login_hint = ""

    def login(self, environ: Mapping[str, str]) -> Login:
        return Login("none needed")

    def install(self, into: Path, machine: str) -> None:
        pass

    def home_files(self, run: Run) -> dict[str, str]:
        return {}

    def inbox_files(self, run: Run) -> dict[str, str]:
        return {}

    def script(self, run: Run) -> str:
        once = f'[ -e ~/.prompted ] || {{ : >~/.prompted; "$SHELL" -l {PROMPT}; }}\n' if run.has_prompt else ""
        return f'{once}{set_state("idle")}\n"$SHELL" -l {shlex.join(run.args)}'
