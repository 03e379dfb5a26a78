"""A login shell that first runs the prompt as a script. It needs no model and no download."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from claude_safe.agents.base import PROMPT, SESSION, Agent, Login, Run, end_state, set_state

# In bash, each command is a turn.
HOOKS = {
    "PS0": f"$({set_state('working')})".replace("\\", "\\\\"),
    "PROMPT_COMMAND": end_state("working|waiting", "idle"),
}


class Shell(Agent):
    def login(self, keys: Mapping[str, str], shared: Path) -> Login:
        return Login("none needed")

    def script(self, run: Run) -> str:
        first = f'echo ran >{SESSION}; {set_state("working")}; "$SHELL" -l {PROMPT}; {set_state("idle")}'
        start = f"if [ -s {SESSION} ] || [ {run.prompt_size} = 0 ]; then {set_state('opened')}; else {first}; fi"
        hooks = " ".join(f"{name}={shlex.quote(code)}" for name, code in HOOKS.items())
        return f'{start}\n{hooks} "$SHELL" -l {shlex.join(run.args)}'
