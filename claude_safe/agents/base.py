"""What claude-safe needs to know about an agent."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from claude_safe.guest import layout

PROMPT = f"{layout.INBOX}/prompt"
PLACEHOLDER = "claude-safe-placeholder-the-real-key-stays-outside"


class Secret(NamedTuple):
    """Requests to the relay's `/<route>/` go to `upstream`, with this header added."""

    route: str
    upstream: str
    header: str
    value: str


class Login(NamedTuple):
    source: str  # where it came from, in the user's words
    env: Mapping[str, str] = {}  # for the sandbox; nothing secret
    secrets: tuple[Secret, ...] = ()  # for the gateway alone
    exposed: Mapping[str, str] = {}  # secret, and yet readable in the sandbox


class Run(NamedTuple):
    """How the agent is to run in one task."""

    directory: str
    args: tuple[str, ...]
    has_prompt: bool
    unattended: bool  # without permission prompts


class Agent(Protocol):
    name: str
    program: str  # empty when there is nothing to install
    version: str
    key_variable: str
    login_hint: str

    def login(self, environ: Mapping[str, str]) -> Login | None:
        """The user's credentials, if they have any."""

    def install(self, into: Path, machine: str) -> None:
        """Put the program, built for Linux on `machine`, at `into/bin/<program>`."""

    def home_files(self, run: Run) -> dict[str, str]:
        """What a new task's home starts with."""

    def inbox_files(self, run: Run) -> dict[str, str]:
        """What the agent may read and not change."""

    def script(self, run: Run) -> str:
        """Shell code that starts the agent with the prompt the first time, and resumes it after that."""


def set_state(state: str) -> str:
    """Shell code that reports a state."""
    return f"echo {state} >{layout.STATE}"
