"""Makes a task: all of it, or none."""

import os
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from claude_safe.errors import Error
from claude_safe.git import inplace, private, worktree
from claude_safe.git.repo import Head, Repo, discover, head
from claude_safe.sandbox import runtime as runtimes
from claude_safe.system import locked, meanwhile, uninterrupted
from claude_safe.tasks import checkout, inbox, names, power, start, store, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import IN_PLACE, Module, Task

MAX_PROMPT = 4 << 20


class Options(NamedTuple):
    agent: str | None = None
    agent_args: tuple[str, ...] = ()
    prompt: bytes = b""
    dangerous: bool = False


class Plan(NamedTuple):
    task: Task
    repo: Repo | None
    start: Head | None  # where its HEAD begins
    prompt: bytes


def _draft(ctx: Context, repo: Repo | None, options: Options) -> Task:
    if len(options.prompt) > MAX_PROMPT:
        raise Error(f"The prompt is over {MAX_PROMPT >> 20} MiB.", "Put it in a file in the repo, and name that file.")
    agent = options.agent or ctx.config.agent
    power.require_login(agent)
    common = str(repo.common) if repo else ""
    return Task(
        id=store.new_id(ctx.checkout, common),
        name=IN_PLACE,
        kind="in-place",
        created=time.time(),
        data=str(ctx.store.root),
        path=str(ctx.checkout),
        checkout=str(ctx.checkout),
        repo=common,
        agent=agent,
        agent_args=options.agent_args,
        unattended=options.dangerous,
    )


def plan_worktree(ctx: Context, name: str, start_at: str | None, options: Options) -> Plan:
    repo = discover(ctx.checkout) if ctx.here else ctx.repo
    if not repo:
        remedy = "Run `git init` and commit, or work in place with plain `claude-safe`."
        raise Error(f"{ctx.checkout} is not a git repository.", remedy)
    names.check(repo.git, name)
    current = head(repo.git)
    tip = repo.git.commit(start_at) if start_at else current.tip
    if not tip and start_at:
        raise Error(f"There is no commit '{start_at}'.", "Give --from a branch, a tag or a commit.")
    if not tip:
        raise Error("This repository has no commits yet.", "Commit once, or work in place with plain `claude-safe`.")
    task = _draft(ctx, repo, options)
    task.name, task.branch, task.base, task.kind = name, name, current.branch, "worktree"
    task.path = str(task.live_dir / "work" / (store.slug(name, 40) or "task"))
    task.modules = [Module("", "", worktree.git_dir_name(task.id))]
    task.owns_branch = task.unattended = True
    return Plan(task, repo, Head(tip, f"refs/heads/{name}"), options.prompt)


def plan_in_place(ctx: Context, options: Options, raw: bool) -> Plan:
    if ctx.here:
        raise Error(f"This is the worktree of '{ctx.here.name}'.", "Use `claude-safe shell`, or go to your checkout.")
    if ctx.repo and not ctx.repo.top:
        raise Error("A bare repository has no files to work on.", "Use `claude-safe new NAME`.")
    checkout.refuse_if_too_wide(ctx.checkout, ctx.store.root)
    task = _draft(ctx, ctx.repo, options)
    if raw:
        task.name, task.kind = f"raw-{task.id[-6:]}", "raw"
    if not ctx.repo:
        return Plan(task, None, None, options.prompt)
    current = head(ctx.repo.git)
    task.modules = [Module("", "", os.path.relpath(ctx.repo.git_dir, ctx.repo.common), current.ref)]
    return Plan(task, ctx.repo, current, options.prompt)


def create(ctx: Context, plan: Plan, owner: ExitStack | None = None, with_agent: bool = True) -> Task:
    """Make the task and start its agent. One with an `owner` is removed by the next command, once that has closed."""
    task = plan.task
    ctx.store.prepare()
    _mention_untrusted(ctx)
    with ExitStack() as stack:
        try:
            with uninterrupted():
                task.live_dir.mkdir()
                stack.enter_context(locked(task.live_dir / "lock"))
                if owner:
                    owner.enter_context(locked(task.live_dir / "owner"))
            _claim(ctx, plan)
            # git runs while the engine's library loads. No sandbox may start until the host has written its files.
            with meanwhile(lambda: _populate(plan)):
                kit = power.gather(task, runtimes.choose(ctx.config, ctx.say), ctx.config, ctx.say, with_agent)
            power.switch_on(task, ctx.config, kit)
            start.prepare_agent(ctx, task)
        except BaseException:
            with uninterrupted(), suppress(Error, OSError):  # the next command tries again
                trash.reverse_creation(task)
            raise
        if with_agent:
            start.launch_agent(task)
    return task


def _mention_untrusted(ctx: Context) -> None:
    if not ctx.stack.is_trusted:
        ctx.say(f"Not applied until you run `claude-safe trust`: this repo's {', '.join(ctx.stack.requests)}.")


def _claim(ctx: Context, plan: Plan) -> None:
    """Take the name. Of two commands that want it, exactly one gets it."""
    task = plan.task
    with store.repo_lock(task), uninterrupted():
        names.check_free(ctx, task)
        task.save()
        if plan.repo and plan.start and not task.in_place:
            view = task.views[0]
            # In one step, so that `agreed` proves that the branch is ours to delete.
            view.shared.update_refs([f"create {plan.start.ref} {plan.start.tip}", *view.agree(plan.start.tip)])
            view.top.parent.mkdir()
            worktree.register(plan.repo, view, [task.branch])


def _populate(plan: Plan) -> None:
    task = plan.task
    inbox.furnish(task, plan.prompt)
    if not plan.repo or not plan.start:
        return
    view = task.views[0]
    if task.in_place:
        private.create(plan.repo, view, plan.start)
        inplace.start_index(view, plan.start)
        masked = [f"/{path.relative_to(task.path)}\n" for path in checkout.secret_files(task)]
        with (view.private / "info/exclude").open("a") as rules:  # or their empty masks get committed
            rules.writelines(masked)
    else:
        worktree.check_out(view)
        private.create(plan.repo, view, plan.start)
        worktree.hide(view, list(worktree.gitlinks(view)))
