"""A task's sandbox, worked out from the task and the config."""

import os
import pwd
import re
from pathlib import Path

import msgspec

from claude_safe.config.schema import Config, Limits
from claude_safe.errors import Error
from claude_safe.git import private
from claude_safe.git.view import View
from claude_safe.guest import layout
from claude_safe.sandbox.spec import REMOTE_UID, Base, Mount, Spec, User
from claude_safe.tasks import openings, proxying, toolchain
from claude_safe.tasks.record import Task


def spec_for(task: Task, config: Config, base: Base, more: list[Mount]) -> Spec:
    user, tunnel = _user(config, base), config.tunnel or base.in_vm or base.is_remote
    network = config.network.mode if config.network.mode in ("bridge", "host") else "none"
    boot = f"{layout.INBOX}/guest/boot.sh"
    delayed = f"until [ -e {layout.DELIVERED} ]; do sleep 0.02; done; exec sh {boot}"
    mounts = (
        _volumes(task, config, base, user, more) if base.is_remote else _mounts(task, config, base, user, tunnel, more)
    )
    return Spec(
        id=task.id,
        image=base.image,
        machine=base.machine,
        image_setting=config.image_identity,
        user=user,
        mounts=tuple(sorted(mounts, key=lambda mount: Path(mount.target).parts)),
        tunnel=tunnel,
        command=("/bin/sh", "-c", delayed) if base.is_remote else ("/bin/sh", boot),
        network=network,
        options=config.engine.options,
        pod=config.kubernetes if base.is_pod else None,
        path=base.path,
        limits=_limits(config, base),
        rootless=base.rootless,
        is_remote=base.is_remote,
        is_offline=network == "none" and not base.is_pod,
        files={f"/etc/{name}": text for name, text in tables(user).items() if base.is_remote and not user.sudo},
    )


def tables(user: User) -> dict[str, str]:
    """Without sudo, the guest cannot add the user to the image's."""
    return {
        "passwd": f"{user.name}:x:{user.uid}:{user.gid}::{user.home}:/bin/sh\n",
        "group": f"{user.name}:x:{user.gid}:\n",
    }


def _mounts(task: Task, config: Config, base: Base, user: User, tunnel: bool, more: list[Mount]) -> list[Mount]:
    inbox = task.live_dir / "in"
    sockets = [Mount(str(task.run_dir / "gate"), layout.GATE), Mount(str(task.run_dir / "door"), layout.DOOR, True)]
    mounts = [
        *base.mounts,
        Mount(str(toolchain.cache_dir(task)), layout.CACHE, writable=True),
        *openings.mounts(task, config, base),
        Mount(str(inbox), layout.INBOX),
        Mount(str(inbox / "hosts"), "/etc/hosts"),
        *([] if user.sudo else [Mount(str(inbox / name), f"/etc/{name}") for name in tables(user)]),
        *([] if tunnel else sockets),
        # At the host home's path, since plugins store absolute paths.
        Mount(str(task.live_dir / "home"), user.home, writable=True),
        Mount(str(task.files_dir), task.path, writable=True),
        *(Mount(str(view.private), view.private_inside, writable=True) for view in task.views),
        *([Mount(str(task.stores_dir), layout.STORES, writable=True)] if task.is_copied else []),
        *(mount for view in task.views if not task.is_copied for mount in _git_mounts(view, inbox)),
        *more,
    ]
    return list({mount.target: mount for mount in [*_anchors(mounts, Path(task.path)), *mounts]}.values())


def _volumes(task: Task, config: Config, base: Base, user: User, more: list[Mount]) -> list[Mount]:
    """tasks/shipping.py fills them."""
    if shared := openings.mounts(task, config, base):
        raise Error(
            f"[share] names {shared[0].target}, which a remote task cannot mount.", "Unset it, or use --on local."
        )
    if task.shared_logins:
        remedy = "Export an API key, or the token from `claude setup-token` as CLAUDE_CODE_OAUTH_TOKEN."
        raise Error("The login that your tasks share stays on this machine, so a remote task cannot use it.", remedy)
    own = {"root": layout.ROOT, "home": user.home}
    own |= {} if Path(task.path).is_relative_to(user.home) else {"work": task.path}
    own |= {Path(mount.target).name: mount.target for mount in more if not mount.target.startswith(layout.ROOT)}
    volumes = [Mount(name, target, writable=True) for name, target in own.items()]
    caches = Mount(toolchain.cache_dir(task).name, layout.CACHE, writable=True, shared=True)
    return (
        volumes if base.is_pod else [*volumes, Mount("agents", layout.AGENTS, shared=True), *[caches] * bool(task.repo)]
    )


def _limits(config: Config, base: Base) -> Limits:
    """A default gives way where it cannot be enforced. The user's own choice does not."""
    lacking = [name for name in Limits.__struct_fields__ if name not in base.can_limit]
    for name in lacking:
        if getattr(config.limits, name) != getattr(Limits(), name):
            remedy = "Unset it, or use Docker or Podman with cgroup v2."
            raise Error(f"limits.{name} is set, and this runtime cannot enforce it.", remedy)
    return msgspec.structs.replace(config.limits, **dict.fromkeys(lacking, 0))


def _user(config: Config, base: Base) -> User:
    uid, gid = (0, 0) if base.root_is_user else (os.getuid(), os.getgid())
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = ""
    name = name if re.fullmatch(r"[A-Za-z_][\w.-]*", name) else "user"
    if base.is_remote:
        name, uid, gid = name if uid else "user", REMOTE_UID, REMOTE_UID
    return User(name, uid, gid, str(Path.home().resolve()), sudo=config.sudo and base.can_sudo)


def _git_mounts(view: View, inbox: Path) -> list[Mount]:
    dot_git = view.top / ".git"
    # A file cannot cover a directory.
    is_directory = dot_git.is_dir()
    cover = view.private if is_directory else inbox / f"git-{view.number}"
    mounts = [Mount(str(cover), str(dot_git), writable=is_directory)]
    for number, store in enumerate(private.object_stores(view)):
        mounts.append(Mount(str(store), f"{private.store_inside(view, number)}/objects"))
        if (large := store.parent / "lfs/objects").is_dir():  # git-lfs looks beside each store that git borrows from
            mounts.append(Mount(str(large), f"{private.store_inside(view, number)}/lfs/objects"))
    return mounts


def _anchors(mounts: list[Mount], top: Path) -> list[Mount]:
    """The parent of a mount can be renamed, and another put in its place, unless it is a mount too."""
    parents = {parent for mount in mounts for parent in Path(mount.target).parents if top in parent.parents}
    closed = [Path(mount.target) for mount in mounts if not mount.writable and top in Path(mount.target).parents]
    return [Mount(str(p), str(p), writable=not any(p.is_relative_to(c) for c in closed)) for p in parents]


def environment(task: Task, config: Config, user: User) -> dict[str, str]:
    own = {"HOME": user.home, "USER": user.name, "LOGNAME": user.name, "LANG": "C.UTF-8"}
    own["CLAUDE_SAFE_TASK"] = Path(task.path).name if task.in_place else task.name
    found = {
        **own,
        **proxying.environment(task),
        **toolchain.environment(),
        **openings.environment(config),
        **config.env.set,
        **openings.placeholders(task),
        **task.env,
    }
    return {name: task.localised(value) for name, value in found.items()}
