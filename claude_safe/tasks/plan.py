"""Works out a new task from what the user asked for. Nothing is made yet."""

import os
import time
from typing import NamedTuple

from claude_safe.agents.base import Login
from claude_safe.errors import Error
from claude_safe.git import worktree
from claude_safe.git.repo import Head, Repo, discover, head
from claude_safe.sandbox import choice
from claude_safe.tasks import checkout, logins, names, store
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import IN_PLACE, Module, Task

MAX_PROMPT = 4 << 20


class Options(NamedTuple):
    agent: str
    agent_args: tuple[str, ...] = ()
    prompt: bytes = b""
    dangerous: bool = False


class Plan(NamedTuple):
    task: Task
    repo: Repo | None
    start: Head | None  # where its HEAD begins
    prompt: bytes
    login: Login
    with_changes: bool = False


def _draft(ctx: Context, repo: Repo | None, options: Options) -> Task:
    if len(options.prompt) > MAX_PROMPT:
        raise Error(f"The prompt is over {MAX_PROMPT >> 20} MiB.", "Put it in a file in the repo, and name that file.")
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
        agent=options.agent,
        agent_args=options.agent_args,
        dangerous=options.dangerous,
        network=ctx.config.network,
    )


class Origin(NamedTuple):
    """Where a task's branch begins. With none of these, at HEAD."""

    ref: str | None = None
    request: int | None = None
    adopt: bool = False
    with_changes: bool = False  # those that the user has not committed


def _start_commit(repo: Repo, name: str, origin: Origin, current: Head) -> str:
    git = repo.git
    if origin.request is not None:
        from claude_safe.git.remote import Remote

        return Remote(
            repo.top or repo.git_dir, "upstream" if "upstream" in git.lines("remote") else None
        ).fetch_request(origin.request)
    if origin.adopt:
        tip, problem = git.commit(f"refs/heads/{name}"), Error(f"There is no branch '{name}'.", "Leave out --adopt.")
    elif origin.ref:
        tip = git.commit(origin.ref) or git.commit(f"refs/remotes/origin/{origin.ref}")
        problem = Error(f"There is no commit '{origin.ref}'.", "Give --from a branch, a tag or a commit, or fetch it.")
    else:
        tip = current.tip
        problem = Error(
            "This repository has no commits yet.", "Commit once, or work in place with plain `claude-safe`."
        )
    if not tip:
        raise problem
    return tip


def _base(ctx: Context, repo: Repo, origin: Origin, current: Head) -> str:
    """A branch of the user's that it starts from, or else the current one."""
    is_tasks = any(task.branch == origin.ref for task in ctx.tasks()) if origin.ref else True
    return origin.ref if origin.ref and not is_tasks and repo.git.commit(f"refs/heads/{origin.ref}") else current.branch


def plan_worktree(ctx: Context, name: str, origin: Origin, options: Options) -> Plan:
    repo = discover(ctx.checkout) if ctx.here else ctx.repo
    if not repo:
        remedy = "Run `git init` and commit, or work in place with plain `claude-safe`."
        raise Error(f"{ctx.checkout} is not a git repository.", remedy)
    names.check(repo.git, name)
    task, current = _draft(ctx, repo, options), head(repo.git)
    task.kind, task.name, task.branch = "worktree", name, name
    task.start, task.base = _start_commit(repo, name, origin, current), _base(ctx, repo, origin, current)
    task.path = str(task.live_dir / "work" / (store.slug(name, 40) or "task"))
    task.modules = [Module("", "", worktree.git_dir_name(task.id))]
    task.owns_branch, task.is_copied = not origin.adopt, choice.needs_copy(ctx.config)
    return Plan(
        task,
        repo,
        Head(task.start, f"refs/heads/{name}"),
        options.prompt,
        logins.require(ctx.config, task.agent),
        origin.with_changes,
    )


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
        return Plan(task, None, None, options.prompt, logins.require(ctx.config, task.agent))
    current = head(ctx.repo.git)
    task.modules = [Module("", "", os.path.relpath(ctx.repo.git_dir, ctx.repo.common), current.ref)]
    return Plan(task, ctx.repo, current, options.prompt, logins.require(ctx.config, task.agent))
