"""The user's git hooks, which never run on the host."""

from pathlib import Path

from claude_safe.git.repo import Repo

ON_MERGE = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")


def directory(repo: Repo) -> Path:
    setting = dict(repo.settings()).get("core.hookspath")
    found = (repo.top or repo.common) / Path(setting).expanduser() if setting else repo.common / "hooks"
    return found.parent if found.name == "_" else found  # husky's stubs run the scripts beside them


def active(repo: Repo) -> dict[str, Path]:
    """git skips a hook that is not executable, and husky does not. But a merged link must not lead us to a key."""
    place = directory(repo)
    is_husky = (place / "_").is_dir()
    files = {name: place / name for name in ON_MERGE if (place / name).is_file()}
    return {
        name: file
        for name, file in files.items()
        if (is_husky and not file.is_symlink()) or file.stat().st_mode & 0o100
    }
