"""Builds a merge outside every checkout, then lands it by fast-forward or changes nothing."""

import os
from pathlib import Path
from typing import NamedTuple

from claude_safe.errors import Error
from claude_safe.git.run import Git, GitError


class Result(NamedTuple):
    tree: str  # with markers, if there are conflicts
    conflicts: list[str]


def tree_of(git: Git, commit: str) -> str:
    return git("rev-parse", f"{commit}^{{tree}}")


def merged(git: Git, target: str, source: str, landed: str = "") -> Result:
    """`landed` is an earlier state of `source` that the target already has, though perhaps squashed."""
    if landed:
        target, source = with_ancestor(git, target, landed), with_ancestor(git, source, landed)
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", target, source)
    tree, *conflicts = os.fsdecode(done.stdout).split("\0")
    if not tree:
        raise GitError("git merge-tree", done)
    # Some conflicts, such as those of renamed directories, name no file.
    return Result(tree, ([path for path in conflicts if path] or ["(a directory)"]) if done.returncode else [])


def with_ancestor(git: Git, commit: str, ancestor: str) -> str:
    """A stand-in for `commit` that descends from `ancestor`. git 2.39 has no other way to name a merge base."""
    return git.scaffold(tree_of(git, commit), [commit, ancestor])


def signs(git: Git) -> bool:
    return git.ask("config", "--type=bool", "commit.gpgsign") == "true"


def commit(
    git: Git, tree: str, parents: list[str], message: str, sign: bool, author: dict[str, str] | None = None
) -> str:
    # commit-tree ignores commit.gpgsign.
    options = [*(f"-p{parent}" for parent in parents), *(["-S"] if sign else [])]
    return git("commit-tree", *options, tree, stdin=message.strip("\n") + "\n", env=author)


def squash_message(git: Git, title: str, commits: list[str]) -> str:
    log = git("log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", *commits)
    messages = list(filter(None, map(str.strip, log.split("\0"))))
    if len(messages) == 1:
        return messages[0]
    return "\n\n".join([title, *("* " + text.replace("\n", "\n  ").replace("\n  \n", "\n\n") for text in messages)])


def replay(git: Git, onto: str, commits: list[str], sign: bool) -> str | None:
    """Rebase without a checkout. Returns the new tip, or nothing if one of the commits conflicts."""
    tip, tree = onto, tree_of(git, onto)
    form = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%aI%x00%B"
    fields = git("log", "-z", "--reverse", "--topo-order", "--no-merges", "--no-show-signature", form, *commits).split(
        "\0"
    )
    for at in range(0, len(fields) - 1, 7):
        original, its_tree, parent, name, email, date, message = fields[at : at + 7]
        if parent == tip and not sign:
            tip, tree = original, its_tree
            continue
        result = merged(git, git.scaffold(tree, [parent]), original) if parent else None
        if not result or result.conflicts:
            return None
        if result.tree != tree:
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
            tip, tree = commit(git, result.tree, [tip], message, sign, author), result.tree
    return tip


def land(git: Git, branch: str, old: str, new: str, checkout: Path | None) -> None:
    if checkout is None:
        git.update_refs([f"update refs/heads/{branch} {new} {old}"])
        return
    # Without --no-overwrite-ignore, a .env that the task force-added would replace the user's.
    flags = ["--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-squash", "--quiet"]
    there = Git(checkout, "-c", f"branch.{branch}.mergeOptions=")
    done = there.attempt("merge", *flags, new, env={"GIT_REFLOG_ACTION": "claude-safe merge", "LC_ALL": "C"})
    if not done.returncode:
        return
    if b"would be overwritten" in done.stderr:
        files = [line.strip() for line in os.fsdecode(done.stderr).splitlines() if line.startswith("\t")]
        cause = f"Merging would overwrite files of yours in {checkout}. Nothing has changed."
        raise Error(cause, "Commit, stash or move them, then merge again.", files)
    raise GitError("git merge --ff-only", done)


def take_back(git: Git, branch: str, old: str, new: str, checkout: Path | None) -> None:
    """The reverse of `land`. What the user has changed or staged elsewhere stays."""
    if checkout:
        there = Git(checkout)
        returning = git.paths("diff-tree", "-r", "--name-only", "--diff-filter=A", new, old)
        tracked = set(there.paths("ls-files")) if returning else set()
        # read-tree would write over these if they are ignored.
        in_the_way = [path for path in returning if os.path.isfile(checkout / path) and path not in tracked]
        there.attempt("update-index", "-q", "--refresh")
        if in_the_way or (done := there.attempt("read-tree", "-m", "-u", new, old)).returncode:
            details = in_the_way or os.fsdecode(done.stderr).splitlines()
            raise Error("Undoing the merge would overwrite changes of yours.", "Stash or move them first.", details)
    git.update_refs([f"update refs/heads/{branch} {old} {new}"])
