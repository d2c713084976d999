"""What kind of word a word is, in many languages: a given name, a surname, a place or a plain word.

The table holds a hash of each word and its kinds. `deploy/make_lexicon.py` makes it.
"""

import unicodedata
import zlib
from enum import IntFlag, auto
from functools import cache
from pathlib import Path

import numpy as np

from ..protocol.records import Array
from .words import letters

TABLE = Path(__file__).with_name("weights") / "lexicon.npz"
_STROKED = str.maketrans("łøđħ", "lodh")


class WordKind(IntFlag):
    GIVEN = auto()
    SURNAME = auto()
    PLACE = auto()  # Whole names of places, which may have several words.
    OCCUPATION = auto()
    PLAIN = auto()  # Met in print once in half a million words, as the names of the famous are too,
    COMMON = auto()  # once in twenty thousand,
    GRAMMAR = auto()  # and once in a thousand.


def unaccented(text: str) -> str:
    """The letters alone, without case or accents, which capitals and OCR both lose."""
    return letters(unicodedata.normalize("NFKD", text.replace("ı", "i")))


def unstroked(text: str) -> str:
    """As `unaccented`, and without the strokes through letters, which are no accents to Unicode."""
    return unaccented(text).translate(_STROKED)


def word_hash(word: str) -> int:
    return zlib.crc32(unaccented(word).encode())


def kind_of(word: str) -> WordKind:
    hashes, kinds = _table()
    at = min(int(hashes.searchsorted(wanted := np.uint32(word_hash(word)))), len(hashes) - 1)
    return WordKind(int(kinds[at]) if hashes[at] == wanted else 0)


@cache
def _table() -> tuple[Array, Array]:
    with np.load(TABLE) as file:
        return file["steps"].cumsum(dtype=np.uint32), file["kinds"]
