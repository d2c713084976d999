"""The progress bar."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
_TIMED_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {speed:.0f}x real time, {remaining} left"
_LOG_EVERY_S = 30  # A log file keeps every redrawing.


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
