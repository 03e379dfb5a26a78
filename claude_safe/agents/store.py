"""Agents are installed once per version and platform, in a store that sandboxes mount read-only."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from claude_safe.agents.base import Agent
from claude_safe.config.schema import Config
from claude_safe.system import Say, locked, write_atomically

# Runs a script in a throwaway sandbox, in which the directory is writable and is $PREFIX.
Workshop = Callable[[str, Path], object]


def _history_file(config: Config, agent: Agent) -> Path:
    return config.data_path / "agents" / f".{agent.name}.json"


def history(config: Config, agent: Agent) -> list[str]:
    """The version that new tasks get, and then the one before it."""
    file = _history_file(config, agent)
    chosen = json.loads(file.read_bytes()) if file.exists() and agent.follows_updates else []
    return list(dict.fromkeys(filter(None, [config.agent_settings(agent.name).version, *chosen, agent.version])))


def switch(config: Config, agent: Agent, version: str) -> None:
    write_atomically(_history_file(config, agent), json.dumps([version, history(config, agent)[0]]).encode())


def location(config: Config, agent: Agent, machine: str, version: str = "") -> Path:
    return config.data_path / "agents" / f"{agent.name}-{version or history(config, agent)[0]}-{machine}"


def install(
    config: Config, agent: Agent, machine: str, say: Say, workshop: Workshop, version: str = "", then: str = ""
) -> Path:
    """The agent's directory. It appears whole or not at all, and only if the script `then` passes."""
    version = version or history(config, agent)[0]
    directory = location(config, agent, machine, version)
    if directory.exists():
        return directory
    with locked(config.data_path / "locks" / f"agent-{agent.name}"):
        if not directory.exists():
            say(f"Installing {agent.name}, once for all tasks…")
            draft = directory.with_name(f".{agent.name}-draft")
            shutil.rmtree(draft, ignore_errors=True)
            try:
                (draft / "bin").mkdir(parents=True)
                if script := "\n".join(filter(None, [agent.install(version, machine, draft), then])):
                    workshop(script, draft)
                draft.rename(directory)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return directory
