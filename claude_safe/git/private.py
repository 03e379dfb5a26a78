"""The sandbox's view: a git dir of its own, which borrows the host's objects."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from claude_safe.config import dirs
from claude_safe.git.repo import Head, Repo
from claude_safe.git.run import without_credentials
from claude_safe.git.view import View
from claude_safe.guest import layout

# The settings that shape commits. Others may hold secrets, or name programs that only the host has.
CARRIED = (
    *("user.name", "user.email", "author.*", "committer.*", "alias.*", "init.defaultbranch"),
    *(
        "core.autocrlf",
        "core.eol",
        "core.filemode",
        "core.symlinks",
        "core.ignorecase",
        "core.precomposeunicode",
    ),
    *("core.sparsecheckout*", "index.sparse", "extensions.objectformat", "core.hookspath"),
    *("merge.conflictstyle", "pull.rebase", "rebase.*", "rerere.*", "diff.algorithm", "diff.renames"),
    # A required filter that the sandbox lacks must fail, or what it encrypts would be committed in the clear.
    *("filter.*.clean", "filter.*.smudge", "filter.*.process", "filter.*.required"),
    *("remote.*.url", "remote.*.fetch", "remote.*.promisor", "remote.*.partialclonefilter"),
    *("branch.*.remote", "branch.*.merge", "submodule.*.url", "submodule.*.active", "submodule.active"),
)
DEFAULTS = (
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    ("core.logallrefupdates", "true"),
    # Inodes and owners differ across a virtual machine's file share.
    ("core.checkstat", "minimal"),
    ("user.name", "claude-safe"),
    ("user.email", "claude-safe@localhost"),
)
REF_FORMAT = "--format=%(objectname) %(objecttype) %(refname) %(*objectname) %(*objecttype) %(symref)"


def object_stores(view: View) -> list[Path]:
    """The repo's own, and those that it borrows from in turn."""
    stores = [view.common / "objects"]
    if not view.is_copied and (view.common / "objects/info/alternates").exists():
        report = view.shared.lines("-c", "core.quotePath=false", "count-objects", "-v")
        stores += [view.common / line.partition(": ")[2] for line in report if line.startswith("alternate: ")]
    return [store.resolve() for store in stores]


def store_inside(view: View, number: int) -> str:
    return f"{layout.STORES}/{view.number}-{number}"


def create(repo: Repo, view: View, head: Head) -> None:
    """Write it file by file: `git init` and a fetch would take ten times as long."""
    for directory in ("objects/info", "objects/pack", "refs/heads", "info"):
        (view.private / directory).mkdir(parents=True)
    settings = repo.settings()
    chosen = dict(settings)
    stores = range(len(object_stores(view)))
    inside = view.private_inside
    rules = [("core.excludesfile", f"{inside}/ignore"), ("core.attributesfile", f"{inside}/attributes")]
    helpers = [key.removesuffix("url") + "vcs" for key in chosen if fnmatchcase(key, "remote.*.url")]
    files = {
        "HEAD": f"ref: {head.ref}\n" if head.branch else f"{head.tip}\n",
        "config": config_text([*DEFAULTS, *_carried(settings), *rules]),
        "through-host": config_text([(key, "claude-safe") for key in helpers]),  # guest/fetch.py
        "objects/info/alternates": "".join(f"{store_inside(view, n)}/objects\n" for n in stores),
        "info/exclude": _read(view.common / "info/exclude") + "\n",
        "info/attributes": _read(view.common / "info/attributes"),
        # Without the user's global rules, the agent would commit what they never do.
        "ignore": _global_rules(chosen.get("core.excludesfile"), "ignore"),
        "attributes": _global_rules(chosen.get("core.attributesfile"), "attributes"),
        **_refs(view, head),
    }
    for name, text in files.items():
        (view.private / name).parent.mkdir(parents=True, exist_ok=True)
        (view.private / name).write_bytes(os.fsencode(text))
    copies = {"shallow": view.common, "index": view.git_dir, "info/sparse-checkout": view.git_dir}
    copies |= {path.name: view.git_dir for path in view.git_dir.glob("sharedindex.*")}
    for name, source in copies.items():
        if (source / name).exists():
            shutil.copy2(source / name, view.private / name)


def _carried(settings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    kept = [(key, value) for key, value in settings if any(fnmatchcase(key, pattern) for pattern in CARRIED)]
    return [(key, without_credentials(value)) for key, value in kept]


def config_text(settings: list[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section}{' ' + quoted(subsection) if dot else ''}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def _global_rules(setting: str | None, default: str) -> str:
    return _read(Path(setting).expanduser() if setting else dirs.config_home() / "git" / default)


def _refs(view: View, head: Head) -> dict[str, str]:
    """The files that hold the host's refs. One host ref pins their commits, or a gc there breaks them."""
    files, packed, commits, tags = {}, [], {head.tip} - {""}, []
    for line in view.shared.lines("for-each-ref", REF_FORMAT, "refs/heads", "refs/tags", "refs/remotes"):
        target, kind, name, peeled, peeled_kind, symbolic = line.split(" ")
        if symbolic:
            files[name] = f"ref: {symbolic}\n"
        elif "commit" in (kind, peeled_kind):
            packed.append(f"{target} {name}\n")
            commits.add(peeled or target)
            tags += [target] if peeled else []
    if commits:
        seed = view.shared.scaffold(view.shared.empty_tree(), sorted(commits)) if len(commits) > 1 else commits.pop()
        view.shared.update_refs([f"update {view.ref('seed')} {seed}"])
    if tags:  # a commit cannot pin these, so they are copied
        view.shared("pack-objects", "--quiet", str(view.private / "objects/pack/pack"), stdin="\n".join(tags) + "\n")
    return {**files, "packed-refs": "".join(packed)}
