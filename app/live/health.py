"""How each live source fares: its status beat, with what a broadcast adds for the log and for monitoring."""

import logging
import time
from collections.abc import Iterable

from ...protocol.event_builder import Stamp
from ...protocol.live_messages import LiveReport, SourceStatus
from ...protocol.transport.publisher import Publisher
from ..events import StatusBeat

log = logging.getLogger(__name__)

OVER = ("ended", "failed")
_LASTING = ("stalled", "reconnecting", "restarting", *OVER)  # Other states are told once.
_SILENT_S = 10.0
_LOG_EVERY_S = 10.0


class Health(StatusBeat):
    def __init__(self, publisher: Publisher, sources: Iterable[str]) -> None:
        super().__init__(publisher, sources)
        self._rejected = 0
        self._logged_steady_s: dict[tuple[str | None, str], float] = {}

    @property
    def is_well(self) -> bool:
        """Every source that has not come to its end gives pictures."""
        return all(vitals.state in ("running", "ended") for vitals in self.sources.values())

    def heard(self, source: str, news: LiveReport | SourceStatus) -> None:
        vitals = self.sources[source]
        if isinstance(news, SourceStatus):
            vitals.frames_shed = news.frames_shed
            if news.state in _LASTING:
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
        super().tell(state, detail, source)
        # A lone source's failure is the command's, and is printed as that.
        is_error, now_s = state == "failed" and len(self.sources) == 1, time.monotonic()
        if not is_error and now_s >= self._logged_steady_s.get((source, state), -_LOG_EVERY_S) + _LOG_EVERY_S:
            self._logged_steady_s[source, state] = now_s
            log.info("%s", ": ".join(filter(None, (source, state, detail))))

    def beat(self) -> None:
        if (rejected := self.publisher.rejected) != self._rejected:
            self._rejected = rejected
            self.tell("rejected", f"The publisher refused a peer: {self.publisher.last_rejection}")
        for vitals in self.sources.values():
            if vitals.state == "running" and time.monotonic() - vitals.seen_steady_s > _SILENT_S:
                vitals.state, vitals.detail = "stalled", "No picture has come through."
        super().beat()
