"""Merges that are only tried. They leave nothing in the repo, and run none of its merge drivers."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from subprocess import CompletedProcess
from typing import IO

from claude_safe.git.repo import Repo
from claude_safe.git.run import Git, on_host

TEXT_MERGE = "git merge-file %A %O %B"


@contextmanager
def scratch(repo: Repo) -> Iterator[Git]:
    """git in the user's checkout, whose attributes then apply. What it writes is thrown away."""
    drivers = [key for key, _ in repo.settings() if fnmatchcase(key, "merge.*.driver")]
    options = ["core.bigFileThreshold=16m", *(f"{key}={TEXT_MERGE}" for key in drivers)]
    with tempfile.TemporaryDirectory(prefix="claude-safe-trial-") as objects:
        borrowed = str(repo.common / "objects").replace("\\", "\\\\").replace('"', '\\"')
        aside = {"GIT_OBJECT_DIRECTORY": objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{borrowed}"'}

        def run(
            argv: Sequence[str],
            stdin: bytes | IO[bytes] = b"",
            stdout: IO[bytes] | None = None,
            env: Mapping[str, str] | None = None,
        ) -> CompletedProcess[bytes]:
            return on_host(argv, stdin, stdout, {**aside, **(env or {})})

        yield Git(repo.top or repo.git_dir, *(word for option in options for word in ("-c", option)), run=run)


def with_directories(paths: list[str]) -> set[str]:
    """A file conflicts with a directory of its name too."""
    return {*paths, *(str(parent) for path in paths for parent in PurePosixPath(path).parents)}
