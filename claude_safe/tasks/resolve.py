"""Hands a sync's conflicts to the task's agent."""

import json

from claude_safe.errors import Error
from claude_safe.tasks import power, source, start, sync, talk, wait
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold
from claude_safe.tasks.sync import Synced
from claude_safe.tasks.target import target_of

REQUEST = """\
Bringing {target} into this branch has stopped at conflicts in these files: {files}
Resolve them so that the intent of both sides is kept. Then `git add` them and finish with `git commit --no-edit`, or \
with `GIT_EDITOR=true git rebase --continue` if it is a rebase. Do not abort it."""
MARKERS = "^(<{7}|>{7}) "


def sync_and_resolve(ctx: Context, task: Task, into: str | None, rebase: bool) -> Synced:
    """Sync, and return once the agent has dealt with any conflicts, also those that an earlier sync left."""
    target = target_of(ctx, task, into)
    tip, conflicts = target.tip(), unresolved(ctx, task)
    if not conflicts:
        synced = sync.sync(ctx, task, into, rebase)
        if not (conflicts := synced.conflicts):
            return synced
    there = f"`claude-safe start {task.name}`"
    if task.agent == "shell":
        raise Error(
            f"{task.label} has a shell and no agent, so these are left:", f"Resolve them in {there}.", conflicts
        )
    ctx.say(f"Asking {task.agent} in {task.label} to resolve {', '.join(conflicts[:5])}…")
    start.start(ctx, task)
    talk.send(task, REQUEST.format(target=target.branch, files=json.dumps(conflicts[:100])))
    row = next(wait.wait(ctx, [task])).row
    if left := unresolved(ctx, task) or _marked(ctx, task, conflicts):
        cause = f"{task.label} is {row.state}{row.question and f' ({row.question})'}, and these still conflict:"
        raise Error(cause, f"Go on in {there}.", left)
    # Commits made on the host are joined first, and the target after them.
    again = sync.sync(ctx, task, into, rebase) if not _has(ctx, task, tip) else None
    if again and again.conflicts == conflicts:
        raise Error(f"The agent of {task.label} gave up on the conflicts:", f"Go on in {there}.", conflicts)
    return (
        sync_and_resolve(ctx, task, into, rebase)
        if again and again.conflicts
        else Synced(task.name, target.branch, True, [])
    )


def _inside(ctx: Context, task: Task, *command: str) -> list[str]:
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        return [path for path in task.views[0].inside(task.door.run).ask(*command).split("\0") if path]


def unresolved(ctx: Context, task: Task) -> list[str]:
    return _inside(ctx, task, "diff", "-z", "--name-only", "--diff-filter=U")


def _marked(ctx: Context, task: Task, paths: list[str]) -> list[str]:
    """Agents do commit the markers."""
    return _inside(ctx, task, "--literal-pathspecs", "grep", "-zlE", MARKERS, "--", *paths[:100])


def _has(ctx: Context, task: Task, commit: str) -> bool:
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        work = source.capture(task, landing=False)
    if work.obstacle:
        raise work.obstacle
    return task.views[0].shared.is_ancestor(commit, work.tip)
