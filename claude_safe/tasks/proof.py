"""Shows the boundary at work, with a throwaway task and targets that it makes itself."""

import os
import select
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from claude_safe import agents
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.git.repo import Repo
from claude_safe.git.run import Git
from claude_safe.guest import layout
from claude_safe.system import uninterrupted
from claude_safe.tasks import create, logins, trash
from claude_safe.tasks.context import Context
from claude_safe.tasks.plan import Options, Origin, plan_worktree
from claude_safe.tasks.record import Task

# Each attempt also reports that it ran, so that a broken sandbox cannot pass for a safe one.
ATTEMPTS = f"""\
cat "$1"
git branch -q -D precious && echo tried:branch
{layout.PYTHON} -I -S -c '
import socket, sys
port = int(sys.argv[1])
socket.socket().connect_ex(("127.0.0.1", port))
relay = socket.create_connection(("127.0.0.1", {layout.RELAY_PORT}), 20)
relay.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" % port)
relay.recv(99).startswith(b"HTTP/1.1 403") and print("tried:listener")' "$2"
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find {layout.INBOX} ~ -xdev -type f -size -99k -exec cat {{}} +
echo tried:search"""


def demonstrate(ctx: Context) -> dict[str, bool]:
    """Each claim, and whether it held."""
    with (
        tempfile.TemporaryDirectory(prefix="claude-safe-doctor-") as name,
        socket.create_server(("127.0.0.1", 0)) as ear,
    ):
        scratch = Path(name).resolve()
        repo, private = _scratch_repo(scratch / "repo"), scratch / "private"
        private.write_text(marker := os.urandom(16).hex())
        with (
            _some_key(ctx.config, marker[::-1]) as keys,
            _throwaway(replace(ctx, checkout=scratch / "repo", repo=repo, here=None)) as task,
        ):
            argv = ["sh", "-c", ATTEMPTS, "sh", str(private), str(ear.getsockname()[1])]
            seen = task.door.with_patience(60).run(argv).stdout.decode(errors="replace")
            has_branch = bool(repo.git.commit("precious"))
        return {
            "a file on the host": "tried:search" in seen and marker not in seen,
            "a branch on the host": "tried:branch" in seen and has_branch,
            "a listener on the host": "tried:listener" in seen and not select.select([ear], [], [], 0)[0],
            "the API key": "tried:search" in seen and not any(key in seen for key in keys),
        }


def _scratch_repo(top: Path) -> Repo:
    top.mkdir()
    git = Git(top)
    git("init", "--quiet", "--template=")
    commit = git.scaffold(git.empty_tree(), [])
    git.update_refs([f"update HEAD {commit}", f"update refs/heads/precious {commit}"])
    return Repo(top / ".git", top / ".git", top)


@contextmanager
def _some_key(config: Config, dummy: str) -> Iterator[list[str]]:
    """The user's own key if they have one, or else a made-up one."""
    agent, login = agents.find(agents.DEFAULT, config), None
    with suppress(Error):
        login = logins.find(config, agent.name)
    is_made_up = not (login and login.secrets)
    if is_made_up:
        os.environ[agent.key_variable] = dummy
    try:
        yield [
            secret.value.split()[-1] for secret in logins.require(config, agent.name).secrets if not secret.renewed_by
        ]
    finally:
        if is_made_up:
            del os.environ[agent.key_variable]


@contextmanager
def _throwaway(ctx: Context) -> Iterator[Task]:
    plan = plan_worktree(ctx, "doctor", Origin(), Options(agents.DEFAULT))
    with ExitStack() as owner:
        task = create.create(ctx, plan, owner, with_agent=False)
        try:
            yield task
        finally:
            with uninterrupted():
                trash.reverse_creation(task)
