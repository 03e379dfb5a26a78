"""The line that installs a system package on this machine."""

import os
import shutil
import sys

INSTALLERS = {
    "apt-get": "apt-get install -y",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed",
    "zypper": "zypper install -y",
    "apk": "apk add",
}


def remedy(packages: list[str]) -> str:
    names = " ".join(packages)
    if sys.platform == "darwin":
        return f"Run: brew install {names}"
    for program, command in INSTALLERS.items():
        if shutil.which(program):
            return f"Run: {'sudo ' if os.getuid() else ''}{command} {names}"
    return f"Install {names}."
