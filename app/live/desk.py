"""The operator's corrections: from a request, by way of the classifier, into the gallery's log."""

import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any

import flask
import msgspec

from ...protocol.errors import InputError, OnscreenError
from ...protocol.live_messages import OnAirDecision, OnAirKind, TrackAnswer, TrackQuestion
from ...protocol.records.decisions import folded
from ...store.gallery_edits import tidy_name
from .gallery_link import GalleryLink

_ANSWER_WITHIN_S = 10.0
_SAVED_WITHIN_S = 2.0


class Desk:
    """The server's threads ask. The pipeline's thread takes the `questions`, and has it `hear` answers."""

    def __init__(self, link: GalleryLink) -> None:
        self.questions: deque[TrackQuestion] = deque()
        self._link, self._numbers = link, count()
        self._waiting: dict[int, Future[int | str]] = {}  # For a step, or the cause of a refusal.

    def add_routes(self, app: flask.Flask) -> None:
        app.post("/tracks/<source>/<int(max=4294967295):track>")(self._correct)
        app.get("/decisions")(self.decisions)
        app.post("/decisions/<int:step>/undo")(self._undo)

    def hear(self, answer: TrackAnswer) -> None:
        if waiting := self._waiting.pop(answer.number, None):
            waiting.set_result(self._link.decide(answer) if answer.decision else answer.refusal)

    def decisions(self) -> list[dict[str, Any]]:
        """The latest first."""
        return [self._shown(each) for each in reversed(self._link.decisions)]

    def _correct(self, source: str, track: int) -> dict[str, Any]:
        kind, name, whole = _said(flask.request.get_data())
        number, waiting = next(self._numbers), Future[int | str]()
        self._waiting[number] = waiting
        owner = self._link.owners.get(folded(name))
        self.questions.append(
            TrackQuestion(
                number=number, source=source, track=track, kind=kind, name=name, whole=whole, owner=owner
            )
        )
        try:
            step = waiting.result(_ANSWER_WITHIN_S)
        except TimeoutError:
            self._waiting.pop(number, None)
            flask.abort(503, "The classifier does not answer, so nothing was changed. Try again.")
        if isinstance(step, str):
            flask.abort(
                409 if step else 404, step or "There is no such track, or it left the screen too long ago."
            )
        self._save()
        logged = self._link.step_of(step)
        found = next(
            (self._shown(d) for d in self._link.decisions if d.step in (step, logged)), {"id": str(step)}
        )
        return found | {"saved": logged is not None}

    def _undo(self, step: int) -> dict[str, Any]:
        if not self._link.undo(step):
            flask.abort(404, "There is no such decision. It may have been undone already.")
        self._save()
        return {"id": str(step), "undone": True}

    def _save(self) -> None:
        """It is on air already. If the gallery is locked or full, the regular saving tries again."""

        def save() -> None:
            with suppress(OnscreenError):
                self._link.save_decisions()

        thread = threading.Thread(target=save, name="saving", daemon=True)
        thread.start()
        thread.join(_SAVED_WITHIN_S)

    def _shown(self, decision: OnAirDecision) -> dict[str, Any]:
        """An `id` is text, since JavaScript would round it."""
        rulings = self._link.rulings
        return {
            "id": str(decision.step),
            "wall_s": decision.step / 1e9,
            "source": decision.source or None,
            "track": decision.track,
            "person": rulings.heir(decision.person),
            "kind": decision.kind,
            "name": rulings.ledger.since(decision.name, decision.step) or None,
        }


def _said(body: bytes) -> tuple[OnAirKind, str, bool]:
    with suppress(ValueError, RecursionError):
        said = msgspec.json.decode(body, type=dict[str, str | bool | None])
        match said.pop("all", False), *said.items():
            case bool(whole), ("name", None | ""):
                return "stranger", "", whole
            case bool(whole), ("name", str(name)):
                return "name", tidy_name(name), whole
            case bool(whole), ("not", str(name)):
                return "refuse", tidy_name(name), whole
    raise InputError("the correction", 'send the JSON {"name": "…"}, {"not": "…"} or {"name": null}')
