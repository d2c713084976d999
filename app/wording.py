"""Times, counts and users' text, as people read them."""

import itertools
import re
from collections.abc import Iterable

# Control characters drive terminals, direction overrides reorder the text after them, and lone
# surrogates (from file names that are not UTF-8) cannot be encoded. XML forbids the last two.
_HARMFUL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    """The text on one line, safe to print."""
    return _HARMFUL.sub("\ufffd", " ".join(text.split()))


def clock(time_s: float) -> str:
    """As a player shows it: 4:05, or 1:04:05."""
    minutes, seconds = divmod(round(max(time_s, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def length(time_s: float) -> str:
    return f"{time_s:.1f} s" if time_s < 59.95 else clock(time_s)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def distinct(texts: Iterable[str], numbered: str = "{} ({})") -> list[str]:
    """The texts, with a number on any that repeats an earlier one."""
    taken: dict[str, None] = {}
    for text in texts:
        choices = itertools.chain([text], (numbered.format(text, number) for number in itertools.count(2)))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
