"""What people read: times, counts, users' text, and the progress bar."""

import itertools
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

# Control characters drive terminals, direction overrides reorder the text after them, and lone
# surrogates (from file names that are not UTF-8) cannot be encoded. XML forbids the last two.
_HARMFUL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
_TIMED_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {speed:.0f}x real time, {remaining} left"
_LOG_EVERY_S = 30  # A log file keeps every redrawing.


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


class _Bar(tqdm):
    @property
    def format_dict(self) -> dict:
        fields = super().format_dict
        return {**fields, "speed": fields["n"] / max(fields["elapsed"], 1e-3)}


@contextmanager
def progress_bar(
    title: str, total_s: float, shown: bool, *, timed: bool = True
) -> Iterator[Callable[[float], object]]:
    """Yields a function to call with each further stretch done: seconds of video, if it is `timed`."""
    total_s = max(total_s, 1e-3)
    interval_s = 0.2 if sys.stderr.isatty() else _LOG_EVERY_S
    title = "".join(filter(str.isprintable, title))
    bar = _Bar(
        desc=title,
        total=total_s,
        disable=not shown,
        mininterval=interval_s,
        smoothing=0,
        bar_format=_TIMED_FORMAT if timed else _FORMAT,
    )
    # A message then gets a line of its own, above the bar.
    log = logging.getLogger("onscreen")
    with bar, logging_redirect_tqdm([log] if shown and log.handlers else []):
        yield lambda seconds: bar.update(min(seconds, total_s - bar.n))
        bar.update(total_s - bar.n)
