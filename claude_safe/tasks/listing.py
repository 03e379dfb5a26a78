"""What each task is doing. It asks the guests, all at once, and neither an engine nor git."""

from msgspec import Struct

from claude_safe.sandbox.door import Hello, greet
from claude_safe.system import is_locked
from claude_safe.tasks import service
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task


class Row(Struct, frozen=True):
    name: str
    state: str
    problems: list[str]
    agent: str
    path: str
    branch: str
    base: str
    checkout: str
    runtime: str
    id: str
    created: float


def rows(ctx: Context, tasks: list[Task]) -> list[Row]:
    hellos = greet([task.door for task in tasks])
    keys = service.known_keys(ctx.store.root) if any(hellos) else None
    return [_row(task, hello, keys) for task, hello in zip(tasks, hellos, strict=True)]


def _row(task: Task, hello: Hello | None, keys: list[str] | None) -> Row:
    state: str = hello.state if hello else "stopped"
    problems = list(task.problems)
    in_flux = task.phase != "ready" or (task.running and not hello)
    if in_flux and not is_locked(task.live_dir / "lock"):
        problems.append("interrupted")
    elif task.phase == "creating":
        state = "creating"
    elif hello and task.kind == "raw":
        state = "working"
    if hello and task.phase == "ready":
        if keys is None:
            problems.append("no-gateway")
        elif any(route.fingerprint not in keys for route in task.routes):
            problems.append("needs-auth")
    return Row(
        task.name,
        state,
        problems,
        task.agent,
        task.path,
        task.branch,
        task.base,
        task.checkout,
        task.runtime,
        task.id,
        task.created,
    )
