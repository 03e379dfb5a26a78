"""One small module per agent."""

from claude_safe.agents.base import Agent
from claude_safe.agents.claude import Claude
from claude_safe.agents.shell import Shell
from claude_safe.errors import Error, suggest

DEFAULT = "claude"
AGENTS: dict[str, Agent] = {agent.name: agent for agent in (Claude(), Shell())}


def programs() -> list[str]:
    return [agent.program for agent in AGENTS.values() if agent.program]


def find(name: str) -> Agent:
    if name not in AGENTS:
        raise Error(f"There is no agent '{name}'.", suggest(name, AGENTS, f"Choose from {', '.join(AGENTS)}."))
    return AGENTS[name]
