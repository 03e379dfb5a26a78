"""Engines have dropped nested mounts and ignored network settings without a word, so look."""

from __future__ import annotations

import fcntl
import os
import select
import socket
import struct

SIOCGIFFLAGS = 0x8913
IFF_UP = 1

refusal = ""  # once there is one, the guest runs nothing


def fault(mounts: dict[str, bool], present: list[str], offline: bool) -> str:
    """What is wrong with this sandbox, if anything. `mounts` tells whether each path may be written."""
    mounted = _mount_points()
    for path, writable in mounts.items():
        if os.path.realpath(path) not in mounted:
            return f"{path} is not mounted"
        if not writable and not os.statvfs(path).f_flag & os.ST_RDONLY:
            return f"{path} is writable"
    for path in present:
        if not os.path.lexists(path):
            return f"{os.path.dirname(path)} arrived empty: the engine's machine does not share it"
    for _, interface in socket.if_nameindex() if offline else []:
        if interface != "lo" and _is_up(interface):
            return f"it has a network of its own, on {interface}"
    return ""


def await_loss(covers: list[str]) -> str:
    """Returns the fault when one comes off, as on Docker Desktop's own hypervisor a second after the start."""
    with open("/proc/self/mountinfo", "rb") as table:
        changes = select.poll()
        changes.register(table, select.POLLPRI)
        while not (found := fault(dict.fromkeys(covers, True), [], offline=False)):
            changes.poll()
    return found


def _mount_points() -> set[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        points = [line.split(b" ")[4] for line in file]
    # Blanks and backslashes are written in octal.
    return {os.fsdecode(point.decode("unicode_escape").encode("latin-1")) for point in points}


def _is_up(interface: str) -> bool:
    with socket.socket() as probe:
        answer = fcntl.ioctl(probe, SIOCGIFFLAGS, struct.pack("40s", interface.encode()))
    return bool(struct.unpack_from("H", answer, 16)[0] & IFF_UP)
