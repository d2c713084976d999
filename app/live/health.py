"""How each source fares, as `status` events and as figures for monitoring."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...protocol.events import Status
from ...protocol.live import Bulletin, Seen, Stamp
from ...protocol.publisher import Publisher

log = logging.getLogger(__name__)

BEAT_S = 0.5
OVER = ("ended", "failed")
_LASTING = ("stalled", "reconnecting", "restarting", *OVER)  # Other states are told once.
_SILENT_S = 10.0
_LOG_EVERY_S = 10.0


@dataclass
class Vitals:
    stamp: Stamp  # Of the last frame.
    state: str = "starting"
    detail: str = ""
    delay_s: float = 0.0  # From a frame's arrival to its events: the worst in the last beat.
    frames: int = 0
    frames_shed: int = 0
    caption_lag_s: float = 0.0
    notices: Counter[str] = field(default_factory=Counter)
    worst_delay_s: float | None = None  # Since the last beat.
    seen_steady_s: float = 0.0
    logged_steady_s: dict[str, float] = field(default_factory=dict)


class Health:
    def __init__(self, publisher: Publisher, sources: Iterable[str]) -> None:
        self.sources = {name: Vitals(Stamp(name, 0.0, 0.0, 0.0)) for name in sources}
        self._publisher = publisher
        self._rejected = 0

    @property
    def is_well(self) -> bool:
        """Every source that has not come to its end gives pictures."""
        return all(vitals.state in ("running", "ended") for vitals in self.sources.values())

    def saw(self, source: str, seen: Seen) -> None:
        vitals = self.sources[source]
        if seen.faces:
            first, last = seen.faces[0], seen.faces[-1]
            vitals.stamp = Stamp(source, last.time_s, last.pts_s or 0.0, last.wall_s)
            vitals.frames += len(seen.faces)
            vitals.worst_delay_s = max(vitals.worst_delay_s or 0.0, time.time() - first.wall_s)
            vitals.seen_steady_s = time.monotonic()
            if vitals.state != "running":
                vitals.state, vitals.detail = "running", ""
                self._publish(vitals, "running", "")
        if seen.lag_s is not None and abs(seen.lag_s - vitals.caption_lag_s) >= 0.5:
            vitals.caption_lag_s = seen.lag_s
            self.tell("retimed", f"The captions trail the speech by {seen.lag_s:.1f} s.", source)

    def heard(self, source: str, bulletin: Bulletin) -> None:
        vitals = self.sources[source]
        vitals.frames_shed = bulletin.frames_shed
        if bulletin.state in _LASTING:
            vitals.state, vitals.detail = bulletin.state, bulletin.detail
        if bulletin.state:
            self.tell(bulletin.state, bulletin.detail, source)

    def tell(self, state: str, detail: str, source: str | None = None) -> None:
        """Something that has happened to one source, or to all."""
        for vitals in [self.sources[source]] if source else self.sources.values():
            vitals.notices[state] += 1
            self._publish(vitals, state, detail)
        first, now_s = self.sources[source or next(iter(self.sources))], time.monotonic()
        # A lone source's failure is the command's, and is printed as that.
        is_error = state == "failed" and len(self.sources) == 1
        if not is_error and now_s >= first.logged_steady_s.get(state, -_LOG_EVERY_S) + _LOG_EVERY_S:
            first.logged_steady_s[state] = now_s
            log.info("%s", ": ".join(filter(None, (source, state, detail))))

    def beat(self) -> None:
        if (rejected := self._publisher.rejected) != self._rejected:
            self._rejected = rejected
            self.tell("rejected", f"The publisher refused a peer: {self._publisher.last_rejection}")
        for vitals in self.sources.values():
            if (worst_s := vitals.worst_delay_s) is not None:
                vitals.delay_s, vitals.worst_delay_s = worst_s, None
            if vitals.state == "running" and time.monotonic() - vitals.seen_steady_s > _SILENT_S:
                vitals.state, vitals.detail = "stalled", "No picture has come through."
            self._publish(vitals, vitals.state, vitals.detail)

    def _publish(self, vitals: Vitals, state: str, detail: str) -> None:
        source, time_s, pts_s, _ = vitals.stamp
        self._publisher.publish(
            Status(
                source=source,
                time_s=time_s,
                pts_s=pts_s if vitals.frames else None,
                state=state,
                detail=detail,
                delay_s=round(vitals.delay_s, 4),
                frames_shed=vitals.frames_shed,
            )
        )
