"""Writes what is in some directories as a .tar.gz, and then its checksum to stderr. They are named on stdin."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zlib

from .wire import CHUNK


def main() -> None:
    names = [f".{top}/{name}" for top in json.load(sys.stdin) for name in os.listdir(top)]
    has_sudo = shutil.which("sudo") and not subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode
    argv = [*["sudo", "-n"] * bool(has_sudo), "tar", "-cf", "-", "-C", "/", *names]
    checksum, compressor = hashlib.sha256(), zlib.compressobj(1, wbits=31)

    def write(data: bytes) -> None:
        checksum.update(data)
        sys.stdout.buffer.write(data)

    with subprocess.Popen(argv, stdout=subprocess.PIPE) as tar:
        assert tar.stdout
        while data := tar.stdout.read(CHUNK):
            write(compressor.compress(data))
    write(compressor.flush())
    sys.stdout.flush()
    sys.stderr.write(f"\n{checksum.hexdigest()}\n")
    sys.exit(tar.returncode)
