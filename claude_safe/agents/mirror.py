"""One copy of the user's skills and plugins, for all tasks. A launch copies only what has changed."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from claude_safe.agents.setup import Setup
from claude_safe.errors import Error
from claude_safe.system import locked, write_atomically

MAX_FILES, MAX_BYTES = 100_000, 2 << 30
SECRET = re.compile(
    r"\.env(\.(?!example).*)?|\.(git|ssh|aws|gnupg|kube|npmrc|netrc|pypirc)|\.?(auth|credentials)\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519).*|.*\.(pem|key|p12)"
)
Stamp = tuple[str, int, int]  # where the file is, its time and its size


def refresh(mirror: Path, setup: Setup) -> None:
    wanted: dict[str, Stamp] = {}
    for target, sources in setup.trees.items():
        for source in sources:
            for name, stamp in _scan(str(source), target, setup, ()):
                wanted[name] = stamp
                if len(wanted) > MAX_FILES:
                    raise Error(f"{source} holds over {MAX_FILES:,} files.", "Move what the agent does not need.")
    if sum(size for _, _, size in wanted.values()) > MAX_BYTES:
        raise Error(f"{setup.name}'s skills and plugins take over {MAX_BYTES >> 30} GiB.", "Remove some.")
    manifest, listing = mirror.with_suffix(".manifest"), msgspec.msgpack.encode(wanted)
    if not manifest.exists() or manifest.read_bytes() != listing:
        mirror.mkdir(parents=True, exist_ok=True)
        with locked(mirror.with_suffix(".lock")):
            _update(mirror, wanted)
            write_atomically(manifest, listing)


def _update(mirror: Path, wanted: dict[str, Stamp]) -> None:
    for path in sorted(mirror.rglob("*"), reverse=True):
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
        elif wanted.get(str(path.relative_to(mirror)), ())[1:] != (path.stat().st_mtime_ns, path.stat().st_size):
            path.unlink()
    for name, (source, _, _) in wanted.items():
        if not (mirror / name).exists():
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, mirror / name)


def _scan(path: str, name: str, setup: Setup, above: tuple[str, ...]) -> Iterator[tuple[str, Stamp]]:
    """For a top or a link, which is resolved unless it leads in a circle, to a secret or to the whole home."""
    real = os.path.realpath(path)
    if not os.path.exists(real) or real in above or setup.home.resolve().is_relative_to(real):
        setup.notices.append(f"{path} is left out: the link leads nowhere, or too far.")
    elif any(SECRET.fullmatch(part) for part in real.split("/")):
        setup.notices.append(f"{path} is left out: it may hold a secret.")
    elif os.path.isdir(real):
        yield from _walk(real, name, setup, (*above, real))
    elif os.path.isfile(real):
        yield name, (real, os.stat(real).st_mtime_ns, os.stat(real).st_size)


def _walk(directory: str, name: str, setup: Setup, above: tuple[str, ...]) -> Iterator[tuple[str, Stamp]]:
    with os.scandir(directory) as entries:
        for entry in list(entries):
            if SECRET.fullmatch(entry.name):
                setup.notices += [f"{entry.path} is left out: it may hold a secret."] * (entry.name != ".git")
            elif entry.is_symlink():
                yield from _scan(entry.path, f"{name}/{entry.name}", setup, (*above, directory))
            elif entry.is_dir():
                yield from _walk(entry.path, f"{name}/{entry.name}", setup, above)
            elif entry.is_file():
                status = entry.stat()
                yield f"{name}/{entry.name}", (entry.path, status.st_mtime_ns, status.st_size)
