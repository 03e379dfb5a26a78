"""What each task is doing. It asks the guests, all at once, and neither an engine nor git."""

from msgspec import Struct

from claude_safe.errors import Error
from claude_safe.sandbox.door import Hello, greet
from claude_safe.system import is_locked
from claude_safe.tasks import service, traffic
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task

PROBLEMS = {
    "interrupted": "It was cut short, as by a reboot. `claude-safe start NAME` goes on.",
    "unresponsive": "Its sandbox runs and does not answer. `claude-safe stop NAME`, then start it.",
    "no-gateway": "The host service has ended. `claude-safe start NAME` brings it back.",
    "needs-auth": "Its key is missing or was refused. Export or store a new one, then `claude-safe start NAME`.",
    "setup-failed": "Its set-up failed. `claude-safe start NAME` shows why, and leaves you a shell.",
    "diverged": "You and the agent have both committed on its branch. `claude-safe sync NAME` joins the two.",
    "held": "Its commits wait until git has finished on the other side.",
    "exchange-failed": "Its commits did not reach the host. `claude-safe diff NAME` tells why.",
    "commits-saved": "Commits could not go on your branch. `git for-each-ref refs/claude-safe/saved` has them.",
}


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
    denied: list[str]  # hosts, lately
    ports: dict[int, int]


def rows(ctx: Context, tasks: list[Task]) -> list[Row]:
    hellos = greet([task.door for task in tasks])
    keys = service.known_keys(ctx.store.root)
    return [_row(task, hello, keys) for task, hello in zip(tasks, hellos, strict=True)]


def _is_on(task: Task) -> bool:
    """Asked only of a task that should answer and does not."""
    from claude_safe.tasks import power

    try:
        return power.is_on(task)
    except Error:
        return False


def _row(task: Task, hello: Hello | None, keys: list[str] | None) -> Row:
    state: str = hello.state if hello else "stopped"
    problems = list(task.problems)
    if task.phase != "ready" or (task.running and not hello):
        is_busy = is_locked(task.live_dir / "lock")
        if task.phase == "creating" and is_busy:
            state = "creating"
        elif task.phase == "ready" and _is_on(task):
            state = "working"
            problems.append("no-gateway" if keys is None else "unresponsive")
        elif not is_busy:
            problems.append("interrupted")
    elif hello and task.kind == "raw":
        state = "working"
    if hello and task.phase == "ready":
        problems += filter(None, [hello.problem])
        if keys is None:
            problems.append("no-gateway")
        elif task.rejected.exists() or any(route.fingerprint not in keys for route in task.routes):
            problems.append("needs-auth")
    return Row(
        task.name,
        state,
        list(dict.fromkeys(problems)),
        task.agent,
        task.path,
        task.branch,
        task.base,
        task.checkout,
        task.runtime,
        task.id,
        task.created,
        traffic.denials(task),
        task.ports,
    )
