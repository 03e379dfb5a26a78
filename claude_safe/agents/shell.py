"""A login shell that first runs the prompt as a script. It needs no model and no download."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents.base import PROMPT, SESSION, Agent, Login, Run, set_state


class Shell(Agent):
    def login(self, keys: Mapping[str, str], shared: Path) -> Login:
        return Login("none needed")

    def script(self, run: Run) -> str:
        once = f'[ -s {SESSION} ] || {{ echo ran >{SESSION}; "$SHELL" -l {PROMPT}; }}\n' if run.prompt_size else ""
        return f'{once}{set_state("idle")}\n"$SHELL" -l {shlex.join(run.args)}'
