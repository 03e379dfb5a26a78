"""What follows when an agent's state changes: its uncommitted work is noted, and the user is told once."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.sandbox import tmux
from claude_safe.sandbox.door import Hello
from claude_safe.service import notify
from claude_safe.tasks import listing, work
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold

SETTLE = 0.4  # seconds that a state must last, since an agent's hooks and its report do not change together
GO_ON = "The connection to the model was lost, and is back now. Go on with your work."
ATTENTION = 30  # seconds after a key, in which whoever is attached sees it for themselves
MAX_PER_MINUTE = 20  # notifications for one task


class Turns:
    def __init__(self, task: Task, on_work: Callable[[], object]) -> None:
        self.task = task
        self.on_work = on_work
        self.changed = asyncio.Event()
        self.recent: deque[float] = deque([-60.0] * MAX_PER_MINUTE, MAX_PER_MINUTE)

    async def run(self) -> None:
        while await self.changed.wait():
            self.changed.clear()
            await asyncio.sleep(SETTLE)
            if not self.changed.is_set():
                await asyncio.to_thread(self._look)

    def _look(self) -> None:
        with suppress(Error, OSError):
            with hold(self.task):  # a command that is starting or stopping it passes through `exited`
                hello = self.task.door.hello() if self.task.running and self.task.kind != "raw" else None
            if hello and hello.refusal:
                self._fail("unsafe")
            elif hello and hello.problem == "cut-off":
                from claude_safe.tasks import talk

                talk.send(self.task, GO_ON)
            elif hello and hello.pane and hello.state != "working" and not hello.starting:
                self._tell(*_event(self.task, hello), hello.since)
                self.note_work()

    def note_work(self) -> None:
        with suppress(Error, OSError):
            work.note_draft(self.task, self.task.door.with_patience(60).run)
        self.on_work()

    def died(self) -> None:
        with suppress(OSError):
            self.task.died.touch()
            self._fail("interrupted")

    def _fail(self, problem: str) -> None:
        self._tell("failed", listing.PROBLEMS[problem].replace("NAME", self.task.name), 0)

    def _tell(self, kind: str, detail: str, since: float) -> None:
        """The file keeps a new worker from telling it again."""
        told, key = self.task.run_dir / "told", f"{kind} {since}"
        if not (told.exists() and told.read_text() == key) and time.monotonic() - self.recent[0] >= 60:
            told.write_text(key)
            self.recent.append(time.monotonic())
            if not since or not tmux.is_attended(self.task.door.with_patience(5), ATTENTION):
                notify.deliver(notify.Event(self.task, kind, detail))


def _event(task: Task, hello: Hello) -> tuple[str, str]:
    if problem := hello.problem or "needs-auth" * task.rejected.exists():
        return "failed", listing.PROBLEMS[problem].replace("NAME", task.name)
    return "waiting" if hello.state == "waiting" or hello.question else "finished", hello.question
