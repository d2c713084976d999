"""Comparing the names that users type. It loads nothing heavy."""

import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFC", name).casefold()


def suggestion(name: str, names: Iterable[str]) -> str:
    """The end of a message about a name that nobody has."""
    from rapidfuzz import fuzz, process

    nearest = process.extractOne(name, sorted(names), scorer=fuzz.WRatio, processor=folded)
    return f" (the nearest is {nearest[0]})" if nearest else ""
