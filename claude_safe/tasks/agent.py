"""Gets one agent ready to run in a task: its program, the user's set-up, and the script that starts it."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from claude_safe import agents
from claude_safe.agents import mirror, store
from claude_safe.agents.base import Agent, Run, set_state
from claude_safe.agents.setup import Setup
from claude_safe.config.schema import Config
from claude_safe.guest import layout
from claude_safe.sandbox.spec import Base
from claude_safe.system import Say, write_files
from claude_safe.tasks import openings, toolchain
from claude_safe.tasks.record import Task
from claude_safe.tasks.throwaway import workshop

NOTE = """\
# You are in a claude-safe sandbox

{place} You can install things and run anything here; the user's machine is out of reach.
Your network goes through a proxy. If it answers 403, do not look for a way around: ask the user to run the
`claude-safe net allow` line in its answer. Keys here are placeholders that work as they are. `git fetch` works and
`git push` does not."""
SET_UP = f"""\
if [ ! -e ~/.claude-safe/set-up ]; then
    {set_state("setting-up")}
    sh {layout.INBOX}/guest/setup.sh || {{ {set_state("setup-failed")}; exit 1; }}
    : >~/.claude-safe/set-up; {set_state("starting")}
fi"""
IN_WORKTREE = "You work in your own git worktree. Commit on its branch; the user reviews and merges it."
IN_PLACE = "You work on the user's real files. Stay on the branch that is checked out."


def install(config: Config, name: str, base: Base, say: Say) -> Path | None:
    """Nothing, if the sandbox has the program already."""
    agent = agents.find(name, config)
    if not agent.program or (agent.program in base.programs and not agent.settings.version):
        return None
    return store.install(config, agent, base.machine, say, workshop(config, say))


def provide(task: Task, config: Config, name: str, base: Base, say: Say) -> None:
    """Put it on the sandbox's PATH, at today's version."""
    directory, link = install(config, name, base, say), task.live_dir / "in/programs" / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    if directory:
        link.symlink_to(f"{layout.AGENTS}/{directory.name}/bin")


def is_unattended(task: Task, config: Config) -> bool:
    """The sandbox stands in for permission prompts only while its boundary is whole."""
    return task.dangerous or not (task.in_place or openings.describe(config))


def write(
    task: Task, config: Config, name: str, say: Say, args: tuple[str, ...] | None = None, dangerous: bool = False
) -> str:
    """With `args` it is one more agent, beside the task's first. Returns its window."""
    agent, is_first, prompt = agents.find(name, config), args is None, task.live_dir / "in/prompt"
    note = NOTE.format(place=IN_PLACE if task.in_place else IN_WORKTREE)
    size = prompt.stat().st_size if is_first and prompt.exists() else 0
    run = Run(
        task.path, task.agent_args if args is None else args, size, dangerous or is_unattended(task, config), note
    )
    setup = Setup(name, config.data_path / "cache")
    agent.set_up(setup, run)
    mirror.refresh(config.data_path / "setups" / name, setup)
    _tell_once(setup, say)
    window = name if is_first else f"{name}+"
    directory = task.live_dir / "in/agents"
    shutil.rmtree(directory / name / "home", ignore_errors=True)
    write_files(directory / name / "home", {path: task.localised(text) for path, text in setup.files.items()})
    write_files(directory / name / "files", agent.inbox_files(run) if is_first or name != task.agent else {})
    write_files(
        directory / window,
        {"start.sh": _script(agent, run, setup, window, is_first and toolchain.needs_set_up(task, config))},
    )
    return window


def _tell_once(setup: Setup, say: Say) -> None:
    told, text = setup.cache / f"{setup.name}.notices", "\n".join(setup.notices)
    if text != (told.read_text() if told.exists() else ""):
        for notice in setup.notices[:20]:
            say(notice)
        told.write_text(text)


def _script(agent: Agent, run: Run, setup: Setup, window: str, sets_up: bool) -> str:
    """The home is filled from inside, since the host must not open one that a sandbox has had."""
    done = f"~/.claude-safe/{agent.name}"
    is_first = window == agent.name
    lines = [
        "trap : INT QUIT",  # Ctrl-C is the agent's to handle
        f"[ ! -e {layout.LIVE}/env-{window} ] || . {layout.LIVE}/env-{window}",
        f"export CLAUDE_SAFE_STATE={layout.STATE} CLAUDE_SAFE_SESSION={done}/session" if is_first else "",
        set_state("starting"),
        f"[ -e {done} ] || {{ mkdir -p {done}; {_fill_home(agent, setup.files)}; }}",
        SET_UP if sets_up else "",
        *_links(agent, setup.trees),
        agent.script(run),
        f"status=$?; {set_state('exited', 'status')}; exit $status",
    ]
    return "".join(f"{line}\n" for line in lines if line)


def _fill_home(agent: Agent, files: Mapping[str, str]) -> str:
    return f"cp -R {layout.INBOX}/agents/{agent.name}/home/. ~" if files else ":"


def _links(agent: Agent, trees: Mapping[str, list[Path]]) -> list[str]:
    """Each entry of a directory gets its own link, so that the agent can add more beside them."""
    lines = []
    for target, sources in trees.items():
        source = shlex.quote(f"{layout.SETUPS}/{agent.name}/{target}")
        if sources[-1].is_dir():
            place = shlex.quote(target)
            lines.append(
                f'set -- {source}/*; [ ! -e "$1" ] || {{ mkdir -p ~/{place}; ln -s "$@" ~/{place} 2>/dev/null; }}'
            )
        else:
            lines.append(f"[ ! -e {source} ] || ln -s {source} ~/{shlex.quote(target)} 2>/dev/null")
    return lines
