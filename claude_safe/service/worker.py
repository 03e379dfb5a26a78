"""The service's worker: keeps a Watch on every running task."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.service.credentials import Keyring
from claude_safe.service.watch import Watch
from claude_safe.system import raise_file_limit
from claude_safe.tasks import service, settle, standing, trash
from claude_safe.tasks.store import Store, hold

TICK = 0.5
MAX_THREADS = 512
LINGER = 3  # seconds without a task, so that `rm` and then `new` need no fresh start
DRAIN = 600  # seconds for open connections to end, once another worker has taken over


class Worker:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.keyring = Keyring()
        self.watches: dict[str, Watch] = {}
        self.retired: list[Watch] = []
        self.last_needed = time.monotonic()
        self.moved = threading.Event()  # some task's work, or its target
        self.targets: list[object] = []

    async def listen(self) -> None:
        """Each line from the keeper has all the keys, and means that a task may have started."""
        reader, self.keeper = await asyncio.open_unix_connection(sock=socket.socket(fileno=0), limit=1 << 24)
        while line := await reader.readline():
            self.keyring.keys.update(json.loads(line))
            os.environ.update(service.session(self.store.root))
            self.last_needed = time.monotonic()
            self.retire()
            for task in self.store.tasks():
                if task.running and task.id not in self.watches:
                    with suppress(OSError):  # it is stopping
                        self.watches[task.id] = await Watch(task, self.keyring, self.moved.set).open()
            for watch in self.watches.values():
                watch.follow_changes()

    def retire(self) -> None:
        for watch in [watch for watch in self.watches.values() if watch.is_over()]:
            watch.close()
            self.retired.append(self.watches.pop(watch.task.id))
        self.retired = [watch for watch in self.retired if watch.gateway.connections]

    async def run(self) -> None:
        listening = asyncio.create_task(self.listen())
        sweeping = asyncio.create_task(asyncio.to_thread(self.sweep))
        # A task that holds up its thread, as by never answering, must not hold up the others'.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        threading.Thread(target=self.try_merges, daemon=True).start()
        while time.monotonic() - self.last_needed < (DRAIN if self.retired else LINGER):
            await asyncio.sleep(TICK)
            if listening.done():
                listening.result()
            self.retire()
            for watch in self.watches.values():
                watch.tick()
                self.last_needed = time.monotonic()
            self.watch_targets()
        await sweeping

    def watch_targets(self) -> None:
        one_each = {(watch.task.repo, watch.task.base): watch for watch in self.watches.values()}
        if (stamps := [watch.target_stamps() for watch in one_each.values()]) != self.targets:
            self.targets = list(stamps)
            self.moved.set()

    def try_merges(self) -> None:
        """So that `ls` finds them done. It rests for as long as it has worked."""
        while self.moved.wait():
            self.moved.clear()
            began = time.monotonic()
            standing.of(self.store.tasks())
            time.sleep(max(time.monotonic() - began, 0.1))

    def sweep(self) -> None:
        """Here, so that no command waits while a week-old worktree is deleted."""
        for task in filter(settle.is_expired, self.store.trash()):
            with suppress(Error, OSError), hold(task, patience=0):
                trash.purge(task)


if __name__ == "__main__":
    raise_file_limit()
    asyncio.run(Worker(Store(Path(sys.argv[1]))).run())
