"""A task's record: what should exist. It lives where no sandbox can write."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from claude_safe.config.schema import Network
from claude_safe.errors import Error
from claude_safe.git.view import View
from claude_safe.guest import layout
from claude_safe.sandbox.door import Door
from claude_safe.system import write_atomically

FORMAT = 1
RECORD = "task.json"
IN_PLACE = "."  # the name of a checkout's in-place task


class Module(Struct):
    """The task's repo, or one of its submodules."""

    path: str  # from the top of the task's files
    common: str  # from the repo's common dir
    git_dir: str  # from this module's own common dir
    followed: str = ""  # in place: the host's HEAD as the sandbox has it


class Route(Struct):
    """An agents.base.Secret without its value. The service finds that by its fingerprint."""

    owner: str  # an agent, or nothing for the task's own [secrets]
    route: str
    fingerprint: str
    upstream: str
    hosts: tuple[str, ...]
    paths: tuple[str, ...]
    header: str
    placeholder: str
    renewed_by: str


class Landing(Struct):
    """A merge. It is written first, so it counts only while the target has `after`."""

    target: str
    before: str
    after: str
    source: str
    tip: str  # the task's own: the parent of `source`, if that holds its uncommitted work
    time: float
    then_removed: bool = False


class Task(Struct, kw_only=True):
    format: int = FORMAT
    id: str
    name: str
    kind: Literal["worktree", "in-place", "raw"]
    # A command that finds any but `ready` or `removed` with the lock free finishes or reverses the step.
    phase: Literal["creating", "ready", "removing", "removed", "restoring"] = "creating"
    created: float
    data: str  # the data directory
    path: str  # the files that the agent works on
    checkout: str  # where the task was made, and its repo's config is read
    repo: str = ""  # the common git dir; a plain directory has none
    modules: list[Module] = []
    branch: str = ""
    owns_branch: bool = False
    base: str = ""  # the branch that it is meant for
    start: str = ""  # the commit
    pushed: str = ""  # the tip that `pr` last pushed
    agent: str
    agent_args: tuple[str, ...] = ()
    dangerous: bool = False  # the user wants no permission prompts, whatever is open
    runtime: str = ""
    endpoint: str = ""
    machine: str = ""  # where it runs, if not here
    is_copied: bool = False
    carried: str = ""  # the tree with the user's uncommitted changes, if the copy began with them
    home: str = ""  # in a remote sandbox
    archive: str = ""  # the checksum of a remote sandbox's files, while the host has them
    is_abandoned: bool = False  # it was removed without them
    image: str = ""
    running: bool = False
    stopped: float = 0  # when the user last stopped it
    tunnel_user: str = ""  # "uid:gid", when its sockets travel through the runtime's exec
    agent_hosts: list[str] = []  # that its agents reach directly
    network: Network = Network()
    forwards: dict[str, str] = {}  # from a port or socket inside, to HOST:PORT or a socket on the host
    ports: dict[int, int] = {}  # from a port inside, to the host's that leads there
    shared_logins: list[str] = []  # the agents whose own login is mounted
    env: dict[str, str] = {}  # the first agent's; nothing secret
    routes: list[Route] = []
    problems: list[str] = []
    landings: list[Landing] = []
    snapshot: str = ""  # in place: the tree at the last launch
    installs: str = ""  # in place: what it had installed when that was last saved
    launched: float = 0
    saved: list[str] = []  # in place: side refs that the user has not yet been told of
    removed: float = 0
    unmerged: list[str] = []  # in the trash: the work that only it has

    @property
    def in_place(self) -> bool:
        return self.kind != "worktree"

    @property
    def label(self) -> str:
        return "the in-place task" if self.name == IN_PLACE else f"'{self.name}'"

    @property
    def where(self) -> str:
        return f"{self.runtime} on {self.machine}" if self.machine else self.runtime

    @property
    def live_dir(self) -> Path:
        return Path(self.data, "tasks", self.id)

    @property
    def trash_dir(self) -> Path:
        return Path(self.data, "trash", self.id)

    @property
    def directory(self) -> Path:
        return self.trash_dir if self.trash_dir.exists() else self.live_dir

    @property
    def files_dir(self) -> Path:
        """What a local sandbox has at `path`."""
        return self.live_dir / "copy" if self.is_copied else Path(self.path)

    @property
    def stores_dir(self) -> Path:
        """A copy's git objects."""
        return self.live_dir / "stores"

    @property
    def run_dir(self) -> Path:
        """Its sockets."""
        return Path(self.data, "run", self.id)

    @property
    def rejected(self) -> Path:
        """It exists while the agent's API refuses its key."""
        return self.run_dir / "rejected"

    @property
    def delivered(self) -> Path:
        """It exists once a remote sandbox has what its guest needs."""
        return self.run_dir / "delivered"

    @property
    def died(self) -> Path:
        """It exists once the service has found the sandbox gone."""
        return self.run_dir / "died"

    @property
    def used(self) -> Path:
        """Touched after each `exec` and `shell`, which may have changed files."""
        return self.run_dir / "used"

    @property
    def door(self) -> Door:
        return Door(self.run_dir / "door")

    @property
    def views(self) -> list[View]:
        return [self._view(number, module) for number, module in enumerate(self.modules)]

    def _view(self, number: int, module: Module) -> View:
        common = Path(self.repo, module.common)
        private = self.live_dir / f"git-{number}"
        return View(
            self.id, number, Path(self.path, module.path), common, common / module.git_dir, private, self.is_copied
        )

    @property
    def relay(self) -> str:
        """On the host's network, each task needs a loopback address of its own."""
        return "127.{}.{}.{}".format(*bytes.fromhex(self.id[-6:])) if self.network.mode == "host" else "127.0.0.1"

    def localised(self, text: str) -> str:
        return text.replace(layout.RELAY_URL, f"http://{self.relay}:{layout.RELAY_PORT}")

    def parent_of(self, submodule: View) -> View:
        return [view for view in self.views if view.top in submodule.top.parents][-1]

    def save(self) -> None:
        write_atomically(self.directory / RECORD, msgspec.json.encode(self))

    def reload(self) -> None:
        fresh = load(self.directory)
        for field in self.__struct_fields__:
            setattr(self, field, getattr(fresh, field))

    def flag(self, **problems: bool) -> None:
        """Set or clear problems."""
        given = {name.replace("_", "-"): present for name, present in problems.items()}
        now = sorted({p for p in self.problems if p not in given} | {p for p in given if given[p]})
        if now != self.problems:
            self.problems = now
            self.save()


class _Version(Struct):
    format: int


def load(directory: Path) -> Task:
    path = directory / RECORD
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Version).format > FORMAT:
            raise Error(f"{path} was written by a newer claude-safe.", "Upgrade claude-safe.")
        task = msgspec.json.decode(content, type=Task)
    except msgspec.DecodeError as error:
        raise Error(f"{path} is damaged: {error}.", f"Move {directory} away; its files are still whole.") from None
    # We delete and rename by the record, so it must be about the directory that holds it.
    if directory.is_symlink() or directory not in (task.live_dir, task.trash_dir):
        raise Error(f"{directory} was made as {task.live_dir}.", "Move it back, or out of the data directory.")
    return task
