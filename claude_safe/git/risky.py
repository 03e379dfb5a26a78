"""Files that the host may later execute, and which therefore deserve the user's eye."""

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
