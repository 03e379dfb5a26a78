"""The trial merges behind `standing`. Only what has moved is tried again."""

import itertools
import os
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
    new, unmoved = Kept(tips), {key for key in old.alone if old.tips[key] == tips.get(key)}
    if not tasks:
        return new
    with trial.scratch(recorded_repo(tasks[0])) as git:
        trials = _Trials(git, tips)
        for task in tasks:
            with suppress(Error):  # as when its history is unrelated
                new.alone[task.id] = old.alone[task.id] if task.id in unmoved else trials.alone(task)
        for one, other in itertools.combinations([task for task in tasks if task.id in new.alone], 2):
            is_known = {one.id, other.id} <= unmoved
            with suppress(Error):
                if files := old.pairs.get(one.id, {}).get(other.id) if is_known else trials.pair(one, other):
                    new.pairs.setdefault(one.id, {})[other.id] = files
    return new


class _Trials:
    def __init__(self, git: Git, tips: dict[str, Tips]) -> None:
        self.git = git
        self.tips = tips
        self.touched: dict[str, tuple[set[str], set[str]]] = {}

    def _landed(self, task: Task) -> str:
        tips = self.tips[task.id]
        return landings.landed_ancestor(self.git, task, tips.target, tips.work)

    def alone(self, task: Task) -> Standing:
        git, (target, tip, work, _) = self.git, self.tips[task.id]
        if work == target:
            return Standing()
        landed = self._landed(task)
        result = merge.merged(git, target, work, landed)
        behind, ahead = git("rev-list", "--count", "--left-right", f"{target}...{tip}").split()
        if landed:
            ahead = git("rev-list", "--count", tip, "--not", target, landed)
        # A conflict's markers are no lines of the task's.
        sides = (landed or git("merge-base", target, work), work) if result.conflicts else (target, result.tree)
        counts = [line.split("\t")[:2] for line in git.lines(*DIFF, "--numstat", *sides) if line[0] != "-"]
        added, deleted = (sum(int(pair[column]) for pair in counts) for column in (0, 1))
        conflicts = [Conflict(task.base, _names(result.conflicts))] if result.conflicts else []
        return Standing(int(ahead), int(behind), added, deleted, conflicts)

    def _touched(self, task: Task) -> tuple[set[str], set[str]]:
        """The files that it has changed and not landed; and those with their directories."""
        if task.id not in self.touched:
            target, _, work, _ = self.tips[task.id]
            since = [landed, work] if (landed := self._landed(task)) else ["--merge-base", target, work]
            paths = [] if work == task.start else self.git.paths("diff-tree", "-r", "--name-only", *since)
            self.touched[task.id] = set(paths), trial.with_directories(paths)
        return self.touched[task.id]

    def pair(self, one: Task, other: Task) -> list[str]:
        """One that has taken in the target would also bring the target's conflicts, so only shared files count."""
        (mine, mine_too), (theirs, theirs_too) = self._touched(one), self._touched(other)
        shared = (mine & theirs_too) | (theirs & mine_too)
        if not shared:
            return []
        conflicts = merge.merged(self.git, self.tips[one.id].work, self.tips[other.id].work).conflicts
        # A file that is in a directory's way is reported as NAME~COMMIT.
        return _names(sorted(shared & {*conflicts, *(path.rpartition("~")[0] for path in conflicts)}))


def _names(paths: list[str]) -> list[str]:
    return [os.fsencode(path).decode(errors="replace") for path in paths[:MAX_FILES]]
