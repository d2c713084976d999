"""The review page's server. pages/review.js is the other side."""

import io
import logging
import time
from pathlib import Path
from typing import Any, Literal

import flask
import msgspec

from ...drivers.video_files import open_video, picture_stream
from ...naming.review_queue import HAS_A_NAME
from ...protocol.errors import OnscreenError
from ...protocol.records.identities import NOT_A_FACE
from ..exports.clips import clip_source
from ..exports.drawn_video import write_clip
from ..results.cast import Person
from ..results.overlay import colours, merit, overlay
from ..results.result import Result
from ..terminal import plain
from ..web import create_app
from .archive_pages import ArchivePages, request_body, status_of, undo_step
from .review import Review, State

log = logging.getLogger(__name__)

_MOST_QUESTIONS = 200
_CLIP_S = 60.0  # How far either side of a face its boxes are sent.
_LONGEST_CLIP_S = 120.0
_QUIET_S = 1.5  # Rewriting the files would slow the editor's next correction, so it waits for a pause.


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    do: Literal["name", "not_this_person", "not_in_cast", "not_a_face", "split", "merge", "rename", "undo"]
    edition: str | None = None
    step: str | None = None  # The one to undo.
    tracks: list[int] = []
    but: list[int] = []
    name: str = ""
    who: str | int = ""
    into: str | int = ""
    everywhere: bool = True


class ReviewPage:
    def __init__(self, review: Review, models: Path | None = None) -> None:
        self._review, self._corrected_s = review, 0.0
        # Until a video has been opened, its longest unnamed person stands for its best question.
        strangers_s = review.archive.index.longest_strangers_s()
        self._gains_s = {video: HAS_A_NAME * strangers_s.get(video, 0) for video in review.videos}
        self.app = app = create_app()
        app.get("/")(self._page)
        app.get("/state")(self._state)
        app.get("/face/<int:track>")(self._face)
        app.get("/overlay")(self._overlay)
        app.get("/clip")(self._clip)
        app.get("/video")(self._video)
        app.post("/correct")(self._correct)
        ArchivePages(review, app, models)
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
        return flask.render_template(
            "review.html",
            title=plain(self._review.folder.resolve().name),
            videos=map(plain, self._review.videos),
        )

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
            "better": self._better(key),
            "edition": state.edition,
            "playable": bool(result.video_file and result.video_file.is_file()),
            **status_of(review),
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
            "people": [_person(state, person, colour_of) for person in result.everyone],
            "notFaces": [n for n, label in enumerate(result.labels.tracks) if label.person == NOT_A_FACE],
            "questions": state.questions[:_MOST_QUESTIONS],
            "calls": _calls(result),
        }

    def _better(self, key: str) -> dict[str, Any] | None:
        """The other video that has the most to gain from one answer."""
        others = ((gain_s, other) for other, gain_s in self._gains_s.items() if other != key)
        gain_s, other = max(others, default=(0, None))
        return (
            {"video": self._review.videos.index(other), "title": plain(other), "gain": gain_s}
            if other
            else None
        )

    def _face(self, track: int) -> flask.Response:
        tracks = self._asked()[1].result.analysis.tracks
        if track >= len(tracks) or not any(face.thumbnail for face in tracks[track].faces):
            flask.abort(404, "There is no such face.")
        headers = {"Cache-Control": "private, max-age=3600"}  # Its address holds the edition.
        return flask.Response(max(tracks[track].faces, key=merit).thumbnail, 200, headers, "image/jpeg")

    def _stretch(self) -> tuple[Result, Path, float, float]:
        """To play a video needs no naming, so this only reads its result."""
        index, videos = flask.request.args.get("video", 0, int), self._review.videos
        start_s, end_s = (flask.request.args.get(name, 0.0, float) for name in ("start", "end"))
        if not (0 <= index < len(videos) and -_CLIP_S <= start_s <= end_s < 1e9):
            flask.abort(404, "There is no such stretch of video.")
        result = self._review.archive.derivation(videos[index]).result
        return result, clip_source(str(result.video_file or ""), videos[index]), start_s, end_s

    def _overlay(self) -> dict[str, Any]:
        result, _, start_s, end_s = self._stretch()
        return overlay(result, start_s - _CLIP_S, end_s + _CLIP_S)

    def _clip(self) -> flask.Response:
        """For a video that the browser cannot play as it is."""
        (_, path, start_s, end_s), file = self._stretch(), io.BytesIO()
        write_clip(path, max(start_s, 0), min(end_s + 0.5, start_s + _LONGEST_CLIP_S), file)
        file.seek(0)
        return flask.send_file(file, "video/mp4", download_name="clip", etag=False)

    def _video(self) -> flask.Response:
        path = self._stretch()[1]
        # Results are passed around, and one could name any file as its video.
        with open_video(path) as container:
            picture_stream(container)
        return flask.send_file(path, "video/mp4", download_name="video", etag=False)

    def _correct(self) -> dict[str, Any]:
        order = request_body(_Order)
        review, (video, state) = self._review, self._asked()
        if order.edition not in (None, state.edition) and order.do != "undo":
            flask.abort(409, "The video has been named again since this page was drawn. Please look again.")
        self._corrected_s, done, before = time.monotonic(), None, review.last_step
        if order.do == "name":
            review.name(order.tracks, order.name, video, but=order.but)
        elif order.do == "not_this_person":
            review.not_this_person(order.tracks, order.name, video)
        elif order.do == "merge":
            review.merge(order.who, order.into, video, everywhere=order.everywhere)
        elif order.do == "rename":
            review.rename(str(order.who), order.name, None if order.everywhere else video)
        elif order.do == "undo":
            done = undo_step(review, order.step)
        else:
            getattr(review, order.do)(order.tracks, video)
        done = done or (review.last_done if review.last_step != before else "Nothing changed")
        return self._state() | {"done": done}


def _person(state: State, person: Person, colour_of: dict[str | None, int]) -> dict[str, Any]:
    tracks = state.result.analysis.tracks
    merits = {
        t.id: (0.1 + t.confidence) * max(map(merit, tracks[t.id].faces), default=-1) for t in person.tracks
    }
    return {
        "who": person.name or person.person,
        "title": plain(person.title),
        "extra": person.person in state.result.extras,
        "seconds": person.screen_time_s,
        "lines": len(person.lines),
        "colour": colour_of.get(person.name),
        "face": max(merits, key=merits.__getitem__, default=None),
        "tracks": list(merits),
    }


def _calls(result: Result) -> list[tuple[str, float, str]]:
    """Each name that someone is called or introduced by, with the time and the words of that line."""
    return [
        (mention.name, round(line.start_s, 3), plain(line.text))
        for line in result.dialogue.lines
        for mention in line.mentions
        if mention.points != "absent"
    ]
