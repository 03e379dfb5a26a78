"""Denies the system calls that reach past namespaces, as container engines do."""

import errno
import socket
import struct
from typing import NamedTuple


class Calls(NamedTuple):
    architecture: int
    socket: int
    keyring: tuple[int, ...]  # add_key, request_key and keyctl: the kernel's keyring holds the user's tickets


MACHINES = {"x86_64": Calls(0xC000003E, 41, (248, 249, 250)), "aarch64": Calls(0xC00000B7, 198, (217, 218, 219))}
IO_URING_SETUP = 425  # a ring opens sockets unseen
X32 = 0x40000000

LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, DENY = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def program(machine: str) -> bytes:
    """In classic BPF. A jump gives how many instructions to skip if its test holds, and if it does not."""
    calls = MACHINES[machine]
    deny = (RETURN, 0, 0, DENY)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, calls.architecture), deny]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32), deny]
    for number in (*calls.keyring, IO_URING_SETUP):
        steps += [(IF_EQUAL, 0, 1, number), deny]
    # A vsock leads to the hypervisor's host from any network namespace.
    steps += [(IF_EQUAL, 0, 3, calls.socket), (LOAD, 0, 0, FIRST_ARGUMENT), (IF_EQUAL, 0, 1, socket.AF_VSOCK), deny]
    return b"".join(struct.pack("=HBBI", *step) for step in [*steps, (RETURN, 0, 0, ALLOW)])
