"""Files that the host may later execute, and which therefore deserve the user's eye."""

import re
from pathlib import Path

# From the top of a checkout. A directory stands for all that it holds.
EXECUTED = {
    "git hook": (
        ".husky",
        ".githooks",
        ".pre-commit-config.yaml",
        "lefthook.yml",
        ".lefthook.yml",
        ".lefthook",
    ),
    "git settings": (".gitattributes", ".gitmodules", ".lfsconfig"),
    "editor settings": (".vscode", ".idea", ".zed", ".devcontainer", ".exrc", ".nvim.lua", ".dir-locals.el"),
    "shell hook": (".envrc", "mise.toml", ".mise.toml"),
    "CI": (
        ".github/workflows",
        ".github/actions",
        ".gitlab-ci.yml",
        ".circleci",
        ".buildkite",
        "Jenkinsfile",
    ),
    "agent settings": (".claude", ".mcp.json", ".codex", ".cursor", ".gemini", ".pi", ".github/hooks"),
    "claude-safe settings": (".claude-safe.toml", ".worktreeinclude"),
}
_KINDS = {name.casefold(): kind for kind, names in EXECUTED.items() for name in names}
_ANY = re.compile(f"/({'|'.join(map(re.escape, _KINDS))})/")


def stamps(top: Path, more: tuple[str, ...] = ()) -> dict[str, int]:
    """When each such file last changed. Ignored ones count too, none is opened, and no agent can forge a ctime."""
    roots = [top / name for names in (*EXECUTED.values(), more) for name in names]
    found = {}
    for root in roots:
        is_tree = root.is_dir() and not root.is_symlink()
        for path in root.rglob("*") if is_tree else [root]:
            if path.is_symlink() or path.is_file():
                found[str(path.relative_to(top))] = path.lstat().st_ctime_ns
    return found


def reason(path: str, hooks: str = "") -> str:
    """At any depth and in any letter case, since a Mac's file system ignores that."""
    folded = f"/{path.casefold()}/"
    if hooks and folded.startswith(f"/{hooks.casefold()}/"):
        return "git hook"
    found = _ANY.search(folded)
    return _KINDS[found[1]] if found else ""


def leaves_tree(link: str, target: str) -> bool:
    """A `..` after a name counts too: that name may itself be a link."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    ups = parts.count("..")
    return target.startswith("/") or ups > link.count("/") or ".." in parts[ups:] or ".git" in map(str.casefold, parts)
