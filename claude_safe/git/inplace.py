"""The exchange with the user's own checkout, where the host owns HEAD."""

from typing import NamedTuple

from claude_safe.git import exchange
from claude_safe.git.repo import Head, head
from claude_safe.git.run import GitError, Run
from claude_safe.git.view import View
from claude_safe.guest.index import Busy


class Outcome(NamedTuple):
    followed: str  # the host's HEAD, as the sandbox now has it
    saved: str = ""  # a side ref with commits that could not go on the user's branch
    held: bool = False


def follow(view: View, run: Run, followed: str) -> Outcome:
    """The user's branch moves only forwards, and only while it is where the sandbox last saw it."""
    exchange.recover(view)
    inside, host = head(view.inside(run)), head(view.host)
    agreed = view.shared.commit(view.ref("agreed"))
    host_moved = host != Head(agreed, followed)
    has_work = inside.tip not in ("", agreed)
    if not has_work and not host_moved:
        return Outcome(followed)
    if has_work:
        exchange.take_commit(view, run, inside.tip, agreed)
    saved = ""
    try:
        if not host_moved and inside.ref != host.ref:  # on a branch of its own, or rebasing
            return Outcome(followed, save(view, inside.tip) if inside.branch else "")
        if not host_moved and (not agreed or view.shared.is_ancestor(agreed, inside.tip)):
            exchange.move_host(view, host, inside.tip, hide_gitlinks=False)
            return Outcome(followed)
        saved = save(view, inside.tip) if has_work else ""
        _seed(view, run, inside, host)
    except Busy:
        return Outcome(followed, saved, held=True)
    return Outcome(host.ref, saved)


def save(view: View, tip: str) -> str:
    """Keep commits that no ref of the user's has. The ref outlives the task."""
    if not view.shared("rev-list", "-1", tip, "--not", "--branches", "--remotes", "--glob=refs/claude-safe/saved"):
        return ""
    earlier = view.shared.lines("for-each-ref", "--format=delete %(refname)", "--merged", tip, "refs/claude-safe/saved")
    name = f"claude-safe/saved/{tip[:8]}"
    view.shared.update_refs([*earlier, f"update refs/{name} {tip}"])
    return name


def _seed(view: View, run: Run, inside: Head, host: Head) -> None:
    """Put the sandbox's HEAD and index where the host's HEAD is. The files are there already."""
    if inside.ref == host.ref and host.tip:
        if inside.tip != host.tip:
            exchange.move_inside(view, run, inside, host.tip)
    else:
        git = view.inside(run)
        try:
            git("read-tree", *(["--reset", "-i", host.tip] if host.tip else ["--empty"]))
            git("update-ref", "--no-deref", *([host.ref, host.tip] if host.tip else ["-d", host.ref]))
            if host.branch:
                git("symbolic-ref", "HEAD", host.ref)
        except GitError as error:
            raise Busy(error.cause) from None
    view.shared.update_refs(view.agree(host.tip) if host.tip else [f"delete {view.ref('agreed')}"])


def start_index(view: View, host: Head) -> None:
    """From HEAD, or the agent would commit what the user has staged. The copy keeps the files' times."""
    index = {"GIT_INDEX_FILE": str(view.private / "index")}
    tree = ["--reset", "-i", host.tip] if host.tip else ["--empty"]
    view.host("-c", "core.splitIndex=false", "read-tree", *tree, env=index)
    if host.tip:
        view.shared.update_refs(view.agree(host.tip))
