"""Brings objects out of a sandbox, as packs and LFS files that the host checks."""

import os
import re
import tempfile
from pathlib import Path
from typing import IO

from claude_safe.errors import Error
from claude_safe.git.run import Run, on_host
from claude_safe.git.view import View

# --missing also stops a partial clone from asking its remote for the task's commits.
CONNECTED = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
# Larger files are streamed, and never held in memory.
LIMITS = ("bigFileThreshold=16m", "compression=1", "packedGitLimit=64m", "packedGitWindowSize=16m")
STREAMING = tuple(word for limit in LIMITS for word in ("-c", f"core.{limit}"))
FEW_OBJECTS, FEW_BYTES = 100, 1 << 20


def receive(view: View, run: Run, wanted: list[str], known: list[str]) -> None:
    """Make the host hold all that `wanted` reaches. It holds `known` already. The caller pins them."""
    # Without the suffix, git 2.45 and later pass over a tip that is missing.
    walk = "".join([*(f"{tip}^{{object}}\n" for tip in wanted), *(f"^{tip}\n" for tip in known if tip)])
    if view.shared.attempt(*CONNECTED, stdin=walk).returncode:
        _copy_lfs_objects(view, run)
        _unpack(view, run, walk)
        view.shared(*CONNECTED, stdin=walk)


def _unpack(view: View, run: Run, walk: str) -> None:
    # On disk, not in memory or /tmp: a commit may hold gigabytes.
    with tempfile.TemporaryFile(dir=view.private.parent) as pack:
        options = ["--revs", "--local", "--stdout", "--quiet", "--missing=allow-promisor"]
        view.inside(run)(*STREAMING, "pack-objects", *options, stdin=walk, stdout=pack)
        done = on_host([*view.shared.argv, *STREAMING, *_receiver(view, pack)], pack)
    if done.returncode:
        details = os.fsdecode(done.stderr).splitlines()
        raise Error("The host's git refused the task's commits.", "Mend them in `claude-safe shell`.", details)


def _receiver(view: View, pack: IO[bytes]) -> list[str]:
    """As `git fetch` does, it unpacks a small one: a pack for each commit would soon slow all git in the repo."""
    pack.seek(0)
    if view.is_partial:  # --strict also wants every linked object present
        return ["index-pack", "--stdin", "--fsck-objects"]
    objects, size = int.from_bytes(os.pread(pack.fileno(), 4, 8)), os.fstat(pack.fileno()).st_size
    is_small = objects < FEW_OBJECTS and size < FEW_BYTES
    return ["unpack-objects", "-q", "--strict"] if is_small else ["index-pack", "--stdin", "--strict"]


def _copy_lfs_objects(view: View, run: Run) -> None:
    inside = f"{view.private_inside}/lfs/objects"
    listing = run(["find", inside, "-type", "f"]).stdout.decode(errors="replace")
    for name in re.findall(r"/([0-9a-f]{64})$", listing, re.MULTILINE):
        place = f"{name[:2]}/{name[2:4]}/{name}"
        if not (view.common / "lfs/objects" / place).exists():
            _copy_checked(run, f"{inside}/{place}", view.common / "lfs/objects" / place)


def _copy_checked(run: Run, source: str, target: Path) -> None:
    import hashlib

    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"incoming-{os.urandom(4).hex()}")
    try:
        with draft.open("x+b") as file:
            run(["cat", source], stdout=file)
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != target.name:
                raise Error(f"The LFS object {target.name} is damaged.", "Run `git lfs fsck` in `claude-safe shell`.")
        draft.rename(target)
    finally:
        draft.unlink(missing_ok=True)
