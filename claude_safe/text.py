"""Words for the screen."""

import re
import time

# Controls, and the marks that reverse or hide text.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
STATE_COLOURS = {"working": "green", "waiting": "yellow", "idle": "cyan", "exited": "red"}
VERDICT_COLOURS = {"denied": "red", "failed": "yellow"}
PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "bright_white", "!": "yellow"}  # by a line's first letter


def printable(text: str) -> str:
    """Text from a sandbox or a file name must not drive the user's terminal."""
    return UNSAFE.sub("\ufffd", text.replace("\t", " "))


def count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def age(since: float) -> str:
    seconds = max(int(time.time() - since), 0)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
