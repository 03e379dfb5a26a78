"""Keeps the dashboard's rows current. While nothing changes it only looks at a few files' times."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.system import stamp
from claude_safe.tasks import listing, standing
from claude_safe.tasks.context import Context
from claude_safe.tasks.listing import Row
from claude_safe.tasks.live import Follower
from claude_safe.tasks.record import Task

LOOK = 0.5  # seconds between looks at the files
REFRESH = 5  # seconds after which ages and the service's health are brought up to date


class Feed:
    def __init__(self, ctx: Context, everywhere: bool) -> None:
        self.ctx = ctx
        self.everywhere = everywhere
        self.tasks: dict[str, Task] = {}
        self.standings: dict[str, standing.Standing] = {}
        self.follower = Follower()
        self.watched: list[str] = []
        self.is_closed = False

    def load(self) -> None:
        tasks = self.ctx.store.tasks() if self.everywhere else self.ctx.tasks()
        places = {self.ctx.store.root / "tasks", self.ctx.store.root / "cache"}
        places |= {place for task in tasks for place in (task.live_dir, task.run_dir, Path(task.repo, "refs/heads"))}
        self.watched, self.tasks = list(map(str, places)), {task.id: task for task in tasks}

    def first(self) -> list[Row]:
        self.load()
        return listing.rows(self.ctx, list(self.tasks.values()))

    def run(self, show: Callable[[list[Row]], object]) -> None:
        stamps, shown = None, 0.0
        while not self.is_closed:
            has_news = self.follower.await_change(LOOK if stamps else 0)
            now = list(map(stamp, self.watched))
            with suppress(Error, OSError):
                if now != stamps or time.monotonic() - shown > REFRESH:
                    self.load()
                    self.follower.follow(task for task in self.tasks.values() if task.running)
                    self.standings, has_news = standing.of(list(self.tasks.values())), True
                    stamps, shown = now, time.monotonic()
                if has_news and (rows := self._rows()) is not None:
                    show(rows)
        self.follower.close()

    def close(self) -> None:
        self.is_closed = True

    def _rows(self) -> list[Row] | None:
        """Nothing, until every door has been tried."""
        tasks, hellos = list(self.tasks.values()), dict(self.follower.hellos)
        if any(task.running and task.id not in hellos for task in tasks):
            return None
        return listing.ranked(listing.statuses(self.ctx, tasks, [hellos.get(t.id) for t in tasks]), self.standings)
