"""Makes a task: all of it, or none."""

from contextlib import ExitStack, suppress

from claude_safe.errors import Error
from claude_safe.git import worktree
from claude_safe.sandbox import choice, tmux
from claude_safe.system import meanwhile, uninterrupted
from claude_safe.tasks import agent, inbox, names, populate, power, start, store, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Plan
from claude_safe.tasks.record import Task


def create(ctx: Context, plan: Plan, owner: ExitStack | None = None, with_agent: bool = True) -> Task:
    """Make the task and start its agent. One with an `owner` is removed by the next command, once that has closed."""
    task = plan.task
    ctx.store.prepare()
    ctx.mention_unapplied()
    with ExitStack() as stack:
        try:
            ctx.store.make_directory(task, stack, owner)
            _claim(ctx, plan)
            # git runs while the engine's library loads. No sandbox may start until the host has written its files.
            with meanwhile(lambda: _populate(ctx, plan)):
                kit = power.gather(choice.choose(ctx.config, ctx.say), ctx.config, ctx.say)
                if with_agent:
                    agent.provide(task, ctx.config, task.agent, kit.base, ctx.say)
            start.prepare(ctx, task, ctx.config, kit, plan.login)
        except BaseException:
            with uninterrupted(), suppress(Error, OSError):  # the next command tries again
                trash.reverse_creation(task)
            raise
        if with_agent and task.kind != "raw":
            tmux.launch(task.door, task.agent, start.variables(task, ctx.config, plan.login))
    for port in () if task.kind == "raw" else ctx.config.ports:
        from claude_safe.tasks import network

        ctx.say(f"Port {port} of the task is at http://127.0.0.1:{network.open_port(ctx, task, port)}")
    return task


def _claim(ctx: Context, plan: Plan) -> None:
    """Take the name. Of two commands that want it, exactly one gets it."""
    task = plan.task
    with store.repo_lock(task), uninterrupted():
        names.check_free(ctx, task)
        task.save()
        if plan.repo and plan.start and not task.in_place:
            view = task.views[0]
            # In one step, so that `agreed` proves that the branch is ours to delete.
            verb = "create" if task.owns_branch else "verify"
            view.shared.update_refs([f"{verb} {plan.start.ref} {plan.start.tip}", *view.agree(plan.start.tip)])
            view.top.parent.mkdir()
            worktree.register(plan.repo, view, task.branch)


def _populate(ctx: Context, plan: Plan) -> None:
    inbox.furnish(plan.task, plan.prompt)
    if plan.repo and plan.start and plan.task.in_place:
        populate.in_place(plan.task, plan.repo, plan.start)
    elif plan.repo and plan.start:
        if plan.with_changes:
            populate.carry_changes(plan.task, plan.repo)
        populate.with_worktree(plan.task, plan.repo, plan.start, ctx.stack.included, ctx.say)
