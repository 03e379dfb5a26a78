"""Carries commits between a task's two views. If one side moved since they agreed, the other follows."""

import json
import os
from typing import Literal, NamedTuple

from claude_safe.git import copied, transfer
from claude_safe.git.repo import Head, head
from claude_safe.git.run import Run
from claude_safe.git.view import View, object_id
from claude_safe.guest import layout
from claude_safe.guest.index import GITLINK, Busy, Index, absent_from


class Outcome(NamedTuple):
    """`detached` and `held` say that the sandbox's or the host's git is in the middle of something."""

    state: Literal["agreed", "diverged", "detached", "held"]
    inside: Head
    host_tip: str
    reason: str = ""


def exchange(view: View, run: Run, branch: str) -> Outcome:
    """`branch` is the host's. A submodule has none, and is detached on both sides."""
    recover(view)
    inside, host = head(view.inside(run)), head(view.host)
    if not inside.tip or (branch and not inside.branch):  # a rebase is detached too
        return Outcome("detached", inside, host.tip)
    object_id(inside.tip)
    if branch and host.branch != branch:
        return Outcome("held", inside, host.tip, f"the host's git has left '{branch}' in {view.top}")
    agreed = view.shared.commit(view.ref("agreed"))
    if inside.tip == host.tip == agreed:
        return Outcome("agreed", inside, host.tip)

    if inside.tip != agreed:
        take_commit(view, run, inside.tip, agreed)
    try:
        if inside.tip == host.tip:
            view.shared.update_refs(view.agree(host.tip))
        elif host.tip == agreed or (inside.tip != agreed and view.shared.is_ancestor(host.tip, inside.tip)):
            move_host(view, host, inside.tip, hide_gitlinks=True)
        elif inside.tip == agreed or view.shared.is_ancestor(inside.tip, host.tip):
            move_inside(view, run, inside, host.tip, with_files=view.is_copied)
            view.shared.update_refs(view.agree(host.tip))
            return Outcome("agreed", inside._replace(tip=host.tip), host.tip)
        else:
            view.shared.update_refs([view.pin(host.tip)])
            return Outcome("diverged", inside, host.tip)
    except Busy as busy:
        return Outcome("held", inside, host.tip, str(busy))
    return Outcome("agreed", inside, inside.tip)


def take_commit(view: View, run: Run, tip: str, known: str) -> None:
    transfer.receive(view, run, [f"{object_id(tip)}^{{commit}}"], [known])
    view.shared.update_refs([view.pin(tip)])


def _index(view: View) -> Index:
    return Index(str(view.git_dir), dict(os.environ), staged_refs=view.ref("tips"))


def recover(view: View) -> None:
    _index(view).recover()


def move_host(view: View, host: Head, tip: str, hide_gitlinks: bool) -> None:
    is_absent = absent_from(str(view.top))
    sparse = (view.git_dir / "info/sparse-checkout").exists()

    def hide(mode: str, path: str) -> bool:
        return view.is_copied or (hide_gitlinks and mode == GITLINK) or (sparse and is_absent(mode, path))

    _index(view).move(host.ref, host.tip, tip, "".join(f"{line}\n" for line in view.agree(tip)), hide)


def move_inside(view: View, run: Run, inside: Head, tip: str, with_files: bool = False) -> None:
    view.shared.update_refs([view.pin(tip)])
    copied.send(view, run, [tip])
    if with_files:
        git = view.inside(run)
        git.attempt("update-index", "-q", "--refresh")
        if git.attempt("read-tree", "-m", "-u", inside.tip, tip).returncode:
            raise Busy("the agent has uncommitted changes to the same files")
    request = {
        "git_dir": view.private_inside,
        "top": str(view.top),
        "ref": inside.ref,
        "old": inside.tip,
        "new": tip,
    }
    done = run(layout.python("index"), json.dumps(request).encode())
    if done.returncode:
        raise Busy(done.stderr.decode(errors="replace").strip())
