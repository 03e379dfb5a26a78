"""Objects for a sandbox that works on a copy. It cannot borrow the host's, so it has a store of its own."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from claude_safe.git.repo import Repo
from claude_safe.git.run import GitError, Run
from claude_safe.git.transfer import STREAMING
from claude_safe.git.view import View
from claude_safe.guest import layout

PACK = (*STREAMING, "pack-objects", "--revs", "--quiet", "--delta-base-offset", "--missing=allow-promisor")
GIVEN = ("agreed", "seed", "synced", "fetched", "sent")
# It takes its place only if it has all of its bytes.
PUT = 'mkdir -p "${1%/*}" && cat >"$1.part" && [ "$(wc -c <"$1.part")" -eq "$2" ] && mv "$1.part" "$1"'


def stock(view: View, stores: Path) -> None:
    """Write its first store: all that the task's refs hold. No sandbox has had this directory."""
    git, store = view.shared, stores / f"{view.number}-0"
    (store / "objects/pack").mkdir(parents=True)
    if view.is_partial:  # the host fetches the files to check out, which the sandbox cannot
        git.attempt("diff-tree", "-r", "--shortstat", git.empty_tree(), view.ref("agreed"))
    tips = git("for-each-ref", "--format=%(objectname)", view.ref(""))
    for name in git.lines(*PACK, str(store / "objects/pack/pack"), stdin=tips + "\n"):
        if view.is_partial:
            (store / f"objects/pack/pack-{name}.promisor").touch()
    for place in _large_files(view, [view.ref("agreed")]):
        (store / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(view.common / place, store / place)


def send(view: View, run: Run, wanted: list[str]) -> None:
    """Have the sandbox hold what these commits or tags reach. Only what is new travels."""
    if not view.is_copied:
        return
    git, store = view.shared, f"{layout.STORES}/{view.number}-0"
    # Its agent may have pruned commits of its own, so it is asked.
    given = git("for-each-ref", "--format=%(objectname)", *map(view.ref, GIVEN)).split()
    present = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    known = {*given, *wanted} & set(view.inside(run).lines(*present, stdin="\n".join([*given, *wanted, ""])))
    if not (wanted := [one for one in wanted if one not in known]):
        return
    with tempfile.TemporaryFile(dir=view.private.parent) as pack:
        git(*PACK, "--stdout", stdin="\n".join([*wanted, *(f"^{one}" for one in known), ""]), stdout=pack)
        pack.seek(0)
        argv = [*view.inside(run).argv, "index-pack", "--stdin", *["--promisor"] * view.is_partial]
        done = run(argv, pack, env={"GIT_OBJECT_DIRECTORY": f"{store}/objects"})
    if done.returncode:
        raise GitError("git index-pack", done)
    for place in _large_files(view, wanted[-1:]):
        if run(["test", "-e", f"{store}/{place}", "-o", "-e", f"{view.private_inside}/{place}"]).returncode:
            with (view.common / place).open("rb") as file:
                run(["sh", "-c", PUT, "sh", f"{store}/{place}", str(os.fstat(file.fileno()).st_size)], file)
    # The sandbox never sends back what its store has, so the host must keep all of that.
    git.update_refs([f"update {view.ref('sent')} {wanted[-1]}", *map(view.pin, set(wanted))])


def _large_files(view: View, commits: list[str]) -> list[str]:
    """The LFS objects in them that the host has."""
    if not (view.common / "lfs/objects").is_dir():
        return []
    listing = "\n".join(view.shared.ask("lfs", "ls-files", "--long", commit) for commit in commits)
    places = {f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}" for oid in re.findall(r"(?m)^[0-9a-f]{64}\b", listing)}
    return sorted(place for place in places if (view.common / place).is_file())


def uncommitted(repo: Repo, scratch: Path) -> str:
    """The user's checkout as a tree. Their index stays as it is."""
    if (repo.git_dir / "index").exists():
        shutil.copy2(repo.git_dir / "index", scratch)
    try:
        index = {"GIT_INDEX_FILE": str(scratch), "GIT_OPTIONAL_LOCKS": "0"}  # nor are their submodules' locked
        repo.git("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "add", "--all", env=index)
        return repo.git("write-tree", env=index)
    finally:
        scratch.unlink(missing_ok=True)


def check_out(view: View, run: Run, tree: str = "") -> None:
    """In the sandbox. The files of `tree` stand there as uncommitted changes."""
    git = view.inside(run)
    is_folding = view.shared.ask("config", "--type=bool", "core.ignorecase") == "true"
    if is_folding and run(["test", "-e", f"{view.private_inside}/CONFIG"]).returncode:  # a Mac's repo, on Linux's disk
        git("config", "--replace-all", "core.ignorecase", "false")
    git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree or "HEAD")
    if tree:
        git("read-tree", "--reset", "-i", "HEAD")
