"""A project's set-up, the caches that its tasks share, and the image that they start from."""

import os
from contextlib import suppress
from pathlib import Path

from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.guest import layout
from claude_safe.sandbox.runtime import Runtime
from claude_safe.system import digest
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import slug

CACHES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",  # its lock is there too
    "GOMODCACHE": "go",
    "GOCACHE": "go-build",
}
# Before version 11 pnpm reads only this. Left alone, it would put its store in the project.
HOME_FILES = {".config/pnpm/rc": f"store-dir={layout.CACHE}/pnpm\n"}
INSTALLED = "node_modules/\n.venv/\n.pnpm-store/\n"  # kept out of merges, whatever .gitignore says
TRIGGERS = (
    *(".cmux/setup", "uv.lock", "poetry.lock", "requirements.txt", "pnpm-lock.yaml", "yarn.lock"),
    *("bun.lock", "bun.lockb", "package-lock.json", "Cargo.lock", "go.sum"),
)


def cache_dir(task: Task) -> Path:
    """Never the host's, nor another repo's. A plain directory's task has one of its own."""
    if not task.repo:
        return task.live_dir / "cache"
    name = slug(Path(task.repo.removesuffix("/.git")).name, 20)
    return Path(task.data, "caches", f"{name}-{digest(task.repo)[:8]}")


def environment() -> dict[str, str]:
    found = {name: f"{layout.CACHE}/{place}" for name, place in CACHES.items()}
    return found | {"UV_LINK_MODE": "copy", "POETRY_VIRTUALENVS_IN_PROJECT": "true"}


def needs_set_up(task: Task, config: Config) -> bool:
    """Never in place, where it would put Linux's packages over the user's own."""
    return not task.in_place and bool(
        config.setup or task.is_copied or any(os.path.lexists(f"{task.path}/{n}") for n in TRIGGERS)
    )


def keep_installs(task: Task, runtime: Runtime, config: Config) -> None:
    """What the in-place task installs becomes the image of the checkout's new tasks. The caller holds its lock."""
    if task.kind == "in-place":
        with suppress(Error):  # it stays in the container, for the next time
            if (installs := runtime.installs(task.id)) not in ("", task.installs):
                runtime.save(task.id, config)
                task.installs = installs
                task.save()


def size(directory: Path) -> int:
    total = 0
    for top, _, names in os.walk(directory):
        with suppress(OSError):
            total += sum(os.lstat(f"{top}/{name}").st_size for name in names)
    return total
