"""What each key does. These run in threads, and `ask` returns once the user has answered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.screen import Screen

from claude_safe.dashboard.dialogs import Choice, Form
from claude_safe.errors import Error
from claude_safe.tasks import create, logins, merge, network, remove, resolve, start, stop, sync, talk
from claude_safe.tasks.context import Context
from claude_safe.tasks.listing import Row
from claude_safe.tasks.plan import Options, Origin, plan_worktree
from claude_safe.tasks.record import Task
from claude_safe.text import count

NO = "Cancel"
STYLES: dict[str, Any] = {"Squash": "squash", "Merge with a merge commit": "merge", "Rebase": "rebase"}


class Actions:
    """Each returns what to tell the user."""

    def __init__(self, ctx: Context, ask: Callable[[Callable[[], Screen[Any]]], Any]) -> None:
        self.ctx = ctx
        self.ask = ask

    def _choose(self, question: str, details: list[str], *labels: str) -> str:
        answer = self.ask(partial(Choice, question, details, [NO, *labels]))
        return "" if answer in (None, NO) else str(answer)

    def explain(self, error: Error | OSError) -> None:
        details = [*error.details, error.remedy] if isinstance(error, Error) else []
        self.ask(partial(Choice, str(error), details, ["OK"]))

    def attach(self, task: Task, lend_terminal: Callable[[Callable[[], object]], None]) -> str:
        start.start(self.ctx, task)
        lend_terminal(partial(start.attach, task))
        for heading, details in start.aftermath(self.ctx, task).warnings():
            self.ask(partial(Choice, heading, details, ["OK"]))
        return ""

    def new(self) -> str:
        agent = logins.choose(self.ctx.config, lambda names: names[0])
        fields = {"Its name": "", "The prompt": "", "The agent": agent}
        problem: list[str] = []
        while answers := self.ask(partial(Form, "Start a task", problem, fields)):
            fields = dict(zip(fields, answers, strict=True))  # a typed prompt must not be lost to a bad name
            name, prompt, agent = answers
            try:
                plan = plan_worktree(self.ctx, name.strip(), Origin(), Options(agent.strip(), prompt=prompt.encode()))
                return f"Started {create.create(self.ctx, plan).label}."
            except Error as error:
                problem = [error.cause, *error.details, error.remedy]
        return ""

    def answer(self, task: Task, row: Row) -> str:
        shown = [line for line in talk.peek(task, None) if line.strip(" ─━")][-10:] if row.state == "waiting" else []
        field = {"A message, a choice's number, or a key such as <Down>": ""}
        text = (self.ask(partial(Form, row.question or f"Send to {task.label}", shown, field)) or [""])[0]
        if not text.strip():
            return ""
        keys = text.replace("<", " ").replace(">", " ").split()
        is_keys = "".join(f"<{key}>" for key in keys) == text.replace(" ", "")
        talk.send(task, "", keys) if is_keys else talk.send(task, text)
        return f"Sent to {task.label}."

    def merge(self, task: Task, row: Row) -> str:
        trial = merge.merge_task(self.ctx, task, merge.Options(dry_run=True))
        if not trial.changes:
            return f"Nothing to merge: {trial.target} has all of {task.label}."
        flagged = [f"Look closely at {change.path}: {change.flag}" for change in trial.changes if change.flag]
        question = f"Land {count(len(trial.changes), 'file')} of {task.label} on {trial.target}?"
        if not (
            style := self._choose(question, ["It is still working."] * (row.state == "working") + flagged, *STYLES)
        ):
            return ""
        done = merge.merge_task(self.ctx, task, merge.Options(STYLES[style], into=trial.target))
        return " ".join([f"Merged {task.label} into {done.target} as {done.commit[:8]}.", *done.warnings])

    def sync(self, task: Task, row: Row) -> str:
        if not (conflicts := resolve.unresolved(self.ctx, task)):
            done = sync.sync(self.ctx, task, None, rebase=False)
            if not (conflicts := done.conflicts):
                return done.sentence(task)
        if not self._choose(f"These conflict in {task.label}:", conflicts, "Have the agent resolve them"):
            return f"The conflicts are left in {task.label}."
        return resolve.sync_and_resolve(self.ctx, task, None, rebase=False).sentence(task)

    def stop(self, task: Task, row: Row) -> str:
        if not self._choose(f"Stop {task.label}?", ["Its files and its conversation stay."], "Stop it"):
            return ""
        stop.stop(task, self.ctx.config_for(task))
        return f"Stopped {task.label}."

    def remove(self, task: Task, row: Row) -> str:
        unmerged = [f"Unmerged: {work}" for work in remove.survey(self.ctx, task)] or ["It has no unmerged work."]
        if not self._choose(f"Move {task.label} to the trash?", unmerged, "Remove it"):
            return ""
        remove.remove(self.ctx, task)
        return f"Removed {task.label}. To bring it back: claude-safe restore {task.name}"

    def allow(self, task: Task, row: Row) -> str:
        if not row.denied:
            return f"Nothing was denied to {task.label} lately."
        if not (host := self._choose(f"Let {task.label} reach", [], *reversed(row.denied))):
            return ""
        rule = network.rule(host, allow=True)
        if rule.private and not self._choose(f"{host} is on your private network.", [], "Allow it anyway"):
            return ""
        network.set_rules(self.ctx, network.scope(self.ctx, task, False), [rule.pattern], [rule])
        return f"{host} is allowed for {task.label}."
