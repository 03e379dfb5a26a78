"""Care for the user's own files, when a task works on them in place."""

import os
import time
from pathlib import Path

import msgspec

from claude_safe.config import dirs
from claude_safe.errors import Error
from claude_safe.git import hooks, risky, snapshot
from claude_safe.git.repo import Repo, head
from claude_safe.sandbox.spec import Mount
from claude_safe.system import write_atomically
from claude_safe.tasks.record import Task

SECRETS = ".env*"
SEARCHED_DEPTH = 3  # in a plain directory, which has no ignore rules to keep the search short


def refuse_if_too_wide(top: Path, data: Path) -> None:
    remedy = "Change to a project's directory first."
    if Path.home().resolve().is_relative_to(top):
        raise Error(f"An agent in {top} would have your whole home directory.", remedy)
    for ours in (data, dirs.user_file().parent.resolve()):
        if ours.is_relative_to(top) or top.is_relative_to(ours):
            raise Error(f"An agent in {top} could change claude-safe's own files in {ours}.", remedy)


def _repo(task: Task) -> Repo:
    view = task.views[0]
    return Repo(view.common, view.git_dir, view.top)


def secret_files(task: Task) -> list[Path]:
    """Untracked .env files."""
    top = Path(task.path)
    if task.repo:
        git, pattern = _repo(task).git, f":(glob)**/{SECRETS}"
        names = git.paths("ls-files", "--others", "--exclude-standard", "--", pattern)
        ignored = git.paths("ls-files", "--others", "--exclude-standard", "--ignored", "--directory")
        found = [top / name for name in names + ignored if Path(name).match(SECRETS)]
    else:
        found = [path for depth in range(SEARCHED_DEPTH) for path in top.glob("*/" * depth + SECRETS)]
    return sorted(path for path in found if path.is_file() and path.resolve() == path)


def _hooks_dir(task: Task) -> Path | None:
    if not task.repo:
        return None
    top, found = Path(task.path), Path(os.path.normpath(hooks.directory(_repo(task))))
    is_exposed = top in found.parents and not found.is_relative_to(top / ".git")
    return found if is_exposed and found.is_dir() and found.resolve() == found else None


def guards(task: Task) -> list[Mount]:
    """Best effort: an editor on the host that saves by renaming takes the mask off a file."""
    if not task.in_place:
        return []
    masks = [Mount(str(task.live_dir / "in/empty"), str(path)) for path in secret_files(task)]
    closed = _hooks_dir(task)
    return [*masks, *([Mount(str(closed), str(closed))] if closed else [])]


def _stamps(task: Task) -> dict[str, int]:
    return risky.stamps(Path(task.path), () if task.repo else (".git/config", ".git/hooks"))


def before_launch(task: Task) -> None:
    """Remember the files as they are, to restore them and to tell what changed."""
    if not (task.live_dir / "stamps.json").exists():
        write_atomically(task.live_dir / "stamps.json", msgspec.json.encode(_stamps(task)))
    for view in task.views[:1]:
        taken = snapshot.take(view, task.door.run)
        snapshot.keep(view, task.door.run, taken, head(view.host).tip)
        task.snapshot, task.launched = taken.tree, time.time()


def changed_executables(task: Task) -> list[str]:
    """What the host may run, and has changed since the user was last told."""
    path = task.directory / "stamps.json"
    if not path.exists():
        return []
    before, now = msgspec.json.decode(path.read_bytes(), type=dict[str, int]), _stamps(task)
    write_atomically(path, msgspec.json.encode(now))
    return sorted(name for name in now if now[name] != before.get(name))
