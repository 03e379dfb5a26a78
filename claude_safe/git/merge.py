"""Builds a merge outside every checkout, then lands it by fast-forward or changes nothing."""

import os
from pathlib import Path

from claude_safe.errors import Error
from claude_safe.git.run import Git, GitError


class Conflict(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


def tree_of(git: Git, commit: str) -> str:
    return git("rev-parse", f"{commit}^{{tree}}")


def merged_tree(git: Git, target: str, source: str, landed: str = "") -> str:
    """`landed` is an ancestor of `source` that the target already has, though perhaps squashed."""
    if landed:
        target = with_ancestor(git, target, landed)
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", target, source)
    tree, *conflicts = os.fsdecode(done.stdout).split("\0")
    if done.returncode and not tree:
        raise GitError("git merge-tree", done)
    if done.returncode:
        raise Conflict([path for path in conflicts if path])
    return tree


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
    messages = [
        text.strip()
        for text in git("log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", *commits).split(
            "\0"
        )
    ]
    messages = [text for text in messages if text]
    if len(messages) == 1:
        return messages[0]
    return "\n\n".join([title, *("* " + text.replace("\n", "\n  ").replace("\n  \n", "\n\n") for text in messages)])


def land(git: Git, branch: str, old: str, new: str, checkout: Path | None) -> None:
    if checkout is None:
        git.update_refs([f"update refs/heads/{branch} {new} {old}"])
        return
    # Without --no-overwrite-ignore, a .env that the task force-added would replace the user's.
    flags = [
        "--ff-only",
        "--no-overwrite-ignore",
        "--no-autostash",
        "--no-verify-signatures",
        "--no-squash",
        "--quiet",
    ]
    there = Git(checkout, "-c", f"branch.{branch}.mergeOptions=")
    done = there.attempt("merge", *flags, new, env={"GIT_REFLOG_ACTION": "claude-safe merge", "LC_ALL": "C"})
    if not done.returncode:
        return
    if b"would be overwritten" in done.stderr:
        files = [line.strip() for line in os.fsdecode(done.stderr).splitlines() if line.startswith("\t")]
        cause = f"Merging would overwrite files of yours in {checkout}. Nothing has changed."
        raise Error(cause, "Commit, stash or move them, then merge again.", files)
    raise GitError("git merge --ff-only", done)
