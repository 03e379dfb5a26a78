"""Pushes a task's branch and opens a pull request. It all happens on the host, so the sandbox needs no token."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from claude_safe import packages
from claude_safe.errors import Error
from claude_safe.git import merge
from claude_safe.git.remote import Remote
from claude_safe.tasks import power, source
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold
from claude_safe.tasks.target import target_of


class Request(NamedTuple):
    branch: str
    base: str
    title: str
    body: str
    draft: bool


def publish(ctx: Context, task: Task, into: str | None, remote_name: str | None, title: str | None, draft: bool) -> str:
    """Returns what the forge's tool said, which has the request's address."""
    target = target_of(ctx, task, into or task.base)
    directory = target.repo.top or target.repo.git_dir
    remote = Remote(directory, remote_name)
    tool = "glab" if "gitlab" in remote.url else "gh"
    if not shutil.which(tool):
        raise Error(f"Opening a request needs {tool}.", packages.remedy([tool]))
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        work = source.capture(task, landing=True)
        if work.obstacle:
            raise work.obstacle
        if target.git.is_ancestor(work.commit, target.tip()):
            raise Error(f"{task.label} has nothing that {target.branch} lacks.", "Let it do some work first.")
        source.adopt(task, work)
        remote.push(work.commit, task.branch, task.pushed, with_lfs=any(target.repo.common.glob("lfs/objects/*/*/*")))
        task.pushed = work.commit
        task.save()
    subject, _, body = merge.squash_message(target.git, task.name, [work.tip, f"^{target.tip()}"]).partition("\n")
    request = Request(task.branch, target.branch, title or subject, body.strip()[:60_000], draft)
    return _open(directory, _with_glab(request) if tool == "glab" else _with_gh(request))


def _with_gh(request: Request) -> list[str]:
    values = {"head": request.branch, "base": request.base, "title": request.title, "body": request.body}
    return ["gh", "pr", "create", *(f"--{k}={v}" for k, v in values.items()), *["--draft"] * request.draft]


def _with_glab(request: Request) -> list[str]:
    # A description that is empty or a lone dash opens an editor.
    values = {"source-branch": request.branch, "target-branch": request.base, "title": request.title}
    values["description"] = request.body.strip("-") or request.title + "."
    return ["glab", "mr", "create", "--yes", *(f"--{k}={v}" for k, v in values.items()), *["--draft"] * request.draft]


def _open(directory: Path, argv: list[str]) -> str:
    done = subprocess.run(argv, cwd=directory, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode and "already exists" not in done.stderr:
        remedy = f"Check `{argv[0]} auth status`, then try again."
        raise Error(
            f"The branch is pushed, but {argv[0]} could not open the request.", remedy, done.stderr.splitlines()
        )
    return (done.stderr if done.returncode else done.stdout).strip()
