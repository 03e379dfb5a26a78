"""What each task is doing. It asks the guests, all at once, and the runtimes only about those that are silent."""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from claude_safe.errors import Error
from claude_safe.guest.sockets import spawn
from claude_safe.sandbox.door import Hello, greet
from claude_safe.system import is_locked, meanwhile, raise_file_limit, stamp
from claude_safe.tasks import service, standing, traffic
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.standing import Conflict, Standing

PROBLEMS = {
    "interrupted": "It was cut short, as by a reboot. `claude-safe start NAME` goes on.",
    "unresponsive": "Its sandbox runs and does not answer. `claude-safe stop NAME`, then start it.",
    "unsafe": "A mount that guards your repo came off, so its agent was ended. `claude-safe stop NAME`, then start it.",
    "unreachable": "Its machine does not answer. It goes on by itself once that is back.",
    "cut-off": "Its turn ended while this machine was away. It is being told to go on.",
    "no-gateway": "The host service has ended. `claude-safe start NAME` brings it back.",
    "needs-auth": "Its key is missing or was refused. Export or store a new one, then `claude-safe start NAME`.",
    "setup-failed": "Its set-up failed. `claude-safe start NAME` shows why, and leaves you a shell.",
    "turn-failed": "Its last turn ended in an error. `claude-safe peek NAME` shows it.",
    "failed": "Its agent ended with an error. `claude-safe peek NAME` shows it.",
    "diverged": "You and the agent have both committed on its branch. `claude-safe sync NAME` joins the two.",
    "held": "Its commits wait until git has finished on the other side.",
    "exchange-failed": "Its commits did not reach the host. `claude-safe diff NAME` tells why.",
    "commits-saved": "Commits could not go on your branch. `git for-each-ref refs/claude-safe/saved` has them.",
}
FAR_SECONDS = 0.7  # for a greeting from another machine
RUNTIME_SECONDS = 3
ORDER = ("waiting", "exited", "idle", "working", "creating", "stopped")


class Row(Struct, frozen=True, kw_only=True):
    name: str
    state: str
    since: float
    question: str
    problems: list[str]
    agent: str
    ahead: int = 0
    behind: int = 0
    added: int = 0
    deleted: int = 0
    conflicts: list[Conflict] = []
    path: str
    branch: str
    base: str
    checkout: str
    runtime: str
    machine: str
    id: str
    created: float
    denied: list[str]  # hosts, lately
    ports: dict[int, int]

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """Those that need the user come first."""
        return not (self.question or self.state == "waiting"), not self.problems, ORDER.index(self.state)


def rows(ctx: Context, tasks: list[Task]) -> list[Row]:
    """Give all of a repo's tasks, since they warn of each other."""
    standings: dict[str, Standing] = {}
    with meanwhile(lambda: standings.update(standing.of(tasks))):
        plain = statuses(ctx, tasks)
    return ranked(plain, standings)


def ranked(plain: list[Row], standings: dict[str, Standing]) -> list[Row]:
    found = [replace(row, **asdict(standings[row.id])) if row.id in standings else row for row in plain]
    return sorted(found, key=lambda row: row.urgency)


def statuses(ctx: Context, tasks: list[Task], hellos: Sequence[Hello | None] | None = None) -> list[Row]:
    """In the same order, and without what git knows."""
    raise_file_limit()
    doors = [task.door.with_patience(FAR_SECONDS if task.machine else None) for task in tasks]
    hellos = greet(doors) if hellos is None else hellos
    keys = service.known_keys(ctx.store.root)
    silent = [task for task, hello in zip(tasks, hellos, strict=True) if task.running and not hello]
    # Another machine may be down, so the service is the one to ask it.
    gone = _gone([task for task in silent if keys is None or not task.machine])
    gone |= {task.id for task in silent if task.machine and task.died.exists()}
    return [_row(task, hello, keys, task.id in gone) for task, hello in zip(tasks, hellos, strict=True)]


def _gone(tasks: list[Task]) -> set[str]:
    """Those whose runtime says that they are off. Each runtime is asked once, and a slow one is not waited for."""
    found: set[str] = set()

    def ask(siblings: list[Task]) -> None:
        from claude_safe.tasks import power

        try:
            running = power.runtime_of(siblings[0]).sandboxes()
        except Error:
            running = {task.id: bool(task.machine) for task in siblings}
        found.update(task.id for task in siblings if not running.get(task.id))

    places, deadline = {(task.runtime, task.endpoint) for task in tasks}, time.monotonic() + RUNTIME_SECONDS
    for asking in [spawn(ask, [task for task in tasks if (task.runtime, task.endpoint) == place]) for place in places]:
        asking.join(max(deadline - time.monotonic(), 0))
    return set(found)


def _state(task: Task, hello: Hello | None, keys: list[str] | None, is_gone: bool) -> tuple[str, list[str]]:
    if hello and task.phase == "ready":
        problems: list[str] = ["unsafe"] if hello.refusal else [hello.problem] if hello.problem else []
        if keys is None:
            problems.append("no-gateway")
        elif task.rejected.exists() or any(route.fingerprint not in keys for route in task.routes):
            problems.append("needs-auth")
        return "working" if task.kind == "raw" else hello.state, problems
    if task.phase in ("ready", "removed") and not task.running:
        return "stopped", []
    is_busy = is_locked(task.live_dir / "lock")
    if task.phase == "creating" and is_busy:
        return "creating", []
    if task.phase == "ready" and not is_gone:
        silence = "no-gateway" if keys is None else "unreachable" if task.machine else "unresponsive"
        return "working", [] if is_busy and not task.delivered.exists() else [silence]
    return hello.state if hello else "stopped", [] if is_busy else ["interrupted"]


def _since(task: Task, hello: Hello | None) -> float:
    """Zero where nobody saw the change, as with a reboot or a cut link."""
    if hello and hello.since:
        return hello.since
    if task.phase == "ready" and task.running:
        return (stamp(task.died) or (0, 0))[1] / 1e9
    return task.stopped or task.created


def _row(task: Task, hello: Hello | None, keys: list[str] | None, is_gone: bool) -> Row:
    state, problems = _state(task, hello, keys, is_gone)
    return Row(
        name=task.name,
        state=state,
        since=_since(task, hello),
        question=hello.question if hello else "",
        problems=list(dict.fromkeys([*task.problems, *problems])),
        agent=task.agent,
        path=task.path,
        branch=task.branch,
        base=task.base,
        checkout=task.checkout,
        runtime=task.runtime,
        machine=task.machine,
        id=task.id,
        created=task.created,
        denied=traffic.denials(task),
        ports=task.ports,
    )
