"""What claude-safe needs to know about an agent."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from claude_safe.agents.setup import Setup
from claude_safe.config.schema import AgentSettings
from claude_safe.guest import layout

PROMPT = f"{layout.INBOX}/prompt"
PLACEHOLDER = "claude-safe-placeholder-the-real-key-stays-outside"
# Only the first agent of a task has these variables, so only it reports.
SESSION = '"${CLAUDE_SAFE_SESSION:-/dev/null}"'
MAX_ARGUMENT = 120 * 1024  # Linux takes 128 KiB


class Secret(NamedTuple):
    """A key that the gateway adds. There are two ways in: `upstream` and `hosts`."""

    route: str
    value: str
    upstream: str = ""  # where requests to the relay's /<route>/ go
    hosts: tuple[str, ...] = ()  # whose TLS the gateway ends
    paths: tuple[str, ...] = ()  # if any, the key goes only on these
    header: str = ""  # is set to the value; without one, the value replaces the placeholder
    placeholder: str = PLACEHOLDER
    renewed_by: str = ""  # the agent whose `headers` turns the value into a live token

    @property
    def url(self) -> str:
        return f"{layout.RELAY_URL}/{self.route}"


class Login(NamedTuple):
    source: str  # where it came from, in the user's words
    env: Mapping[str, str] = {}  # for the sandbox; nothing secret
    secrets: tuple[Secret, ...] = ()  # for the gateway alone
    exposed: Mapping[str, str] = {}  # secret, and yet readable in the sandbox
    shared: bool = False  # the agent keeps it itself, in a directory that its tasks share
    hosts: tuple[str, ...] = ()  # that the agent must reach directly

    @property
    def is_readable_inside(self) -> bool:
        return bool(self.exposed or self.shared)


class Ledger(NamedTuple):
    """Where an agent records its tokens: in files of JSON lines. Paths into a line have dots."""

    files: str = ""
    counts: str = ""
    names: tuple[str, ...] = ()  # of the counts that add up
    key: str = ""  # of the lines in one file that share it, the last holds


class Run(NamedTuple):
    """How the agent is to run in one task."""

    directory: str
    args: tuple[str, ...]
    prompt_size: int  # 0 when there is none
    unattended: bool  # without permission prompts
    note: str  # for the agent, on where it is


class Agent(Protocol):
    name: str
    settings: AgentSettings
    program: str = ""  # empty when there is nothing to install
    version: str = ""  # the one that this release is tested with
    key_variable: str = ""
    login_hint: str = ""
    sign_in: tuple[str, ...] = ()  # its own command, for a login that tasks share
    system_dir: str = ""  # where it wants its inbox files, if not in the inbox
    # What the last of these in its own report means. Hooks miss Esc and errors.
    markers: Mapping[str, str] = {}
    ledger: Ledger = Ledger()
    follows_updates: bool = True

    def __init__(self, name: str, settings: AgentSettings) -> None:
        self.name = name
        self.settings = settings

    def login(self, keys: Mapping[str, str], shared: Path) -> Login | None:
        """The user's credentials, if they have any. `keys` is the environment, and then the keyring."""

    def signing_in(self) -> Login:
        """The shared login that `sign_in` makes."""
        return Login("", shared=True)

    def is_in_use(self, keys: Mapping[str, str]) -> bool:
        """Whether the user has chosen this agent, as opposed to having a key that it could use."""
        return self.key_variable in keys

    def headers(self, value: str, rejected: Mapping[str, str] | None) -> dict[str, str]:
        """For a Secret that it renews. `rejected` are those that have just got a 401."""
        return {}

    def latest(self) -> str:
        return self.version

    def install(self, version: str, machine: str, into: Path) -> str:
        """Put the program, built for Linux on `machine`, at `into/bin/`. Or return a script for that."""
        return ""

    def set_up(self, setup: Setup, run: Run) -> None:
        """What its home starts with: the user's rules, settings and skills, and the answers to its dialogs."""

    def inbox_files(self, run: Run) -> dict[str, str]:
        """What it may read and not change."""
        return {}

    def script(self, run: Run) -> str:
        """Shell code that starts the agent with the prompt the first time, and resumes it after that."""


def swapped(variable: str, value: str, hosts: Sequence[str]) -> Secret:
    """A variable that holds a placeholder, which becomes real on requests to these hosts."""
    return Secret(variable, value, hosts=tuple(hosts), placeholder=f"claude-safe-placeholder-for-{variable}-0")


def inbox(agent: Agent) -> str:
    return f"{layout.INBOX}/agents/{agent.name}/files"


def set_state(state: str, detail: str = "") -> str:
    """`detail` names a shell variable: a hook's event, or an exit status. See guest/status.py."""
    return f"""printf '%s\\n' "{state}{detail and f" ${detail}"}" >"${{CLAUDE_SAFE_STATE:-/dev/null}}\""""


def end_state(states: str, following: str) -> str:
    """Only from one of these states, which have | between them."""
    return f'! grep -qsE "^({states})" "$CLAUDE_SAFE_STATE" || {set_state(following)}'


def set_report(path: str) -> str:
    """Shell code that names the file in which `markers` are found."""
    return f'[ -z "$CLAUDE_SAFE_STATE" ] || ln -sf {path} {layout.REPORT}'


def field(name: str) -> str:
    """Shell code for a plain string in a hook's JSON, which is in $event."""
    return rf"""$(printf %s "$event" | sed -n 's/.*"{name}": *"\([^"]*\)".*/\1/p')"""


def choice(sign: str, then: str, otherwise: str) -> str:
    """Shell code that goes by whether $event holds the sign."""
    return f"case $event in *{shlex.quote(sign)}*) {then};; *) {otherwise};; esac"


def command_hooks(scripts: Mapping[str, str]) -> dict[str, object]:
    """In Claude Code's shape, which Codex shares."""
    return {
        event: [{"hooks": [{"type": "command", "command": f"event=$(cat); {code}"}]}] for event, code in scripts.items()
    }


def prompt_argument(run: Run) -> str:
    """Shell code for the prompt as one word. One that is too long for that is left for the agent to read."""
    if run.prompt_size > MAX_ARGUMENT:
        return shlex.quote(f"Your instructions are in the file {PROMPT}. Read all of it, then follow them.")
    return '"${prompt%.}"'


def launcher(run: Run, plain: Sequence[str] | str, first: str, resume: str, exists: str = "true") -> str:
    """`first` and `resume` follow the plain command. `resume` and `exists` may use $session."""
    command = plain if isinstance(plain, str) else shlex.join(plain)
    # The dot keeps the prompt's last newlines.
    start = (
        f"prompt=$(cat {PROMPT}; echo .); {command} {first}" if run.prompt_size else f"{set_state('opened')}; {command}"
    )
    return f"""\
session=$(cat {SESSION} 2>/dev/null)
if [ -n "$session" ] && {exists}
then {set_state("opened")}; {command} {resume}
else {start}
fi"""
