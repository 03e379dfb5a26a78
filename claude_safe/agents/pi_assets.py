"""Pi's asset archive: a team's prompts, skills and extensions, pinned by SHA-256."""

import shutil
from pathlib import Path, PurePosixPath
from typing import IO

from claude_safe.config import dirs
from claude_safe.config.schema import AgentSettings
from claude_safe.errors import Error
from claude_safe.system import locked

MAX_BYTES, MAX_MEMBERS = 256 << 20, 20_000
REMEDY = "Check agents.pi.assets and agents.pi.assets_sha256."


def unpacked(settings: AgentSettings, cache: Path) -> Path:
    if not settings.assets_sha256:
        raise Error("Pi's asset archive has no checksum.", "Set agents.pi.assets_sha256.")
    directory = cache / f"pi-assets-{settings.assets_sha256.lower()}"
    with locked(cache / ".assets.lock"):
        if not directory.exists():
            import tempfile

            with tempfile.TemporaryDirectory(dir=cache) as draft, tempfile.TemporaryFile(dir=cache) as file:
                _fetch(settings, file)
                _unpack(file, Path(draft, "files"))
                Path(draft, "files").rename(directory)
    return directory


def _fetch(settings: AgentSettings, file: IO[bytes]) -> None:
    import hashlib
    import urllib.request

    url = settings.assets if "://" in settings.assets else dirs.expand(settings.assets).as_uri()
    checksum = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=60) as source:
            while file.tell() <= MAX_BYTES and (data := source.read(1 << 20)):
                checksum.update(data)
                file.write(data)
    except (OSError, ValueError) as error:
        raise Error(f"Pi's asset archive could not be fetched: {error}.", REMEDY) from None
    if checksum.hexdigest() != settings.assets_sha256.lower():
        raise Error(f"Pi's asset archive has the checksum {checksum.hexdigest()}, or is over 256 MiB.", REMEDY)
    file.seek(0)


def _unpack(file: IO[bytes], into: Path) -> None:
    import tarfile

    into.mkdir()
    room = MAX_BYTES
    try:
        with tarfile.open(fileobj=file) as archive:
            for number, member in enumerate(archive):
                path, room = PurePosixPath(member.name), room - member.size
                if path.is_absolute() or ".." in path.parts or not (member.isfile() or member.isdir()):
                    raise Error(f"Pi's asset archive holds {member.name}, which could leave its directory.", REMEDY)
                if room < 0 or number >= MAX_MEMBERS:
                    raise Error(f"Pi's asset archive holds over 256 MiB or {MAX_MEMBERS:,} files.", REMEDY)
                if content := archive.extractfile(member):
                    (into / path).parent.mkdir(parents=True, exist_ok=True)
                    with (into / path).open("wb") as target:
                        shutil.copyfileobj(content, target)
                    (into / path).chmod(0o755 if member.mode & 0o100 else 0o644)
    except tarfile.TarError as error:
        raise Error(f"Pi's asset archive is not a tar file: {error}.", REMEDY) from None
