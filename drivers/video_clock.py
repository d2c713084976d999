"""Turns a picture stream's timestamps into times that only ever rise."""

from typing import Generic, TypeVar

T = TypeVar("T")

GAP_S = 1.0  # A longer step, either way, is believed only when the next frame bears it out.
MAX_GAP_S = 60.0  # In a broadcast, a shorter gap is lost signal, and a longer one is another clock.


class Clock(Generic[T]):
    """Feed it stamped items in order. It hands them back with their `time_s`.

    A lone wild stamp is mended, and an item out of order is dropped. With `splices`, a clock that
    jumps, as between joined recordings, carries on from where it was. Without `origin_s`, the first
    item is at zero.
    """

    def __init__(self, origin_s: float | None, step_s: float, *, splices: bool) -> None:
        self.last_s: float | None = None
        self.gaps_s: list[tuple[float, float]] = []
        self.splices_s: list[float] = []
        self.dropped_s: list[float] = []
        self._step_s = step_s
        self._gap_s = max(GAP_S, 3 * step_s)
        self._splices = splices
        self._origins_s = [] if origin_s is None else [origin_s]  # The present one first.
        self._doubted: tuple[float, T] | None = None

    def feed(self, stamp_s: float | None, item: T) -> list[tuple[float, T]]:
        if not self._origins_s:
            self._origins_s = [stamp_s or 0.0]
        timed = self._settle(stamp_s)
        if stamp_s is None:
            return timed + self._accept(0.0 if self.last_s is None else self.last_s + self._step_s, item)
        time_s = stamp_s - self._origins_s[0]
        if self.last_s is not None and not -self._gap_s / 2 <= time_s - self.last_s <= self._gap_s:
            self._doubted = time_s, item
            return timed
        return timed + self._accept(time_s, item)

    def flush(self) -> list[tuple[float, T]]:
        return self._settle(None)

    def beside(self, stamp_s: float) -> float | None:
        """The time of another stream's stamp. Around a splice, it may still be on the old clock."""
        if not self._origins_s:
            return None
        if len(self._origins_s) == 1:
            return stamp_s - self._origins_s[0]
        now_s = self.last_s or 0.0
        return min((stamp_s - origin_s for origin_s in self._origins_s), key=lambda t: abs(t - now_s))

    def _settle(self, next_stamp_s: float | None) -> list[tuple[float, T]]:
        if self._doubted is None or self.last_s is None:
            return []
        (time_s, item), self._doubted = self._doubted, None
        if next_stamp_s is not None:
            next_s = next_stamp_s - self._origins_s[0]
            if 0 < next_s - self.last_s <= self._gap_s:
                return self._accept((self.last_s + next_s) / 2, item)
        if self._splices and not 0 < time_s - self.last_s <= MAX_GAP_S:
            resumed_s = self.last_s + self._step_s
            self._origins_s = [self._origins_s[0] + time_s - resumed_s, self._origins_s[0]]
            self.splices_s.append(resumed_s)
            return self._accept(resumed_s, item)
        if time_s > self.last_s:
            self.gaps_s.append((self.last_s, time_s))
        return self._accept(time_s, item)

    def _accept(self, time_s: float, item: T) -> list[tuple[float, T]]:
        time_s = round(time_s, 6) + 0.0  # FFmpeg gives the origin in microseconds. The sum mends -0.0.
        if self.last_s is not None and time_s <= self.last_s:
            self.dropped_s.append(self.last_s)
            return []
        self.last_s = time_s
        return [(time_s, item)]
