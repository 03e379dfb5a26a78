"""Hands a sync's conflicts to the task's agent."""

import json
from collections.abc import Sequence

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
    if left := unresolved(ctx, task, conflicts):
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


def unresolved(ctx: Context, task: Task, settled: Sequence[str] = ()) -> list[str]:
    """Files in conflict, or else those of `settled` that still hold markers: agents do commit them."""
    git = task.views[0].inside(task.door.run)
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        if (conflicts := git.conflicts()) or not settled:
            return conflicts
        return git.ask("--literal-pathspecs", "grep", "-zlE", MARKERS, "--", *settled[:100]).split("\0")[:-1]


def _has(ctx: Context, task: Task, commit: str) -> bool:
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        work = source.capture(task, landing=False)
    if work.obstacle:
        raise work.obstacle
    return task.views[0].shared.is_ancestor(commit, work.tip)
