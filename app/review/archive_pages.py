"""The server of the pages that span a whole archive: its people, and search."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import flask
import msgspec

from ...protocol.errors import InputError
from ...protocol.names import folded
from ..results.search import Query, search
from ..terminal import plain
from .review import Review

T = TypeVar("T")

_PAGE_PEOPLE = 48
_MOST_NAMES = 20


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    do: Literal["call", "rename", "undo"]
    who: str | int = ""
    name: str = ""
    step: str | None = None


class _Search(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=100_000)]
    person: str | None = None
    other: str | None = msgspec.field(default=None, name="with")
    said: str | None = None
    speaking: bool = False
    photo: bytes | None = None


def request_body(kind: type[T]) -> T:
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError("the request", str(error)) from error


def status_of(review: Review) -> dict[str, Any]:
    """A step is too large a number for JavaScript."""
    step = review.last_step
    return {"lastDone": review.last_done, "lastStep": step and str(step), "settled": review.is_settled}


def undo_step(review: Review, step: str | None) -> str:
    """Only the step that the page has shown, which another tab may have changed."""
    if step not in (None, str(review.last_step)):
        flask.abort(
            409, f"Another page has made a change since. Undo now means: {review.last_done or 'nothing'}."
        )
    return f"Undone: {review.undo()}"


class ArchivePages:
    def __init__(self, review: Review, app: flask.Flask, models: Path | None = None) -> None:
        self._review, self._archive, self._models = review, review.archive, models
        self._places = {video: place for place, video in enumerate(review.videos)}
        title = plain(review.folder.resolve().name)
        for page in ("people", "search"):
            app.add_url_rule(
                f"/{page}", page, lambda page=page: flask.render_template(f"{page}.html", title=title)
            )
        app.add_url_rule("/status", "status", lambda: status_of(review))
        app.get("/people/<any(named, unnamed):kind>")(self._people)
        app.get("/names")(self._names)
        app.get("/portrait")(self._portrait)
        app.post("/decide")(self._decide)
        app.post("/matches")(self._matches)

    def _people(self, kind: str) -> dict[str, Any]:
        first, having = flask.request.args.get("first", 0, int), plain(flask.request.args.get("having", ""))
        totals = self._archive.index.totals(
            named=kind == "named",
            most=_PAGE_PEOPLE + 1,
            first=min(max(first, 0), 10**9),
            having=having * (kind == "named"),
        )
        people = [
            {
                "person": person,
                "name": name and plain(name),
                "videos": videos,
                "seconds": seconds,
                "video": video,
            }
            for person, name, videos, seconds, video in totals[:_PAGE_PEOPLE]
        ]
        return {"people": people, "more": len(totals) > _PAGE_PEOPLE}

    def _names(self) -> list[str]:
        wanted = folded(flask.request.args.get("having", "").strip())
        places = ((folded(name).find(wanted), len(name), name) for name in self._review.names())
        return [name for place, _, name in sorted(places) if place >= 0][:_MOST_NAMES]

    def _portrait(self) -> flask.Response:
        """The video is only ever a number to look up, never a path."""
        person, video = (flask.request.args.get(name, 0, int) % 2**62 for name in ("person", "video"))
        found = self._archive.index.videos([video], basis=False).get(video)
        jpeg = self._archive.portrait(person, found.folder) if found else b""
        return flask.Response(jpeg, 200 if jpeg else 204, mimetype="image/jpeg")

    def _decide(self) -> dict[str, Any]:
        order, review, done = request_body(_Decision), self._review, None
        if order.do == "undo":
            done = undo_step(review, order.step)
        elif order.do == "call" and isinstance(order.who, int):
            review.name_person(order.who, order.name)
        else:
            review.rename(str(order.who), order.name)
        return status_of(review) | {"done": done or review.last_done}

    def _matches(self) -> dict[str, Any]:
        asked, index, videos, faces = request_body(_Search), self._archive.index, self._review.videos, None
        if asked.photo is not None:
            from ..results.photo_search import people_like

            with tempfile.TemporaryDirectory() as scratch:
                (path := Path(scratch, "photo.jpg")).write_bytes(asked.photo)
                try:
                    faces = people_like(index, path, self._models)
                except InputError as error:
                    raise InputError("The photo", error.cause) from error
        query = Query.of(asked.person, [*filter(None, [asked.other])], asked.speaking, asked.said, faces)
        only = videos[0] if len(videos) == 1 else None
        found = search(index, self._archive.root, query, asked.limit, only)
        matches = [
            each._asdict()
            | {"video": plain(each.video), "place": self._places.get(each.video, -1), "video_file": None}
            for each in found
        ]
        return {"matches": matches, "settled": self._review.is_settled}
