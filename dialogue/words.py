"""Turns text into words that compare equal however a subtitler or a transcriber spelt them."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

BRACKET = re.compile(r"[(（][^()（）]*[)）]|\[[^\[\]]*\]|\{[^{}]*\}|【[^【】]*】")
SENTENCE_END = re.compile(r"""[.!?…。！？؟।♪]["'」』»)\]]*\s*$""")

# Writing systems without spaces (Thai to Khmer, kana, Han) are aligned character by character.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# Accents and Hebrew or Arabic vowel points are often left out. Indic vowel signs are part of the word.
_DROPPED = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0640\u3099\u309a\u30fb\u00ad\u200b-\u200f]")
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}+(?:['’‘`]{_LETTER}+)*")
# OCR confuses l, I and 1, and 0 and O.
_LOOK_ALIKES = str.maketrans("l10", "iio", "'’‘`")
_RESPELT = {
    "gonna": "going to",
    "wanna": "want to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "outta": "out of",
    "gimme": "give me",
    "lemme": "let me",
    "dunno": "don't know",
    "c'mon": "come on",
    "y'know": "you know",
    "alright": "all right",
    "ok": "okay",
    "cause": "because",
    "cos": "because",
    "cuz": "because",
    "em": "them",
    "til": "until",
    "till": "until",
    "ya": "you",
    "yep": "yeah",
    "yup": "yeah",
    "doctor": "dr",
    "mister": "mr",
}
_UNITS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _DROPPED.sub("", unicodedata.normalize("NFKD", text)))
    return [folded for word in _WORD.findall(text.casefold()) for folded in _fold(word)]


@lru_cache(maxsize=50_000)
def _fold(word: str) -> tuple[str, ...]:
    if word.isdecimal() and len(word) <= 2:
        tens, units = divmod(int(word), 10)
        word = _UNITS[int(word)] if tens < 2 else f"{_TENS[tens - 2]} {_UNITS[units] if units else ''}"
    word = _RESPELT.get(word.replace("’", "'"), word)
    # "Ohhh" is "oh", and "rowin'" is "rowing".
    return tuple(
        re.sub(r"(\D)\1+", r"\1", part.translate(_LOOK_ALIKES)).replace("ing", "in") for part in word.split()
    )


def letters(text: str) -> str:
    """The letters and digits alone, in one case."""
    return "".join(filter(str.isalnum, text.casefold()))


def without_brackets(text: str) -> str:
    """Drops stage directions and sounds, which may nest."""
    for _ in range(3):
        text = BRACKET.sub(" ", text)
    return text


def alphabet(text: str) -> str:
    """The writing system of most of the text, with Chinese and Japanese as one."""
    names = Counter(unicodedata.name(char, "?").split()[0] for char in text[:2000] if char.isalpha())
    name = names.most_common(1)[0][0] if names else ""
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name
