"""Plain `claude-safe`: the in-place task or a copy of the checkout, and the disposable one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from claude_safe.errors import Error
from claude_safe.sandbox import choice
from claude_safe.system import uninterrupted
from claude_safe.tasks import create, names, remove, start, store
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Options, Origin, Plan, plan_in_place, plan_worktree
from claude_safe.tasks.record import IN_PLACE, Task


def _name(ctx: Context) -> str:
    """Where files cannot be mounted, there is no working in place."""
    return f"copy-of-{store.slug(ctx.checkout.name, 40) or 'repo'}" if choice.needs_copy(ctx.config) else IN_PLACE


def existing(ctx: Context) -> Task | None:
    """This checkout's task. In a task's worktree, that task is the one."""
    return ctx.find(ctx.here.id) if ctx.here else next(iter(ctx.named(_name(ctx), ctx.store.tasks())), None)


def plan(ctx: Context, options: Options, raw: bool) -> Plan:
    if (name := _name(ctx)) == IN_PLACE:
        return plan_in_place(ctx, options, raw)
    if raw:
        raise Error("--raw works on your own files, so it cannot use a copy or another machine.", "Leave it out.")
    if not ctx.repo or not ctx.repo.top:
        raise Error(f"A copy travels by git, and {ctx.checkout} is no checkout.", "Run `git init`, and commit.")
    return plan_worktree(ctx, name, Origin(with_changes=True), options)


def in_place(ctx: Context, task: Task | None, options: Options) -> Task:
    if not task:
        try:
            return create.create(ctx, plan(ctx, options, raw=False))
        except names.Taken:
            if not (task := existing(ctx)):  # else another terminal was quicker
                raise
    if options.agent == task.agent:
        start.start(ctx, task, options.agent_args, options.dangerous)
    else:
        start.add_agent(ctx, task, options.agent, options.agent_args, options.dangerous)
    return task


@contextmanager
def disposable(ctx: Context, plan: Plan) -> Iterator[Task]:
    """A task that lasts for the block. If we are killed, its free `owner` lock tells the next command."""
    with ExitStack() as stack:
        task = create.create(ctx, plan, owner=stack)
        try:
            yield task
        finally:
            with uninterrupted():
                remove.remove(ctx, task)
