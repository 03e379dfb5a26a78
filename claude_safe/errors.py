"""The one expected kind of failure."""

import difflib
from collections.abc import Iterable, Sequence


class Error(Exception):
    """A refusal or failure that the user can act on. `details` are items, such as the files concerned."""

    def __init__(self, cause: str, remedy: str, details: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.details = details


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy for a mistyped word."""
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else otherwise
