"""Follows tasks as their states change. The guests push each change, so waiting costs nothing."""

import queue
import threading
from collections.abc import Iterable
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.sandbox.door import Hello
from claude_safe.system import raise_file_limit
from claude_safe.tasks.record import Task

RETRY = 0.15  # seconds between knocks at a door that does not answer
PAUSE = 0.02  # between changes, so that no guest can keep us busy


class Follower:
    def __init__(self) -> None:
        raise_file_limit()
        self.hellos: dict[str, Hello | None] = {}  # by id, once the door has been tried
        self._endings: dict[str, threading.Event] = {}
        self._news: queue.SimpleQueue[None] = queue.SimpleQueue()

    def follow(self, tasks: Iterable[Task]) -> None:
        """These, and no others."""
        wanted = {task.id: task for task in tasks}
        for gone in self._endings.keys() - wanted.keys():
            self._endings.pop(gone).set()
            self.hellos.pop(gone, None)
        for new in wanted.keys() - self._endings.keys():
            self._endings[new] = ending = threading.Event()
            threading.Thread(target=self._listen, args=(wanted[new], ending), daemon=True).start()

    def close(self) -> None:
        self.follow([])

    def _listen(self, task: Task, ending: threading.Event) -> None:
        while not ending.is_set():
            hello = None
            with suppress(Error, OSError):
                for hello in task.door.follow():
                    self._hear(task, hello, ending)
                    if ending.wait(PAUSE):
                        return
            if not hello:
                self._hear(task, None, ending)
            ending.wait(RETRY)

    def _hear(self, task: Task, hello: Hello | None, ending: threading.Event) -> None:
        if not ending.is_set() and self.hellos.get(task.id, "untried") != hello:
            self.hellos[task.id] = hello
            self._news.put(None)

    def await_change(self, seconds: float) -> bool:
        try:
            self._news.get(timeout=max(seconds, 0))
        except queue.Empty:
            return False
        while not self._news.empty():
            self._news.get()
        return True
