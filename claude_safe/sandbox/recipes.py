"""What an image is built from. Its tag follows that, so nothing is built twice and nothing stale is used."""

import hashlib
import io
import os
import re
import subprocess
import tarfile
from pathlib import Path
from typing import IO, NamedTuple

from claude_safe.config.layers import read_text
from claude_safe.config.project import inside
from claude_safe.config.schema import Config
from claude_safe.errors import Error
from claude_safe.system import asset, digest

DOCKERFILE = ".claude-safe.Dockerfile"
DERIVED = """\
FROM {image}
USER root
RUN wanted="ca-certificates git python3 sudo tmux {packages}"; \\
    if command -v apt-get; then \\
      apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $wanted \\
      && rm -rf /var/lib/apt/lists/*; \\
    elif command -v apk; then apk add --no-cache bash coreutils findutils ncurses-terminfo $wanted; \\
    elif command -v dnf; then dnf install -y findutils $wanted && dnf clean all; \\
    else echo "This image has none of apt, apk and dnf." >&2; exit 1; fi
"""


class Recipe(NamedTuple):
    what: str  # in the user's words
    dockerfile: str
    args: dict[str, str] = {}
    files: dict[str, Path] = {}  # the context

    @property
    def tag(self) -> str:
        contents = [(name, _content(path)) for name, path in self.files.items()]
        return "claude-safe:" + digest(self.dockerfile, self.args, contents)[:12]

    def write_context(self, file: IO[bytes]) -> None:
        with tarfile.open(fileobj=file, mode="w") as archive:
            member = tarfile.TarInfo(DOCKERFILE)
            member.size = len(self.dockerfile.encode())
            archive.addfile(member, io.BytesIO(self.dockerfile.encode()))
            for name, path in self.files.items():
                archive.add(path, name, recursive=False)  # a link stays a link
        file.seek(0)


def _content(path: Path) -> str:
    if path.is_symlink():
        return os.readlink(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + "x" * os.access(path, os.X_OK)


def recipe_for(config: Config) -> Recipe | None:
    """Nothing, when the config names an image that exists elsewhere."""
    images = config.images
    if images.toolsets and (config.image or images.dockerfile):
        raise Error("images.toolsets are for our own image, and another is set.", "Use images.packages, or unset it.")
    if images.dockerfile:
        return _of_project(config)
    args = {"TOOLSETS": " ".join(sorted(images.toolsets)), "PACKAGES": " ".join(sorted(images.packages))}
    return None if config.image else Recipe("the sandbox image", asset("Dockerfile.claude-safe").read_text(), args)


def derived(image: str, config: Config) -> Recipe:
    return Recipe(
        "a layer with what tasks need", DERIVED.format(image=image, packages=" ".join(config.images.packages))
    )


def _of_project(config: Config) -> Recipe:
    checkout = Path(config.checkout)
    file = inside(checkout, config.images.dockerfile)
    if not file.is_file():
        raise Error(f"There is no Dockerfile at {file}.", "Correct images.dockerfile.")
    context = inside(checkout, config.images.context) if config.images.context else file.parent
    text = read_text(file)
    return Recipe("this project's image", text, config.images.build_args, _context(context, text))


def _context(top: Path, dockerfile: str) -> dict[str, Path]:
    """Only what the Dockerfile may copy, and never a file that git ignores: that is where secrets are."""
    from docker.utils.build import PatternMatcher

    lines = re.findall(r"(?im)^\s*(?:COPY|ADD)\s+(?!.*--from)(.*)", dockerfile.replace("\\\n", " "))
    sources = [word for line in lines for word in re.findall(r'[^\s",\[\]]+', line)[:-1] if not word.startswith("--")]
    if not sources:
        return {}
    argv = ["git", "-C", str(top), "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
    names = os.fsdecode(subprocess.run(argv, capture_output=True).stdout).split("\0")[:-1]
    is_all = any("$" in source or os.path.normpath(source) in (".", "/") for source in sources)
    copied = PatternMatcher([source.lstrip("/") for source in sources])
    rules = [line.strip() for line in read_text(top / ".dockerignore").splitlines()]
    ignored = PatternMatcher([rule for rule in rules if rule and not rule.startswith("#")])
    wanted = [name for name in sorted(set(names)) if (is_all or copied.matches(name)) and not ignored.matches(name)]  # type: ignore[arg-type]
    paths = {name: top / name for name in wanted if (top / name).parent.resolve() == (top / name).parent}
    return {name: path for name, path in paths.items() if path.is_symlink() or path.is_file()}
