"""Starts several tasks: one prompt in several ways, or a list from a file."""

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec import Struct

from claude_safe.config import layers
from claude_safe.errors import Error
from claude_safe.tasks import create, names, wait
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Plan
from claude_safe.tasks.record import Task

MAX_TASKS = 200
AT_ONCE = 20  # being made


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    prompt: str
    agent: str = ""
    model: str = ""
    start_at: str = msgspec.field(default="", name="from")


class _Batch(Struct, forbid_unknown_fields=True):
    task: list[Entry] = []


def variants(name: str, agent_names: str, count: int) -> dict[str, str]:
    """Each task's name, and its agent."""
    agents = [agent.strip() for agent in agent_names.split(",")]
    numbered = len(agents) != len(set(agents)) or count > 1
    found = {}
    for agent in dict.fromkeys(agents):
        for number in range(1, agents.count(agent) * count + 1):
            found[name + f"-{agent}" * (len(set(agents)) > 1) + f"-{number}" * numbered] = agent
    return found


def parse(text: str, source: str) -> list[Entry]:
    """[[task]] tables, or a line for each task: its name, and then its prompt."""
    stripped = [line.strip() for line in re.split(r"[\r\n]", text)]
    if source.lower().endswith(".toml") or "[[task]]" in stripped:
        try:
            entries = msgspec.convert(layers.parse(Path(source), text, "Correct it."), _Batch).task
        except msgspec.ValidationError as error:
            remedy = "Each [[task]] has a name and a prompt, and may have agent, model and from."
            raise Error(f"{source}: {error}.", remedy) from None
    else:
        lines = [line.split(None, 1) for line in stripped if line and not line.startswith("#")]
        entries = [Entry(words[0].removesuffix(":"), "".join(words[1:]).strip()) for words in lines]
    if not entries:
        raise Error(f"{source} lists no tasks.", "Write a line for each: its name, and then its prompt.")
    for entry in entries:
        if not entry.prompt.strip():
            raise Error(f"{source}: '{entry.name}' has no prompt.", "Write the task's name, and then its prompt.")
    return entries


def earlier(ctx: Context, prompts: dict[str, str]) -> dict[str, Task]:
    """By name, the tasks that an earlier run of the same batch made. One may have been merged and removed since."""
    found: dict[str, Task] = {}
    for task in ctx.nearby([*ctx.store.tasks(), *ctx.store.trash()]):
        file = task.directory / "in/prompt"
        is_wanted = task.name in prompts and (task.landings or not task.removed) and file.exists()
        if is_wanted and file.read_bytes() == prompts[task.name].encode(errors="surrogateescape"):
            found.setdefault(task.name, task)
    return found


def check_count(count: int) -> None:
    if count > MAX_TASKS:
        raise Error(f"That is {count} tasks, and one command starts at most {MAX_TASKS}.", "Split them up.")


def check(ctx: Context, plans: list[Plan]) -> None:
    """Before any is made."""
    for one, other in itertools.combinations([plan.task.branch for plan in plans], 2):
        if names.collide(one, other):
            raise Error(f"git cannot have both '{one}' and '{other}'.", "Give each task a name of its own.")
    for plan in plans:
        names.check_free(ctx, plan.task)


def launch(ctx: Context, plans: list[Plan], limit: int, working: list[Task]) -> Iterator[Task]:
    """Each once it runs. At most `limit` work at once, with those that are `working` already."""
    plans, working = list(plans), list(working)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while plans:
            while len(working) >= limit:
                working.remove(next(wait.wait(ctx, working)).task)
            room = limit - len(working)
            wave, plans = plans[:room], plans[room:]
            for task in pool.map(lambda plan: create.create(ctx, plan), wave):
                working.append(task)
                yield task
