"""Become the host's user, so that files belong to them, in any image."""

from __future__ import annotations

import os

SUDOERS = """\
Defaults env_keep += "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY"
Defaults env_keep += "SSL_CERT_FILE CURL_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS"
Defaults !pam_acct_mgmt
ALL ALL=(ALL:ALL) NOPASSWD: ALL
"""


def shell() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


def become(name: str, uid: int, gid: int, home: str, sudo: bool) -> None:
    """Only a sandbox with sudo starts as root. Any other is the user already."""
    if not sudo:
        return
    _put_entry("/etc/passwd", uid, f"{name}:x:{uid}:{gid}::{home}:{shell()}")
    _put_entry("/etc/group", gid, f"{name}:x:{gid}:", replace=False)
    os.makedirs("/etc/sudoers.d", exist_ok=True)
    with open("/etc/sudoers.d/claude-safe", "w") as file:
        file.write(SUDOERS)
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)


def _put_entry(table: str, number: int, entry: str, replace: bool = True) -> None:
    with open(table, encoding="utf-8") as file:
        lines = file.read().splitlines()
    others = [line for line in lines if line.split(":")[2:3] != [str(number)]]
    if replace or others == lines:
        with open(table, "w", encoding="utf-8") as file:
            file.write("\n".join([*others, entry]) + "\n")
