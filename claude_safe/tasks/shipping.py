"""Carries a remote task's files there and home again. The caller holds the task's lock."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from claude_safe.errors import Error
from claude_safe.git import copied
from claude_safe.guest import layout
from claude_safe.sandbox import parcels
from claude_safe.sandbox.parcels import Parcel
from claude_safe.sandbox.runtime import Runtime
from claude_safe.sandbox.spec import Spec
from claude_safe.system import Say, digest, stamp
from claude_safe.tasks.record import Task

ARCHIVE = "sandbox.tar.gz"


def _parcel(sources: dict[str, Path], its_stamp: str = "", level: int = 1) -> Parcel:
    return Parcel(tuple(sources), partial(parcels.pack, sources, level=level), its_stamp)


def deliver(task: Task, runtime: Runtime, spec: Spec, system_dir: str, say: Say) -> None:
    """What a local sandbox would mount. The first time, and after `restore`, also the task's own files."""
    data, inbox = Path(task.data), task.live_dir / "in"
    programs = [data / "agents" / link.readlink().parent.name for link in inbox.glob("programs/*")]
    found = [
        _parcel({layout.INBOX: inbox, **({system_dir: inbox / "agents" / task.agent / "files"} if system_dir else {})})
    ]
    found += [
        _parcel({f"{layout.AGENTS}/{directory.name}": directory}, directory.name)
        for directory in runtime.stock([one for one in programs if one.is_dir()], spec.image, say)
    ]
    for setup in (data / "setups" / agent.name for agent in inbox.glob("agents/*")):
        if files := [(str(path), stamp(path)) for path in sorted(setup.rglob("*"))]:
            found.append(_parcel({f"{layout.SETUPS}/{setup.name}": setup}, digest(task.id, files)))
    with _own_files(task, spec.user.home) as own:
        try:
            with runtime.pipe(task.id, parcels.RECEIVER, task.tunnel_user, parcels.PATIENCE) as sandbox:
                needs = task.views[0].private_inside if task.views else task.path
                parcels.deliver(sandbox, [*found, *own], needs, layout.DELIVERED)
        except parcels.Lost:
            remedy = f"Its commits are on its branch. Give up on the rest with `claude-safe rm {task.name} --abandon`."
            raise Error(f"The volume of {task.label} on {task.machine} has lost its files.", remedy) from None
        except (ConnectionError, TimeoutError) as error:
            raise Error(f"The link to {task.machine} broke: {error}.", "Try again when it is back.") from None


@contextmanager
def _own_files(task: Task, home: str) -> Iterator[list[Parcel]]:
    """They are deleted here once they are there, and before any agent runs, so they never replace newer ones."""
    is_new, archive, stores = (
        task.phase == "creating" and (task.live_dir / "home").exists(),
        task.archive,
        task.stores_dir,
    )
    if archive:
        with (task.live_dir / ARCHIVE).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != archive:
                raise Error(f"{file.name} is damaged.", f"Its commits are on the branch {task.branch}.")
        shutil.rmtree(stores, ignore_errors=True)
        for view in task.views:
            copied.stock(view, stores)
    sources = {
        home: task.live_dir / "home",
        task.path: task.files_dir,
        **{v.private_inside: v.private for v in task.views},
    }
    found = [_parcel({layout.STORES: stores}, level=0)] if (is_new or archive) and task.views else []
    found += [_parcel(sources)] if is_new else [Parcel(_kept(task, home), partial(_copy_archive, task))] * bool(archive)
    yield found
    if archive:
        task.archive = ""
        task.save()
        (task.live_dir / ARCHIVE).unlink()
    for directory in (stores, *sources.values()):
        if directory.parent == task.live_dir:
            shutil.rmtree(directory, ignore_errors=True)


def _kept(task: Task, home: str) -> tuple[str, ...]:
    return layout.GIT, home, *(() if Path(task.path).is_relative_to(home) else (task.path,))


def _copy_archive(task: Task, sink: IO[bytes]) -> None:
    with (task.live_dir / ARCHIVE).open("rb") as file:
        shutil.copyfileobj(file, sink)


def pull(task: Task, directories: tuple[str, ...], archive: Path) -> str:
    """What is in them, as one file. Returns its checksum, once both ends agree on it."""
    try:
        with archive.open("w+b") as file:
            door = task.door.with_patience(parcels.PATIENCE)
            done = door.run(layout.python("archive"), json.dumps(directories).encode(), file)
            file.flush()
            os.fsync(file.fileno())
            file.seek(0)
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        said = done.stderr.decode(errors="replace").splitlines()
        if done.returncode or checksum not in said:
            raise Error("The sandbox's files did not arrive whole.", "Mend that, then try again.", said[:-2][:10])
    except BaseException:
        archive.unlink(missing_ok=True)
        raise
    return checksum


def bring_home(task: Task) -> str:
    """Its git dirs, its files and its home. The host never unpacks them."""
    return pull(task, _kept(task, task.home), task.live_dir / ARCHIVE)
