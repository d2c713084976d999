"""The review page's server. pages/review.js is the other side."""

import logging
import time
from typing import Any, Literal

import flask
import msgspec

from ...drivers.video_files import open_video, picture_stream
from ...protocol.errors import InputError, OnscreenError
from ...protocol.records.identities import NOT_A_FACE
from ..results.cast import Person
from ..results.overlay import colours, merit, overlay
from ..terminal import plain
from ..web import create_app
from .review import Review, State

log = logging.getLogger(__name__)

_MOST_QUESTIONS = 200
_CLIP_S = 60.0  # How far either side of a face its boxes are sent.
_QUIET_S = 1.5  # Rewriting the files would slow the editor's next correction, so it waits for a pause.


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    do: Literal["name", "not_this_person", "not_in_cast", "not_a_face", "split", "merge", "rename", "undo"]
    edition: str | None = None
    tracks: list[int] = []
    but: list[int] = []
    name: str = ""
    who: str | int = ""
    into: str | int = ""
    everywhere: bool = True


class ReviewPage:
    def __init__(self, review: Review) -> None:
        self._review, self._corrected_s = review, 0.0
        self._gains_s: dict[str, float] = {}
        self.app = app = create_app()
        app.get("/")(self._page)
        app.get("/state")(self._state)
        app.get("/face/<int:track>")(self._face)
        app.get("/overlay/<int:track>")(self._overlay)
        app.get("/video")(self._video)
        app.post("/correct")(self._correct)
        for failure in (OnscreenError, OSError):
            app.register_error_handler(
                failure, lambda e: flask.Response(f"{e}\n", 500, mimetype="text/plain")
            )

    def tend(self) -> None:
        """Call it over and over: it keeps the files up to date."""
        try:
            if time.monotonic() - self._corrected_s < _QUIET_S or not self._review.catch_up():
                time.sleep(0.1)
        except (OnscreenError, OSError) as error:
            log.error("%s. The corrections themselves are saved.", plain(str(error)))

    def _page(self) -> str:
        return flask.render_template("review.html", title=plain(self._review.folder.resolve().name))

    def _asked(self) -> tuple[str, State]:
        """The video is only ever a key to look up, never a path."""
        videos = self._review.videos
        index = flask.request.args.get("video", 0, int)
        if not 0 <= index < len(videos):
            flask.abort(404, "There is no such video.")
        return videos[index], self._review.state(videos[index])

    def _state(self) -> dict[str, Any]:
        key, state = self._asked()
        result, review = state.result, self._review
        self._gains_s[key] = state.questions[0].gain_s if state.questions else 0
        said, spoken = state.corrections, {}
        for line, track in zip(result.dialogue.lines, result.labels.line_tracks, strict=True):
            spoken.setdefault(track, plain(line.text))
        colour_of, checked = colours(result), {*said.names, *said.strangers, *said.not_faces}
        return {
            "video": review.videos.index(key),
            "videos": [{"title": plain(each), "gain": self._gains_s.get(each, 0)} for each in review.videos],
            "edition": state.edition,
            "playable": bool(result.video_file and result.video_file.is_file()),
            "lastDone": review.last_done,
            "corrections": len(
                {each.step for each in state.decisions if each.kind not in ("forget", "erased")}
            ),
            "tracks": [
                {
                    "start": round(float(track.times_s[0]), 3),
                    "end": round(float(track.times_s[-1]), 3),
                    "who": label.name or label.person,
                    "confidence": round(label.confidence, 2) if label.name else None,
                    "checked": track.id in checked,
                    "line": spoken.get(track.id),
                    "pictured": any(face.thumbnail for face in track.faces),
                }
                for track, label in zip(result.analysis.tracks, result.labels.tracks, strict=True)
            ],
            "people": [
                _person(state, person, colour_of)
                for person in (*result.cast, *result.unnamed, *result.unseen)
            ],
            "notFaces": [n for n, label in enumerate(result.labels.tracks) if label.person == NOT_A_FACE],
            "questions": state.questions[:_MOST_QUESTIONS],
        }

    def _face(self, track: int) -> flask.Response:
        tracks = self._asked()[1].result.analysis.tracks
        if track >= len(tracks) or not any(face.thumbnail for face in tracks[track].faces):
            flask.abort(404, "There is no such face.")
        headers = {"Cache-Control": "private, max-age=3600"}  # Its address holds the edition.
        return flask.Response(max(tracks[track].faces, key=merit).thumbnail, 200, headers, "image/jpeg")

    def _overlay(self, track: int) -> dict[str, Any]:
        result = self._asked()[1].result
        if track >= len(result.analysis.tracks):
            flask.abort(404, "There is no such track.")
        times_s = result.analysis.tracks[track].times_s
        return overlay(result, times_s[0] - _CLIP_S, times_s[-1] + _CLIP_S)

    def _video(self) -> flask.Response:
        path = self._asked()[1].result.video_file
        if path is None:
            flask.abort(404, "This result has no video file.")
        # Results are passed around, and one could name any file as its video.
        with open_video(path) as container:
            picture_stream(container)
        return flask.send_file(path, "video/mp4", download_name="video", etag=False)

    def _correct(self) -> dict[str, Any]:
        try:
            order = msgspec.json.decode(flask.request.get_data(), type=_Order)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise InputError("the request", str(error)) from error
        review, (video, state) = self._review, self._asked()
        if order.edition not in (None, state.edition) and order.do != "undo":
            flask.abort(409, "The video has been named again since this page was drawn. Please look again.")
        self._corrected_s = time.monotonic()
        if order.do == "name":
            review.name(order.tracks, order.name, video, but=order.but)
        elif order.do == "not_this_person":
            review.not_this_person(order.tracks, order.name, video)
        elif order.do == "merge":
            review.merge(order.who, order.into, video, everywhere=order.everywhere)
        elif order.do == "rename":
            review.rename(str(order.who), order.name, None if order.everywhere else video)
        elif order.do == "undo":
            review.undo()
        else:
            getattr(review, order.do)(order.tracks, video)
        return self._state()


def _person(state: State, person: Person, colour_of: dict[str | None, int]) -> dict[str, Any]:
    tracks = state.result.analysis.tracks
    merits = {
        t.id: (0.1 + t.confidence) * max(map(merit, tracks[t.id].faces), default=-1) for t in person.tracks
    }
    return {
        "who": person.name or person.person,
        "title": plain(person.title),
        "seconds": person.screen_time_s,
        "lines": len(person.lines),
        "colour": colour_of.get(person.name),
        "face": max(merits, key=merits.__getitem__, default=None),
        "tracks": list(merits),
    }
