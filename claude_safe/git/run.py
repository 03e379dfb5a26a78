"""Calling git, on the host or in a sandbox."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import IO, Any, Protocol

from claude_safe.errors import Error

# Other GIT_* variables, such as those that a hook inherits, would point us at another repo or index.
KEPT = (
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_ASKPASS",
    "GIT_EXEC_PATH",
    "GIT_CEILING_",
    "GIT_PAGER",
    "GIT_LFS_",
)
# Even an unchanged hook runs the task's code.
GUARDS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
)


class Run(Protocol):
    def __call__(
        self,
        argv: Sequence[str],
        stdin: bytes | IO[bytes] = b"",
        stdout: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CompletedProcess[bytes]: ...


def drop_inherited_variables() -> None:
    for name in [name for name in os.environ if name.startswith("GIT_") and not name.startswith(KEPT)]:
        del os.environ[name]


def on_host(
    argv: Sequence[str],
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
) -> CompletedProcess[bytes]:
    env = {**os.environ, **env} if env else None
    options: Any = {"input" if isinstance(stdin, bytes) else "stdin": stdin}
    if "update-ref" in argv:  # killed with our group, it would leave its locks in the user's repo
        options["process_group"] = 0
    return subprocess.run(argv, **options, stdout=stdout or subprocess.PIPE, stderr=subprocess.PIPE, env=env)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


class GitError(Error):
    def __init__(self, what: str, done: CompletedProcess[bytes]) -> None:
        details = [line for line in os.fsdecode(done.stderr).splitlines() if line.strip()]
        super().__init__(f"`{what}` failed.", "Correct what git reports, then try again.", details)


class Git:
    """git in one directory, with no hooks."""

    def __init__(self, directory: Path | str, *options: str, run: Run = on_host) -> None:
        self.run = run
        self.argv = [
            "git",
            "-C",
            str(directory),
            *(part for guard in GUARDS for part in ("-c", guard)),
            *options,
        ]

    def attempt(
        self,
        *args: str,
        stdin: str = "",
        stdout: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CompletedProcess[bytes]:
        return self.run([*self.argv, *args], os.fsencode(stdin), stdout, env)

    def __call__(
        self,
        *args: str,
        stdin: str = "",
        stdout: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        done = self.attempt(*args, stdin=stdin, stdout=stdout, env=env)
        if done.returncode:
            raise GitError("git " + next(arg for arg in args if arg[0] != "-" and "=" not in arg), done)
        return os.fsdecode(done.stdout or b"").removesuffix("\n")

    def lines(self, *args: str, stdin: str = "") -> list[str]:
        return [line for line in self(*args, stdin=stdin).split("\n") if line]

    def paths(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    def ask(self, *args: str) -> str:
        """The answer, or nothing where git has none."""
        done = self.attempt(*args)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, name: str) -> str:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.attempt("merge-base", "--is-ancestor", older, newer).returncode == 0

    def conflicts(self) -> list[str]:
        """`git diff` would lock the index, which the agent may be using."""
        return list(dict.fromkeys(entry.partition("\t")[2] for entry in self.paths("ls-files", "--unmerged")))

    def update_refs(self, commands: list[str]) -> None:
        """All or none."""
        self(
            "update-ref",
            "-m",
            "claude-safe",
            "--stdin",
            stdin="".join(f"{command}\n" for command in commands),
        )

    def empty_tree(self) -> str:
        return self("hash-object", "-w", "-t", "tree", "--stdin")

    def scaffold(self, tree: str, parents: Sequence[str]) -> str:
        """A commit that only ties others together. It never lands, so it needs nobody's name or key."""
        someone = "claude-safe <claude-safe@localhost> 0 +0000"
        headers = [
            f"tree {tree}",
            *(f"parent {p}" for p in parents),
            f"author {someone}",
            f"committer {someone}",
        ]
        return self("hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(headers) + "\n\nclaude-safe\n")
