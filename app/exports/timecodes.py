"""SMPTE timecodes. They count frames, since at 23.976 and 29.97 a timecode's second is not the clock's."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from ...protocol.errors import InputError

if TYPE_CHECKING:
    from ..results.result import Result


@dataclass(frozen=True)
class Timebase:
    rate: Fraction
    origin_s: float = 0.0  # When the first picture shows. Sound may start before it.
    first: int = 0  # Its timecode, as a count of frames.
    drops: bool = False

    @classmethod
    def of(cls, result: "Result", start: str | None = None) -> "Timebase":
        """The first picture's timecode is `start`, or else the one in the video file, or else zero."""
        frames, seconds = result.analysis.video.frame_rate
        rate = Fraction(frames, seconds) if frames > 0 and seconds > 0 else Fraction(25)
        times_s = result.analysis.frame_times_s
        origin_s = float(times_s[0]) if len(times_s) else 0.0
        if start is not None:
            return cls._starting(rate, origin_s, start)
        with suppress(InputError):
            if result.timecode:
                return cls._starting(rate, origin_s, result.timecode)
        return cls(rate, origin_s)

    @classmethod
    def _starting(cls, rate: Fraction, origin_s: float, start: str) -> "Timebase":
        from ...drivers.video import TIMECODE  # A search should not wait for FFmpeg to load.

        if parts := TIMECODE.fullmatch(start):
            hours, minutes, seconds, frames = (int(parts[index]) for index in (1, 2, 3, 5))
            counting = cls(rate, drops=parts[4] != ":" and _can_drop(rate))
            minutes += 60 * hours
            first = (60 * minutes + seconds) * counting._per_second + frames
            first -= counting._dropped * (minutes - minutes // 10)
            if re.split(r"\D", counting.timecode(first)) == re.split(r"\D", start):
                return cls(rate, origin_s, first, counting.drops)
        raise InputError(start, f"is not a timecode at {float(rate):.5g} frames a second, as 10:00:00:00 is")

    @classmethod
    def parse(cls, text: str) -> "Timebase":
        """The inverse of `str`."""
        rate, origin_s, first, drops = text.split()
        return cls(Fraction(rate), float(origin_s), int(first), drops == "1")

    def __str__(self) -> str:
        return f"{self.rate} {self.origin_s!r} {self.first} {self.drops:d}"

    def frame(self, time_s: float) -> int:
        return self.first + max(round((time_s - self.origin_s) * self._hz), 0)

    def frames(self, interval: tuple[float, float]) -> tuple[int, int]:
        """Its first frame and the one after its last. A variable rate can make it shorter than a frame."""
        first = self.frame(interval[0])
        return first, max(self.frame(interval[1]), first + 1)

    def timecode(self, frame: int) -> str:
        # Drop-frame counting skips the first numbers of each minute but every tenth (SMPTE ST 12-1).
        per_minute = 60 * self._per_second - self._dropped
        tens, rest = divmod(frame, 10 * per_minute + self._dropped)
        frame += self._dropped * (9 * tens + max(rest - self._dropped, 0) // per_minute)
        seconds, frames = divmod(frame, self._per_second)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drops else ':'}{frames:02}"

    @cached_property
    def _hz(self) -> float:
        return float(self.rate)

    @cached_property
    def _per_second(self) -> int:
        return max(round(self.rate), 1)

    @cached_property
    def _dropped(self) -> int:
        return self._per_second // 15 if self.drops else 0


def _can_drop(rate: Fraction) -> bool:
    return round(float(rate), 2) in (29.97, 59.94)
