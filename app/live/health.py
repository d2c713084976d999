"""How each live source fares: its status beat, with what a broadcast adds for the log and for monitoring."""

import logging
import time
from collections import deque

from ...protocol.event_builder import Stamp
from ...protocol.events import Status
from ...protocol.live_messages import LiveReport, SourceStatus
from ...protocol.transport.publisher import Publisher
from ..events import StatusBeat, Vitals

log = logging.getLogger(__name__)

_KEPT_NOTICES = 8
_SILENT_S = 10.0
_LOG_EVERY_S = 10.0


class Health(StatusBeat):
    def __init__(self, publisher: Publisher, *, lone: bool) -> None:
        """A `lone` source's failure is the command's, and is printed as that."""
        super().__init__(publisher)
        self.notices: deque[dict[str, object]] = deque(maxlen=_KEPT_NOTICES)  # The latest first.
        self._lone = lone
        self._rejected = 0
        self._logged_steady_s: dict[tuple[str | None, str], float] = {}

    @property
    def is_well(self) -> bool:
        """Every source that has not come to its end gives pictures."""
        return all(vitals.state in ("running", "ended") for vitals in self.sources.values())

    def add(self, source: str) -> None:
        with self._lock:  # Other threads read `sources` without it, so it is replaced and never changed.
            self.sources = self.sources | {source: Vitals(Stamp(source, 0.0, None, 0.0))}

    def remove(self, source: str) -> None:
        with self._lock:
            self.sources = {name: vitals for name, vitals in self.sources.items() if name != source}
            self._logged_steady_s = {k: at_s for k, at_s in self._logged_steady_s.items() if k[0] != source}

    def heard(self, source: str, news: LiveReport | SourceStatus) -> None:
        vitals = self.sources[source]
        if isinstance(news, SourceStatus):
            vitals.frames_shed = news.frames_shed
            if news.state in Status.LASTING:
                self.set(source, news.state, news.detail)
            elif news.state:
                self.tell(news.state, news.detail, source)
            return
        if news.faces:
            self.saw([Stamp(source, each.time_s, each.pts_s, each.wall_s) for each in news.faces])
        if news.lag_s is not None and abs(news.lag_s - vitals.caption_lag_s) >= 0.5:
            vitals.caption_lag_s = news.lag_s
            self.tell("retimed", f"The captions trail the speech by {news.lag_s:.1f} s.", source)

    def tell(self, state: str, detail: str, source: str | None = None) -> None:
        with self._lock:
            super().tell(state, detail, source)
            now_s, last_s = time.monotonic(), self._logged_steady_s.get((source, state), -_LOG_EVERY_S)
            if now_s < last_s + _LOG_EVERY_S and state != "misconfigured":
                return
            self._logged_steady_s[source, state] = now_s
        text = ": ".join(filter(None, (source, state, detail)))
        self.notices.appendleft({"wall_s": time.time(), "text": text})
        if not (state == "failed" and self._lone):
            log.info("%s", text)

    def beat(self) -> None:
        if (rejected := self.publisher.rejected) != self._rejected:
            self._rejected = rejected
            self.tell("rejected", f"The publisher refused a peer: {self.publisher.last_rejection}")
        for vitals in self.sources.values():
            if vitals.state == "running" and time.monotonic() - vitals.seen_steady_s > _SILENT_S:
                vitals.state, vitals.detail = "stalled", "No picture has come through."
        super().beat()
