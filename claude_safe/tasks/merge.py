"""Lands a task's work on a branch of the user's."""

import time
from typing import Literal, NamedTuple

from msgspec import Struct

from claude_safe.errors import Error
from claude_safe.git import hooks, inplace, merge
from claude_safe.git.changes import Change
from claude_safe.system import uninterrupted
from claude_safe.tasks import check, diff, power, source
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Landing, Task
from claude_safe.tasks.source import Source
from claude_safe.tasks.store import hold, repo_lock
from claude_safe.tasks.target import Proposal, Target, target_of


class Options(NamedTuple):
    style: Literal["merge", "squash", "rebase"] = "merge"
    message: str | None = None
    into: str | None = None
    checked: bool = True
    dry_run: bool = False
    then_remove: bool = False


class Merged(Struct, frozen=True):
    task: str
    target: str
    changes: list[Change]  # none when there was nothing new
    commit: str = ""
    warnings: list[str] = []


def merge_task(ctx: Context, task: Task, options: Options) -> Merged:
    target, config = target_of(ctx, task, options.into), ctx.config_for(task)
    with hold(task), power.awake(task, config, ctx.say):
        work = source.capture(task, landing=not options.dry_run)
        if work.obstacle:
            raise work.obstacle
        skipped = hooks.active(target.repo)
        pre_commit = skipped.get("pre-commit")
        while True:  # again, if the target moves while the check runs
            proposal = _propose(task, target, work)
            changes = diff.Review(task, target, work, proposal).changes()
            if options.dry_run or not changes:
                return Merged(task.name, target.branch, changes)
            if options.checked and check.run(task, proposal, config.check, pre_commit, ctx.say):
                skipped.pop("pre-commit", None)
            after = _build(task, target, work, proposal, options)
            landing = Landing(target.branch, proposal.before, after, work.commit, work.tip, time.time())
            landing.then_removed = options.then_remove
            if _land(ctx, task, target, work, landing):
                break
        source.adopt(task, work)
    warnings = diff.warnings(task, target, work, proposal)
    if skipped:
        warnings.append(f"Hooks were not run, since they would run the task's code: {', '.join(skipped)}.")
    if {change.path for change in changes} & {module.path for module in task.modules}:
        warnings.append("Submodules moved. Run `git submodule update --recursive`, and push their commits too.")
    return Merged(task.name, target.branch, changes, after, warnings)


def _propose(task: Task, target: Target, work: Source) -> Proposal:
    proposal = target.propose(task, work.commit)
    if proposal.conflicts:
        cause = f"{task.label} conflicts with {target.branch}. Nothing has changed."
        remedy = f"Run `claude-safe sync {task.name}`, with --resolve for the agent's help, then merge again."
        raise Error(cause, remedy, proposal.conflicts)
    return proposal


def _build(task: Task, target: Target, work: Source, proposal: Proposal, options: Options) -> str:
    git, sign = target.git, merge.signs(target.git)
    old = [f"^{commit}" for commit in (proposal.before, proposal.landed) if commit]
    if options.style == "merge":
        message = options.message or f"Merge task '{task.name}'"
        return merge.commit(git, proposal.tree, [proposal.before, work.commit], message, sign)
    if options.style == "squash":
        message = options.message or merge.squash_message(git, task.name, [work.tip, *old])
        return merge.commit(git, proposal.tree, [proposal.before], message, sign)
    tip = merge.replay(git, proposal.before, [work.commit, *old], sign)
    if not tip or merge.tree_of(git, tip) != proposal.tree:
        cause = f"The commits of {task.label} do not apply to {target.branch} one by one. Nothing has changed."
        raise Error(cause, f"Run `claude-safe sync {task.name} --rebase` first, or merge with --squash.")
    return tip


def _land(ctx: Context, task: Task, target: Target, work: Source, landing: Landing) -> bool:
    with repo_lock(task), uninterrupted():
        checkout = target.checkout(ctx)
        if target.tip() != landing.before:
            return False
        for part in work.parts[1:]:  # the target will name these commits long after the task has gone
            inplace.save(part.view, part.commit)
        task.views[0].shared.update_refs([task.views[0].pin(landing.after)])
        task.landings.append(landing)
        task.save()
        try:
            merge.land(target.git, target.branch, landing.before, landing.after, checkout)
        except Error:
            task.landings.pop()
            task.save()
            raise
    return True
