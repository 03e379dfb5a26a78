"""The trial merges behind `standing`. Only what has moved is tried again."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from claude_safe.errors import Error
from claude_safe.git import merge, trial
from claude_safe.git.changes import DIFF
from claude_safe.git.run import Git
from claude_safe.tasks import landings
from claude_safe.tasks.record import Task
from claude_safe.tasks.standing import Conflict, Kept, Standing, Tips
from claude_safe.tasks.target import recorded_repo

MAX_FILES = 100  # named in one conflict


def update(old: Kept, tasks: list[Task], tips: dict[str, Tips]) -> Kept:
    new = Kept(tips)
    if not tasks:
        return new
    with trial.scratch(recorded_repo(tasks[0])) as git, ThreadPoolExecutor(os.cpu_count()) as pool:

        def try_alone(task: Task) -> None:
            if old.tips.get(task.id) == tips[task.id] and task.id in old.touched:
                new.alone[task.id], new.touched[task.id] = old.alone[task.id], old.touched[task.id]
                return
            with suppress(Error):  # as when its history is unrelated
                new.alone[task.id], new.touched[task.id] = _alone(git, task, tips[task.id])

        list(pool.map(try_alone, tasks))
        # Two tasks conflict or not wherever the target is.
        same = {
            key
            for key in new.touched.keys() & old.touched.keys()
            if (old.tips[key].work, old.touched[key]) == (tips[key].work, new.touched[key])
        }
        spans = {key: (set(paths), trial.with_directories(paths)) for key, paths in new.touched.items()}
        for one, other in itertools.combinations([task.id for task in tasks if task.id in spans], 2):
            shared = (spans[one][0] & spans[other][1]) | (spans[other][0] & spans[one][1])
            is_known = {one, other} <= same
            with suppress(Error):
                if (
                    files := old.pairs.get(one, {}).get(other)
                    if is_known
                    else _pair(git, tips[one], tips[other], shared)
                ):
                    new.pairs.setdefault(one, {})[other] = files
    return new


def _alone(git: Git, task: Task, tips: Tips) -> tuple[Standing, list[str]]:
    """Also returns the files that it would change."""
    target, tip, work, _ = tips
    if work == target:
        return Standing(), []
    landed = landings.landed_ancestor(git, task, target, work)
    result = merge.merged(git, target, work, landed)
    behind, ahead = git("rev-list", "--count", "--left-right", f"{target}...{tip}").split()
    if landed:
        ahead = git("rev-list", "--count", tip, "--not", target, landed)
    # A conflict's markers are no lines of the task's.
    sides = (landed or git("merge-base", target, work), work) if result.conflicts else (target, result.tree)
    fields = [field.split("\t", 2) for field in _names(git.paths(*DIFF, "--numstat", *sides))]
    counts = [field for field in fields if len(field) == 3 and field[0].isdigit() and field[1].isdigit()]
    added, deleted = (sum(int(field[column]) for field in counts) for column in (0, 1))
    conflicts = [Conflict(task.base, _names(result.conflicts[:MAX_FILES]))] if result.conflicts else []
    paths = [field[-1] for field in fields if field[-1]]  # a rename's two names follow its counts
    return Standing(int(ahead), int(behind), added, deleted, conflicts), paths


def _pair(git: Git, one: Tips, other: Tips, shared: set[str]) -> list[str]:
    """One that has taken in the target would also bring the target's conflicts, so only shared files count."""
    conflicts = _names(merge.merged(git, one.work, other.work).conflicts) if shared else []
    # A file that is in a directory's way is reported as NAME~COMMIT.
    return sorted(shared & {*conflicts, *(path.rpartition("~")[0] for path in conflicts)})[:MAX_FILES]


def _names(paths: list[str]) -> list[str]:
    return [os.fsencode(path).decode(errors="replace") for path in paths]
