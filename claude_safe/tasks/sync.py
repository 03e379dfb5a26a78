"""Brings the target into the task. It happens in the sandbox, where the agent can resolve the conflicts."""

from msgspec import Struct

from claude_safe.errors import Error
from claude_safe.git import copied, merge
from claude_safe.git.repo import head
from claude_safe.git.run import Git, GitError
from claude_safe.git.view import View, object_id
from claude_safe.tasks import landings, power, source, work
from claude_safe.tasks.context import Context
from claude_safe.tasks.record import Task
from claude_safe.tasks.store import hold
from claude_safe.tasks.target import Target, target_of


class Synced(Struct, frozen=True):
    task: str
    target: str
    changed: bool
    conflicts: list[str]

    def sentence(self, task: Task) -> str:
        return f"{'Synced' if self.changed else 'Already in sync:'} {task.label} with {self.target}."


def sync(ctx: Context, task: Task, into: str | None, rebase: bool) -> Synced:
    target = target_of(ctx, task, into)
    with hold(task), power.awake(task, ctx.config_for(task), ctx.say):
        captured = source.capture(task, landing=False)
        if captured.obstacle and "diverged" not in task.problems:
            raise captured.obstacle
        links = _gitlinks(task)
        conflicts = _join_both_sides(task) or _take_target(task, target, rebase)
        _follow_gitlinks(task, links)
        changed = work.exchange(task, task.door.run)[0].inside.tip != captured.tip
    return Synced(task.name, target.branch, changed, conflicts)


def _join_both_sides(task: Task) -> list[str]:
    for view, outcome in reversed(list(zip(task.views, work.exchange(task, task.door.run), strict=True))):
        message = "Merge the commits made on the host"
        if outcome.state == "diverged" and (
            conflicts := _merge(task, view, outcome.host_tip, outcome.host_tip, message)
        ):
            return conflicts
    work.exchange(task, task.door.run)
    return []


def _take_target(task: Task, target: Target, rebase: bool) -> list[str]:
    view = task.views[0]
    git, tip = view.inside(task.door.run), target.tip()
    inside = head(git)
    view.shared.update_refs([view.pin(tip), f"update {view.ref('synced')} {tip}"])
    copied.send(view, task.door.run, [tip])
    if inside.branch != target.branch:  # so that the agent's `git diff main` stays true
        git.attempt("update-ref", f"refs/heads/{target.branch}", tip)
    if git.is_ancestor(tip, "HEAD") and not rebase:
        return []
    landed = landings.landed_ancestor(target.git, task, tip, object_id(inside.tip))
    if rebase:
        if landed:
            copied.send(view, task.door.run, [landed])
        return _attempt(task, git, "rebase", "--quiet", "--no-autostash", "--onto", tip, landed or tip)
    stand_in = merge.with_ancestor(view.shared, tip, landed) if landed else tip
    return _merge(task, view, tip, stand_in, f"Merge {target.branch} into {task.name}")


def _merge(task: Task, view: View, commit: str, stand_in: str, message: str) -> list[str]:
    """The stand-in gives git the right base. The history gets the real commit."""
    git = view.inside(task.door.run)
    copied.send(view, task.door.run, [stand_in])
    conflicts = _attempt(
        task, git, "merge", "--no-commit", "--ff" if commit == stand_in else "--no-ff", "-m", message, stand_in
    )
    if git.commit("MERGE_HEAD"):
        task.door.run(["tee", f"{view.private_inside}/MERGE_HEAD"], f"{commit}\n".encode())
        if not conflicts:
            git("commit", "--quiet", "-m", message)
    return conflicts


def _attempt(task: Task, git: Git, *command: str) -> list[str]:
    """Uncommitted work is committed only if it is in the way."""
    for is_last in (False, True):
        done = git.attempt(*command)
        if not done.returncode:
            break
        if conflicts := git.conflicts():
            return conflicts
        if is_last or git.commit("REBASE_HEAD"):
            raise GitError(f"git {command[0]}", done)
        git("add", "--all")
        git.attempt("commit", "--quiet", "-m", f"Uncommitted work from {task.name}")
    return []


def _gitlink(task: Task, view: View) -> str:
    parent = task.parent_of(view)
    return parent.inside(task.door.run).ask(
        "rev-parse", "--verify", "--quiet", f":0:{view.top.relative_to(parent.top)}"
    )


def _gitlinks(task: Task) -> list[str]:
    return [_gitlink(task, view) for view in task.views[1:]]


def _follow_gitlinks(task: Task, before: list[str]) -> None:
    """A submodule left behind would look like the task's own change, and undo the target's."""
    for view, old in zip(task.views[1:], before, strict=True):
        git, new = view.inside(task.door.run), _gitlink(task, view)
        if new and new != old:
            if not view.shared.commit(object_id(new)):
                remedy = "Run `git submodule update` in your checkout, and then in the task."
                raise Error(f"The host lacks the commit that {view.top.name} is now to be at.", remedy)
            view.shared.update_refs([view.pin(new)])
            copied.send(view, task.door.run, [new])
            git("checkout", "--quiet", "--detach", new) if head(git).tip == old else git("merge", "--no-edit", new)
