"""Where a command was run: its repo, its config and its tasks."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from claude_safe.config import layers
from claude_safe.config.schema import Config
from claude_safe.errors import Error, suggest
from claude_safe.git.repo import Repo, discover
from claude_safe.git.run import drop_inherited_variables
from claude_safe.system import Say
from claude_safe.tasks.record import IN_PLACE, Task
from claude_safe.tasks.store import Store


@dataclass
class Context:
    stack: layers.Stack
    store: Store
    say: Say
    checkout: Path  # the top of the user's checkout, or a plain directory
    repo: Repo | None = None
    here: Task | None = None  # the task whose worktree we are in

    @cached_property
    def config(self) -> Config:
        return self.stack.config

    def config_for(self, task: Task, lenient: bool = False) -> Config:
        return self.config if task.checkout == str(self.checkout) else layers.load(Path(task.checkout), lenient).config

    def mention_unapplied(self) -> None:
        for notice in self.stack.notices:
            self.say(notice)
        if not self.stack.is_trusted:
            self.say(f"Not applied until you run `claude-safe trust`: this repo's {', '.join(self.stack.requests)}.")

    def owns(self, task: Task) -> bool:
        if self.here:
            return task.repo == self.here.repo
        return task.checkout == str(self.checkout) or bool(self.repo and task.repo == str(self.repo.common))

    def nearby(self, tasks: list[Task]) -> list[Task]:
        """This repo's. Outside any repo, as after logging in, all of them."""
        return [task for task in tasks if self.owns(task)] if self.repo or self.here else tasks

    def tasks(self) -> list[Task]:
        return self.nearby(self.store.tasks())

    def named(self, name: str, tasks: list[Task]) -> list[Task]:
        found = [task for task in self.nearby(tasks) if name in (task.name, task.id)]
        return [task for task in found if name != IN_PLACE or task.path == str(self.checkout)]

    def find(self, name: str) -> Task:
        everywhere = self.store.tasks()
        found = self.named(name, everywhere)
        if len(found) == 1:
            return found[0]
        if found:
            places = [f"{task.id}  {task.checkout}" for task in found]
            raise Error(f"Several repos have a task '{name}'.", "Run this in its repo, or give its id.", places)
        remedy = suggest(name, [task.name for task in self.nearby(everywhere)], "`claude-safe ls` lists the tasks.")
        if elsewhere := [task for task in everywhere if task.name == name != IN_PLACE]:
            remedy = f"There is one in {elsewhere[0].checkout}: run this there."
        if self.named(name, self.store.trash()):
            remedy = f"It is in the trash: `claude-safe restore {name}` brings it back."
        raise Error(f"There is no task '{name}' here.", remedy)

    def in_place_task(self) -> Task | None:
        return next(iter(self.named(IN_PLACE, self.store.tasks())), None)


def _adopt_moved_tasks(store: Store, repo: Repo, tasks: list[Task]) -> None:
    for task in [*tasks, *store.trash()]:
        if task.repo and not os.path.exists(task.repo):
            from claude_safe.tasks import relink

            relink.adopt_if_moved(repo, task)


def open_context(say: Say, lenient: bool = False) -> Context:
    """`lenient` is for the commands that must work while the config is broken."""
    try:
        cwd = Path(os.getcwd())
    except FileNotFoundError:
        raise Error("The current directory no longer exists.", "Change to another one.") from None
    drop_inherited_variables()
    store = Store(layers.load(lenient=lenient).config.data_path)
    repo, known = None, store.tasks()
    # Host git must not look around in files that an agent wrote: any `.git` among them is the agent's.
    if here := store.owner_of(cwd):
        checkout = Path(here.checkout)
    else:
        plain = [Path(t.path) for t in known if not t.repo and cwd.is_relative_to(t.path)]
        repo = None if plain else discover(cwd)
        checkout = plain[0] if plain else (repo.top or repo.common) if repo else cwd
    if repo:
        _adopt_moved_tasks(store, repo, known)
    return Context(layers.load(checkout, lenient=lenient), store, say, checkout, repo, here)
