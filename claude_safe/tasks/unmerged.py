"""The work that only a task has. The caller holds the task's lock, and its sandbox is on."""

from contextlib import suppress

from claude_safe.git import merge, snapshot, transfer
from claude_safe.git.repo import head
from claude_safe.git.run import Git, GitError, Run
from claude_safe.git.view import View, object_id
from claude_safe.tasks import landings
from claude_safe.tasks.record import Task
from claude_safe.text import count

# Refs of ours that hold what the host gave to the sandbox.
GIVEN = ("seed", "fetched", "synced")
SAFE = ("refs/heads", "refs/tags", "refs/remotes", "refs/claude-safe/saved")
NESTED = r"""cd "$1" && git -c core.quotePath=false ls-files --stage --others --exclude-standard |
    sed -n 's/^160000 [^\t]*\t//p; s,/$,,p' |
    while IFS= read -r path; do [ ! -e "$path/.git" ] || printf '%s\n' "$path"; done"""


def describe(task: Task, run: Run, task_branches: set[str]) -> list[str]:
    """In the user's words. Other tasks' branches are no safe place."""
    found = []
    for view in task.views:
        where = f" in {view.top.relative_to(task.path)}" if view.number else ""
        found += [item + where for item in _describe(task, view, run, set() if view.number else task_branches)]
    return found


def _describe(task: Task, view: View, run: Run, task_branches: set[str]) -> list[str]:
    git, found = view.shared, []
    tips, stashes = _collect(view, run)
    own = [] if view.number else task.landings
    landed = [landing.source for landing in own if landings.is_in(git, landing, f"refs/heads/{landing.target}")]
    if commits := _unkept(task, view, tips, landed, task_branches):
        found.append(count(len(commits), "commit"))
    if stashes:
        found.append(count(len(stashes), "stash", "stashes"))
    return found if task.in_place else found + _files(task, view, run, landed)


def _collect(view: View, run: Run) -> tuple[set[str], list[str]]:
    """Bring every branch and stash to the host. Returns the tips that the host did not give, and the stashes."""
    git = view.inside(run)
    tips = {object_id(tip) for tip in git.lines("rev-list", "--no-walk", "--exclude=refs/stash", "--all")}
    stashes = [object_id(tip) for tip in git.ask("rev-list", "--walk-reflogs", "refs/stash", "--").split()]
    given = view.shared.lines("for-each-ref", "--format=%(objectname)", *map(view.ref, GIVEN))
    transfer.receive(view, run, [*tips, *stashes], given)
    tips |= {head(view.host).tip} - {""}
    tips &= set(_only_in(view.shared, tips, given))
    if tips or stashes:
        view.shared.update_refs([view.pin(tip) for tip in {*tips, *stashes}])
    return tips, stashes


def _only_in(git: Git, tips: set[str], others: list[str]) -> list[str]:
    return git.lines("rev-list", "--stdin", stdin="".join(f"{t}\n" for t in [*tips, *(f"^{o}" for o in others)]))


def _unkept(task: Task, view: View, tips: set[str], landed: list[str], task_branches: set[str]) -> list[str]:
    if not tips:
        return []
    git, places = view.shared, [*SAFE, *map(view.ref, GIVEN)]
    refs = [line.split(" ") for line in git.lines("for-each-ref", "--format=%(objectname) %(refname)", *places)]
    keepers = [*landed, *(tip for tip, name in refs if name.removeprefix("refs/heads/") not in task_branches)]
    if task.in_place:
        keepers += filter(None, [head(view.host).tip])
    lone = tips & set(_only_in(git, tips, keepers))
    if task.base and not view.number:
        lone = {tip for tip in lone if not _adds_nothing(git, task.base, tip)}
    return _only_in(git, lone, keepers) if lone else []


def _adds_nothing(git: Git, branch: str, tip: str) -> bool:
    """As after a squash by hand, or on a forge."""
    with suppress(GitError):
        target = f"refs/heads/{branch}"
        has_changes = merge.tree_of(git, git("merge-base", target, tip)) != merge.tree_of(git, tip)
        return has_changes and merge.merged(git, target, tip) == (merge.tree_of(git, target), [])
    return False


def _files(task: Task, view: View, run: Run, landed: list[str]) -> list[str]:
    git, taken = view.shared, snapshot.take(view, run)
    tip = object_id(head(view.inside(run)).tip)
    found = ["files that git could not read"] if taken.unread else []
    if taken.tree not in [merge.tree_of(git, commit) for commit in (tip, *landed)]:
        snapshot.keep(view, run, taken, tip)
        found.append(count(len(git.paths("diff-tree", "-r", "--name-only", tip, taken.tree)), "uncommitted file"))
    # Only a nested repo's commit id is ever merged.
    nested = run(["sh", "-c", NESTED, "sh", str(view.top)]).stdout.decode(errors="replace").splitlines()
    known = {other.top for other in task.views}
    return found + [f"the nested repo {path}" for path in nested[:20] if view.top / path not in known]
