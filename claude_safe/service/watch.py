"""One running task, as the service sees it: its sockets, and the exchange soon after each commit."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.guest import monitor, sockets
from claude_safe.sandbox.door import Unreachable
from claude_safe.service.credentials import Keyring
from claude_safe.service.fetch import Fetcher
from claude_safe.service.gateway import Gateway
from claude_safe.service.ports import Ports
from claude_safe.service.tunnel import Tunnel
from claude_safe.service.turns import Turns
from claude_safe.system import is_locked, stamp
from claude_safe.tasks import power, work
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold

ABSENCE = 2  # seconds without the guest before we ask whether its sandbox still runs
ENGINE_PATIENCE = 3600
PAUSE = 0.1  # between exchanges, so that no task can keep the host busy
MAX_PAUSE = 5


class Watch:
    def __init__(self, task: Task, keyring: Keyring, on_work: Callable[[], object]) -> None:
        self.task = task
        self.on_work = on_work
        self.turns = Turns(task, on_work)
        self.gateway = Gateway(task, keyring)
        self.ports = Ports()
        self.servers: list[asyncio.Server] = []
        self.guest: asyncio.StreamWriter | None = None
        self.last_seen = self.last_checked = time.monotonic()
        self.tunnel: Tunnel | None = None
        self.is_dead = False
        self.stale = asyncio.Event()
        self.git_dirs = [view.git_dir for view in task.views]
        self.stamps = self._host_stamps()
        self.used = stamp(task.used)
        self.jobs = {job.__name__: asyncio.create_task(job()) for job in (self._exchange_when_stale, self.turns.run)}

    async def open(self) -> "Watch":
        handlers = {"gateway": self.gateway.serve, "status": self._hear_guest, "fetch": Fetcher(self.task).serve}
        for name, handler in handlers.items():
            listener = sockets.listen(str(self.task.run_dir / "gate" / name))
            self.servers.append(
                await asyncio.start_unix_server(handler, sock=listener, limit=1 << (22 if name == "fetch" else 18))
            )
        self.socket_stamp = stamp(self.task.run_dir / "gate/gateway")
        if self.task.tunnel_user:
            self.tunnel = Tunnel(self.task)
        return self

    def follow_changes(self) -> None:
        self.gateway.enforce()
        if self.tunnel:
            self.tunnel.hurry.set()
        self.ports.follow(self.gateway.policy.task)

    def is_over(self) -> bool:
        """Stopping a task deletes its sockets, and a newer worker replaces them."""
        return self.is_dead or stamp(self.task.run_dir / "gate/gateway") != self.socket_stamp

    def close(self) -> None:
        for closable in (*self.servers, self.guest, self.tunnel, self.ports):
            if closable:
                closable.close()
        for job in self.jobs.values():
            job.cancel()

    async def _hear_guest(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Only the newest connection counts."""
        if self.guest:
            self.guest.close()
        self.guest = writer
        with suppress(OSError, asyncio.CancelledError):
            while signs := await reader.read(4096):
                if monitor.MOVED in signs:
                    self.stale.set()
                if monitor.CHANGED in signs:
                    self.turns.changed.set()
                await asyncio.sleep(PAUSE)
        writer.close()

    def _host_stamps(self) -> list[tuple[int, int] | None]:
        """Every commit makes and removes lock files in its git dir."""
        return [stamp(git_dir) for git_dir in self.git_dirs]

    def target_stamps(self) -> list[tuple[int, int] | None]:
        files = (f"refs/heads/{self.task.base}", "packed-refs", "reftable/tables.list")
        return [stamp(Path(self.task.repo, file)) for file in files] if self.task.base else []

    def tick(self) -> None:
        self.ports.follow(self.gateway.policy.task)  # an earlier worker may only now have let one go
        if (stamps := self._host_stamps()) != self.stamps:
            self.stamps = stamps
            self.stale.set()
        if self.guest and not self.guest.is_closing():
            self.last_seen = self.last_checked = time.monotonic()
        elif time.monotonic() - self.last_checked > ABSENCE:
            self._begin(self._check_alive)
        if (used := stamp(self.task.used)) != self.used and self._begin(self.turns.note_work):
            self.used = used

    def _begin(self, job: Callable[[], None]) -> bool:
        """In a thread, unless it is still running."""
        if job.__name__ in self.jobs and not self.jobs[job.__name__].done():
            return False
        self.jobs[job.__name__] = asyncio.create_task(asyncio.to_thread(job))
        return True

    def _check_alive(self) -> None:
        if not is_locked(lock := self.task.live_dir / "lock"):  # else a command may be starting or stopping it
            try:
                if not power.is_on(self.task) and not (self.is_over() or is_locked(lock)):
                    self.turns.died()
                    self.is_dead = True
            except Error:  # the engine may be asleep
                self.is_dead = not self.task.machine and time.monotonic() - self.last_seen > ENGINE_PATIENCE
        self.last_checked = time.monotonic()

    async def _exchange_when_stale(self) -> None:
        while await self.stale.wait():
            self.stale.clear()
            began = time.monotonic()
            if not await asyncio.to_thread(self._exchange):
                await asyncio.sleep(1)
                self.stale.set()
            self.on_work()
            # On a busy machine, each exchange carries more commits and leaves room for the user's commands.
            await asyncio.sleep(min(max(PAUSE, 3 * (time.monotonic() - began)), MAX_PAUSE))

    def _exchange(self) -> bool:
        """Returns whether that settled it."""
        task = self.task
        with suppress(Error, OSError), hold(task):
            self.git_dirs = [view.git_dir for view in task.views]  # the repo may have moved
            if task.running and task.phase == "ready":
                try:
                    work.catch_up(task, task.door.with_patience(60).run)
                except Unreachable:
                    return True
                except Error as error:
                    logging.warning("%s: %s", task.id, ascii([error.cause, *error.details])[:1000])
                    task.flag(exchange_failed=True)
                return "held" not in task.problems
        return True
