"""How each task's work stands to its target and to the other tasks, by real trial merges.

Answers are kept by the commits that they are about. The service works them out as refs move, so `ls` only reads.
"""

import os
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from claude_safe.errors import Error
from claude_safe.system import locked, write_atomically
from claude_safe.tasks.record import Task


class Conflict(Struct, frozen=True):
    other: str = msgspec.field(name="with")  # the target branch, or a task
    files: list[str]


class Standing(Struct, frozen=True):
    ahead: int = 0
    behind: int = 0
    added: int = 0  # lines, uncommitted ones included
    deleted: int = 0
    conflicts: list[Conflict] = []


class Tips(NamedTuple):
    target: str
    tip: str
    work: str  # the tip, or a commit on it with what the last turn left uncommitted
    landings: int


class Kept(Struct):
    tips: dict[str, Tips] = {}  # all of these by the task's id
    alone: dict[str, Standing] = {}  # against the target only
    touched: dict[str, list[str]] = {}  # the files that it has changed and not landed
    pairs: dict[str, dict[str, list[str]]] = {}


def file_for(task: Task) -> Path:
    """One per repo. A digest of its path would load OpenSSL, which `ls` can do without."""
    return Path(task.data, "cache", f"standing-{zlib.crc32(os.fsencode(task.repo)):08x}.json")


def of(tasks: list[Task]) -> dict[str, Standing]:
    """By id. Give all of a repo's tasks. Those that git cannot tell of are left out."""
    repos, found = defaultdict(list), dict[str, Standing]()
    for task in tasks:
        if task.phase == "ready" and not task.in_place:
            repos[task.repo].append(task)
    for siblings in repos.values():
        with suppress(Error, OSError):
            found |= _of_repo(siblings)
    return found


def _of_repo(tasks: list[Task]) -> dict[str, Standing]:
    file, tips = file_for(tasks[0]), _tips(tasks)
    if (kept := _load(file)).tips != tips:
        with locked(file.with_suffix(".lock")):  # the service may be at it already
            if (kept := _load(file)).tips != tips:
                from claude_safe.tasks import trials

                kept = trials.update(kept, [task for task in tasks if task.id in tips], tips)
                with suppress(OSError):
                    write_atomically(file, msgspec.json.encode(kept))
    names, others = {task.id: task.name for task in tasks}, defaultdict(list)
    for one, pairs in kept.pairs.items():
        for other, files in pairs.items():
            others[one].append(Conflict(names[other], files))
            others[other].append(Conflict(names[one], files))
    return {
        key: msgspec.structs.replace(alone, conflicts=alone.conflicts + others[key])
        for key, alone in kept.alone.items()
    }


def _load(file: Path) -> Kept:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Kept)
    except (FileNotFoundError, msgspec.DecodeError):
        return Kept()


def _tips(tasks: list[Task]) -> dict[str, Tips]:
    names = {t.id: (f"refs/heads/{t.base}", f"refs/heads/{t.branch}", t.views[0].ref("draft")) for t in tasks}
    wanted = {name for three in names.values() for name in three} - {"refs/heads/"}
    lines = tasks[0].views[0].shared.lines("for-each-ref", "--format=%(refname) %(objectname) %(parent)", *wanted)
    refs = defaultdict(lambda: ["", ""], {line.split(" ")[0]: line.split(" ")[1:3] for line in lines})
    found = {}
    for task in tasks:
        (target, _), (tip, _), (draft, drafted_on) = (refs[name] for name in names[task.id])
        if tip:
            found[task.id] = Tips(target or task.start, tip, draft if drafted_on == tip else tip, len(task.landings))
    return found
