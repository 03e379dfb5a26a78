"""Finds out, once, what an image or a host offers."""

import re
from collections.abc import Iterable

NEEDS = {"Python": (3, 9), "git": (2, 38), "tmux": (3, 2)}
SCRIPT = """\
uname -m; python3 -V; git --version; tmux -V
for program; do command -v "$program" >/dev/null && echo "has $program"; done; true"""


def lacking(report: str, tools: Iterable[str] = NEEDS) -> str:
    """The first thing that the guest needs and SCRIPT did not find."""
    for tool in tools:
        oldest = NEEDS[tool]
        found = re.search(rf"^{tool} \D*(\d+)\.(\d+)", report, re.MULTILINE)
        if not found or (int(found[1]), int(found[2])) < oldest:
            return f"{tool} {oldest[0]}.{oldest[1]} or newer"
    return ""


def programs(report: str) -> tuple[str, ...]:
    return tuple(re.findall(r"^has (\S+)", report, re.MULTILINE))
