"""Sends files into a sandbox that cannot mount them. guest/unpack.py is the other end."""

import gzip
import hashlib
import json
import tarfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from claude_safe.errors import Error
from claude_safe.guest import wire
from claude_safe.guest.wire import Frames
from claude_safe.system import PACKAGE

PATIENCE = 120  # seconds of silence
# It brings the guest, so it cannot be imported there.
RECEIVER = ["python3", "-I", "-S", "-c", (PACKAGE / "guest/unpack.py").read_text()]


class Parcel(NamedTuple):
    replaces: tuple[str, ...]  # the directories that it fills
    write: Callable[[IO[bytes]], object]  # a .tar.gz, with names from the root
    stamp: str = ""  # it is not sent to a sandbox that has the same


def pack(sources: Mapping[str, Path], sink: Any, level: int = 1) -> None:
    """What is in each directory, under its new name. No link is followed."""

    def ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mtime = int(member.mtime)  # a fraction would cost each file a header more
        return member

    with gzip.GzipFile("", "wb", level, sink) as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
        for name, source in sources.items():
            for child in sorted(source.iterdir()):
                archive.add(child, f"{name.lstrip('/')}/{child.name}", filter=ownerless)


class _Sink:
    def __init__(self, sandbox: Frames) -> None:
        self.sandbox = sandbox
        self.checksum = hashlib.sha256()
        self.pending = bytearray()

    def write(self, data: bytes) -> int:
        self.pending += data
        while len(self.pending) >= wire.CHUNK:
            self.flush()
        return len(data)

    def flush(self) -> None:
        if piece := bytes(self.pending[: wire.CHUNK]):
            del self.pending[: wire.CHUNK]
            self.checksum.update(piece)
            self.sandbox.send(wire.STDIN, piece)


def deliver(sandbox: Frames, parcels: Sequence[Parcel], needs: str, then_touch: str) -> None:
    """Nothing counts until the other end has said so, since an exec can lose data and still succeed."""
    listed = [{"replaces": parcel.replaces, "stamp": parcel.stamp} for parcel in parcels]
    sandbox.send(wire.RUN, json.dumps({"parcels": listed, "needs": needs, "then_touch": then_touch}).encode())
    for parcel, is_wanted in zip(parcels, sandbox.receive()[1], strict=False):
        if is_wanted:
            sink: Any = _Sink(sandbox)
            parcel.write(sink)
            sink.flush()
            sandbox.send(wire.EXIT, sink.checksum.digest())
    if (answer := sandbox.receive()[1].decode(errors="replace")) == "lost":
        raise Lost
    if answer != "done":
        remedy = "Check that its disk has room, then try again."
        raise Error("The task's files did not reach its sandbox.", remedy, answer.splitlines()[-5:])


class Lost(Exception):
    """The sandbox lacks what it `needs`."""
