"""Plain `claude-safe`: the in-place task, and the disposable one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from claude_safe.system import uninterrupted
from claude_safe.tasks import create, names, remove, start
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Options, Plan, plan_in_place
from claude_safe.tasks.record import IN_PLACE, Task


def existing(ctx: Context) -> Task | None:
    """This checkout's task. In a task's worktree, that task is the one."""
    return ctx.find(ctx.here.id) if ctx.here else ctx.in_place_task()


def in_place(ctx: Context, task: Task | None, options: Options) -> Task:
    if not task:
        with suppress(names.Taken):  # another terminal was quicker
            return create.create(ctx, plan_in_place(ctx, options, raw=False))
        task = ctx.find(IN_PLACE)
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
