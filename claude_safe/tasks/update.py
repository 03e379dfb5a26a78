"""Moves an agent to another version. Running tasks keep the one that they have."""

from claude_safe import agents
from claude_safe.agents import store
from claude_safe.errors import Error
from claude_safe.sandbox import choice
from claude_safe.tasks.context import Context
from claude_safe.tasks.throwaway import workshop


def installed(ctx: Context) -> list[str]:
    return [name for name in agents.PROGRAMS if any(ctx.store.root.glob(f"agents/{name}-*"))]


def update(ctx: Context, name: str, rollback: bool) -> str:
    """Returns what it did."""
    config, agent = ctx.config, agents.find(name, ctx.config)
    if name not in agents.PROGRAMS:
        raise Error(f"{name} has no versions that claude-safe knows of.", "Change its `install` setting instead.")
    if agent.settings.version:
        return f"{name} is pinned at {agent.settings.version}, by agents.{name}.version."
    current, *earlier = store.history(config, agent)
    if rollback and not earlier:
        raise Error(f"{name} has not been updated.", f"Pin another version with agents.{name}.version.")
    wanted = earlier[0] if rollback else agent.latest()
    ctx.store.prepare()
    machine = choice.choose(config, ctx.say).prepare(config, list(agents.PROGRAMS), ctx.say).machine
    store.install(
        config, agent, machine, ctx.say, workshop(config, ctx.say), wanted, f'"$PREFIX/bin/{agent.program}" --version'
    )
    if wanted == current:
        return f"{name} is up to date, at {current}."
    store.switch(config, agent, wanted)
    return f"{name} went from {current} to {wanted}. Tasks get it when they next start."
