"""Plain `claude-safe`: the in-place task, and the disposable one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from claude_safe.errors import Error
from claude_safe.system import uninterrupted
from claude_safe.tasks import create, names, remove, start
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Options, plan_in_place
from claude_safe.tasks.record import IN_PLACE, Task


def in_place(ctx: Context, options: Options) -> Task:
    """Start this checkout's task, or find it running. In a task's worktree, that task is the one."""
    task = ctx.find(ctx.here.id) if ctx.here else ctx.in_place_task()
    if not task:
        try:
            return create.create(ctx, plan_in_place(ctx, options, raw=False))
        except names.Taken:  # another terminal was quicker
            task = ctx.find(IN_PLACE)
    if options.agent not in (None, task.agent):
        remedy = f"Use --raw to run {options.agent} beside it, or `claude-safe rm {task.name}` first."
        raise Error(f"The agent here is {task.agent}.", remedy)
    start.start(ctx, task, options.agent_args, options.dangerous)
    return task


@contextmanager
def disposable(ctx: Context, options: Options) -> Iterator[Task]:
    """A task that lasts for the block. If we are killed, its free `owner` lock tells the next command."""
    plan = plan_in_place(ctx, options, raw=True)
    with ExitStack() as stack:
        task = create.create(ctx, plan, owner=stack)
        try:
            yield task
        finally:
            with uninterrupted():
                remove.remove(ctx, task)
