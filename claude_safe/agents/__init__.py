"""One small module per agent."""

from importlib import import_module

from claude_safe.agents.base import Agent
from claude_safe.config.schema import Config
from claude_safe.errors import Error, suggest

DEFAULT = "claude"
PROGRAMS = ("claude", "codex", "copilot", "pi")
BUILT_IN = (*PROGRAMS, "shell")


def names(config: Config) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *config.agents]))


def find(name: str, config: Config) -> Agent:
    known = names(config)
    if name not in known:
        raise Error(f"There is no agent '{name}'.", suggest(name, known, f"Choose from {', '.join(known)}."))
    module = name if name in BUILT_IN else "custom"
    agent: Agent = getattr(import_module(f"{__name__}.{module}"), module.title())(name, config.agent_settings(name))
    return agent
