"""Talking to the repo's remotes, from the host and with the user's own credentials."""

import tempfile
from pathlib import Path

import git as gitpython

from claude_safe.errors import Error, suggest
from claude_safe.git.run import GUARDS, Git, without_credentials
from claude_safe.git.view import View

SECONDS = 900  # a remote that hangs must not hold the service for ever
REQUESTS = ("refs/pull/{}/head", "refs/merge-requests/{}/head")
QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")


class Remote:
    def __init__(self, directory: Path, name: str | None = None) -> None:
        """Only a remote that the user has configured. Without a name, the one that they push to."""
        self.local = Git(directory)
        known = self.local.lines("remote")
        self.name = (
            name or self.local.ask("config", "remote.pushDefault") or (known[0] if len(known) == 1 else "origin")
        )
        if self.name not in known:
            raise Error(
                f"There is no remote '{self.name}'.", suggest(self.name, known, "Add it with `git remote add`.")
            )
        self.git = gitpython.Git(directory)

    @property
    def url(self) -> str:
        return self.local("config", f"remote.{self.name}.url")

    def _call(self, *args: str, stdin: str = "") -> str:
        guards = [part for guard in GUARDS for part in ("-c", guard)]
        with tempfile.TemporaryFile("w+") as source:
            source.write(stdin)
            source.seek(0)
            try:
                return str(self.git.execute(["git", *guards, *args], istream=source, kill_after_timeout=SECONDS))  # type: ignore[call-overload]
            except gitpython.GitCommandError as error:
                said = without_credentials(error.stderr).strip().removeprefix("stderr: '").removesuffix("'")
                remedy = f"Check that `git fetch {self.name}` works on the host."
                raise Error(f"git could not use the remote '{self.name}'.", remedy, said.splitlines()) from None

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self._call("ls-remote", "--", self.name, *patterns).splitlines()
        return {name: target for target, name in (line.split("\t") for line in lines)}

    def fetch(self, object_ids: list[str]) -> None:
        """No ref of the user's moves."""
        self._call("fetch", *QUIETLY, "--stdin", "--", self.name, stdin="".join(f"{one}\n" for one in object_ids))

    def fetch_request(self, number: int) -> str:
        found = self.refs(*(pattern.format(number) for pattern in REQUESTS))
        if not found:
            raise Error(f"'{self.name}' has no pull request {number}.", "Check the number.")
        tip = next(iter(found.values()))
        self.fetch([tip])
        return tip

    def push(self, tip: str, branch: str, replacing: str, with_lfs: bool) -> None:
        """It may overwrite only `replacing`, our own last push."""
        if with_lfs:  # as the pre-push hook would
            self._call("lfs", "push", self.name, branch)
        lease = [f"--force-with-lease=refs/heads/{branch}:{replacing}"] if replacing else []
        self._call("push", "--no-verify", "--no-follow-tags", *lease, "--", self.name, f"{tip}:refs/heads/{branch}")


def serve(view: View, name: str, wanted: list[str] | None) -> dict[str, str]:
    """A sandbox's `git fetch`: the remote's refs, or some objects, which it then reads from the host's store."""
    remote, refs = Remote(view.common, name), {}
    if wanted is None:
        refs = remote.refs("HEAD", "refs/heads/*", "refs/tags/*")
    else:
        remote.fetch(wanted)
    _pin(view, [*refs.values(), *(wanted or [])])
    return refs


def _pin(view: View, object_ids: list[str]) -> None:
    """Those that the host has, with one ref for all of the commits."""
    git, asked = view.shared, "".join(f"{one}\n" for one in [*object_ids, view.ref("fetched")])
    # Unlike cat-file, rev-list can be kept from fetching what a partial clone lacks.
    found = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    commits = set(git.lines(*found, stdin=asked))
    tags = git.lines(*found, "--objects", "--no-object-names", "--filter=tree:0", stdin=asked)
    if commits:
        holder = git.scaffold(git.empty_tree(), sorted(commits))
        git.update_refs([f"update {view.ref('fetched')} {holder}", *(view.pin(tag) for tag in set(tags) - commits)])
