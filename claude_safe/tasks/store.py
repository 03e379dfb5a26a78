"""The data directory: every task's record, and the locks."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.system import digest, locked, uninterrupted
from claude_safe.tasks import record
from claude_safe.tasks.record import Task

MAX_SOCKET_PATH = 103  # bytes, on a Mac


def slug(text: str, length: int) -> str:
    return re.sub(r"[^a-zA-Z0-9]+", "-", text)[:length].strip("-").lower()


def new_id(checkout: Path, repo: str) -> str:
    return f"{slug(checkout.name, 10) or 'repo'}-{digest(repo or str(checkout))[:4]}{os.urandom(4).hex()}"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.unreadable: dict[Path, Error] = {}

    def prepare(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for name in ("tasks", "trash", "run", "locks", "logins", "cache", "agents", "setups", "caches"):
            (self.root / name).mkdir(mode=0o700, exist_ok=True)

    def shelf_lock(self) -> AbstractContextManager[None]:
        """Held while a task's directory exists without a lock of its own."""
        return locked(self.root / "locks/shelf")

    def make_directory(self, task: Task, holder: ExitStack, owner: ExitStack | None = None) -> None:
        """A new task's, with its lock held. An owner's lock tells that the task ends with it."""
        if sys.platform != "linux" and len(os.fsencode(task.run_dir / "gate/gateway")) > MAX_SOCKET_PATH:
            raise Error(f"{self.root} is too long a path for this system's sockets.", "Set data_dir to a shorter one.")
        with self.shelf_lock(), uninterrupted():
            task.live_dir.mkdir()
            holder.enter_context(locked(task.live_dir / "lock"))
            if owner:
                owner.enter_context(locked(task.live_dir / "owner"))

    def sweep_husks(self) -> None:
        """Directories that a crash left before their record was written, or after it was deleted."""
        for directory in [path for shelf in ("tasks", "trash") for path in self.root.glob(f"{shelf}/*")]:
            if not (directory / record.RECORD).exists():
                with suppress(OSError), self.shelf_lock(), locked(directory / "lock", patience=0):
                    if not any(child.is_dir() or child.name == record.RECORD for child in directory.iterdir()):
                        shutil.rmtree(directory)

    def _load_all(self, shelf: str) -> list[Task]:
        tasks = []
        for directory in (self.root / shelf).glob("*"):
            try:
                tasks.append(record.load(directory))
            except (FileNotFoundError, NotADirectoryError):  # coming or going just now
                continue
            except Error as error:  # one bad record must not hide the others
                self.unreadable[directory] = error
        return sorted(tasks, key=lambda task: task.created)

    def tasks(self) -> list[Task]:
        return self._load_all("tasks")

    def trash(self) -> list[Task]:
        return sorted(self._load_all("trash"), key=lambda task: task.removed)

    def owner_of(self, path: Path) -> Task | None:
        """The task in whose directory this path lies."""
        for directory in (path, *path.parents):
            if directory.parent in (self.root / "tasks", self.root / "trash"):
                with suppress(FileNotFoundError):
                    return record.load(directory)
        return None


def repo_lock(task: Task) -> AbstractContextManager[None]:
    """For names, worktrees and the user's branches. Take it after the task's lock, never before."""
    return locked(Path(task.data, "locks", digest(task.repo or task.path)[:16]))


@contextmanager
def hold(task: Task, patience: float | None = None) -> Iterator[None]:
    """Take the task's lock, and read its record again."""
    with ExitStack() as stack:
        phase = task.phase
        try:
            stack.enter_context(locked(task.directory / "lock", patience))
            task.reload()
        except FileNotFoundError:
            raise Gone(task) from None
        if task.phase != phase and (phase, task.phase) != ("creating", "ready"):
            raise Gone(task)
        yield


class Gone(Error):
    def __init__(self, task: Task) -> None:
        super().__init__(f"Another command has just removed or restored '{task.name}'.", "See `claude-safe ls`.")
