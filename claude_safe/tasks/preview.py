"""What a launch would do. Nothing is made, and no secret is in the answer."""

from msgspec import Struct

from claude_safe.sandbox import choice
from claude_safe.sandbox.spec import Mount
from claude_safe.tasks import agent, logins, names, openings, power
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.spec import environment


class Preview(Struct, frozen=True):
    facts: dict[str, str]
    mounts: tuple[Mount, ...]
    env: dict[str, str]


def preview(ctx: Context, task: Task) -> Preview:
    config = ctx.config_for(task)
    if not task.runtime:
        names.check_free(ctx, task)
    runtime = power.runtime_of(task) if task.runtime else choice.choose(config, ctx.say)
    spec = power.spec_of(task, config, power.Kit(runtime, runtime.preview(config), ctx.say))
    login = logins.require(config, task.agent)
    facts = {
        "task": task.name,
        "branch": task.branch,
        "files": task.path,
        "runtime": runtime.name,
        "machine": runtime.place,
        "workspace": "a copy" * task.is_copied,
        "image": spec.image,
        "agent": " ".join((task.agent, *task.agent_args)),
        "permission prompts": "off" if agent.is_unattended(task, config) else "on",
        "open": ", ".join(openings.describe(config)),
        "login": login.source,
    }
    logins.attach(task, "", openings.login(config))
    env = environment(task, config, spec.user) | dict(login.env)
    env |= dict.fromkeys([*login.exposed, *openings.forwarded(config)], "(redacted)")
    return Preview({name: value for name, value in facts.items() if value}, spec.mounts, env)
