"""The live page, its events, and what monitoring systems ask for."""

import time
from collections.abc import Iterator

import flask
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...protocol.events import SOURCE_NAME
from ...protocol.transport.publisher import Publisher
from ..web import LatestPicture, create_app, published_events
from ..web.feeds import server_sent
from .channels import Channels
from .desk import Desk
from .gallery_link import GalleryLink
from .health import Health
from .roster import Roster
from .wall import Wall

_SHOWN_PEOPLE = 60
_SHOWN_DECISIONS = 20
_LEAST_SHOWN_S = 0.1
_MALFORMED = (400, 413, 414, 431)
_SOURCE_METRICS = (  # Each has its value from a source's `Vitals`.
    (GaugeMetricFamily, "up", "1 while the source gives pictures", lambda v: v.state == "running"),
    (CounterMetricFamily, "frames", "Pictures analysed", lambda v: v.frames),
    (CounterMetricFamily, "frames_shed", "Pictures skipped to keep up", lambda v: v.frames_shed),
    (GaugeMetricFamily, "delay_seconds", "From a picture's arrival to its events", lambda v: v.delay_s),
    (GaugeMetricFamily, "caption_lag_seconds", "Of captions behind speech", lambda v: v.caption_lag_s),
)


class LivePage:
    def __init__(
        self, publisher: Publisher, health: Health, roster: Roster, link: GalleryLink, channels: Channels
    ) -> None:
        self._publisher, self._health, self._roster, self._link = publisher, health, roster, link
        self._channels = channels
        self.wall, self.desk = Wall(), Desk(link)
        for source in health.sources:
            self.wall.add(source)
        self._registry = CollectorRegistry()
        self._registry.register(self)  # pyright: ignore[reportArgumentType]
        self.app = app = create_app()
        app.get("/", endpoint="page")(lambda: flask.render_template("live.html"))
        app.get("/overlay/<source>")(self._overlay)
        app.get("/wall")(self._stream)
        app.get("/events", endpoint="events")(lambda: published_events(publisher))
        app.get("/picture/<source>", endpoint="picture")(lambda source: self._picture(source).stream())
        app.get("/picture/<source>.jpg", endpoint="still")(lambda source: self._picture(source).snapshot())
        app.get("/cast")(self._cast)
        app.get("/cast/<int:person>.jpg")(self._face)
        app.get("/metrics")(self._metrics)
        app.get("/health")(self._check)
        app.get("/healthz")(self._check)
        self.desk.add_routes(app)
        app.after_request(self._note_refusal)

    def collect(self) -> Iterator[Metric]:
        """What a Prometheus registry asks of a collector."""
        sources = self._health.sources
        for kind, name, about, value in _SOURCE_METRICS:
            family = kind(f"onscreen_{name}", about, labels=["source"])
            for source, vitals in sources.items():
                family.add_metric([source], value(vitals))
            yield family
        notices = CounterMetricFamily("onscreen_notices", "Mishaps and changes", labels=["source", "state"])
        for source, vitals in sources.items():
            for state, number in dict(vitals.notices).items():
                notices.add_metric([source, state], number)
        yield notices
        yield CounterMetricFamily("onscreen_events", "Events published", self._publisher.published)
        yield GaugeMetricFamily("onscreen_people_known", "People in memory", self._link.people)
        yield GaugeMetricFamily(
            "onscreen_config_ok", "0 while the file is broken", not self._channels.problem
        )

    def _overlay(self, source: str) -> str:
        """Its channel may be added later."""
        if not SOURCE_NAME.fullmatch(source):
            flask.abort(404, "There is no such source.")
        return flask.render_template("live_overlay.html", source=source)

    def _stream(self) -> flask.Response:
        only = flask.request.args.get("source")
        summary = self._summary if only is None else lambda: {"sources": self._vitals()}
        return server_sent(self.wall.messages(summary, only))

    def _summary(self) -> dict[str, object]:
        cast = self._cast()
        return {
            "sources": self._vitals(),
            "problem": self._channels.problem,
            "notices": list(self._health.notices),
            "cast": cast,
            "decisions": self.desk.decisions()[:_SHOWN_DECISIONS],
            "names": sorted({*self._link.names, *(str(each["name"]) for each in cast if each["name"])}),
        }

    def _vitals(self) -> list[dict[str, object]]:
        places = {source: place for place, source in enumerate(self._channels.lineup)}
        return [
            {
                "source": source,
                "time_s": v.stamp.time_s,
                "silent_s": v.seen_steady_s and time.monotonic() - v.seen_steady_s,
            }
            | {name: getattr(v, name) for name in ("state", "detail", "delay_s", "frames_shed")}
            for source, v in sorted(
                self._health.sources.items(), key=lambda each: places.get(each[0], len(places))
            )
        ]

    def _picture(self, source: str) -> LatestPicture:
        return (self.wall.tiles.get(source) or flask.abort(404, "There is no such source.")).picture

    def _cast(self) -> list[dict[str, object]]:
        return [
            {
                "person": m.person,
                "name": m.name,
                "seconds": round(m.seconds, 1),
                "quality": round(m.quality, 2),
            }
            for m in self._roster.members()[:_SHOWN_PEOPLE]
            if m.thumbnail and m.seconds >= _LEAST_SHOWN_S
        ]

    def _face(self, person: int) -> flask.Response:
        found = next((member.thumbnail for member in self._roster.members() if member.person == person), b"")
        # A person may have been merged into another since the page asked for the cast.
        return flask.Response(found, 200 if found else 204, mimetype="image/jpeg")

    def _metrics(self) -> flask.Response:
        return flask.Response(generate_latest(self._registry), content_type=CONTENT_TYPE_LATEST)

    def _check(self) -> tuple[dict[str, object], int]:
        well = self._health.is_well
        sources = {
            source: {"state": v.state, "delay_s": round(v.delay_s, 3), "frames_shed": v.frames_shed}
            for source, v in self._health.sources.items()
        }
        return {
            "ok": well,
            "sources": sources,
            "config_error": self._channels.problem or None,
        }, 200 if well else 503

    def _note_refusal(self, response: flask.Response) -> flask.Response:
        if response.status_code in _MALFORMED:
            self._health.tell("rejected", f"The web server refused a request: {response.status}")
        return response
