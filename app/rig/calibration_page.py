"""Live calibration: the operator marks the sensor in the camera's pictures, on a web page."""

import logging
import math
import threading
from argparse import Namespace
from collections import deque
from dataclasses import replace
from typing import Any

import cv2
import flask
import msgspec
import numpy as np

from ...actors.rig_wiring import open_rig
from ...protocol.errors import InputError, OnscreenError
from ...protocol.rig import Pixel, RigFrame, RigStatus, Vector
from ...viewsphere.rig.calibration import LEAST_POINTS, CannotCalibrate, Fit, calibrate
from ..web import RunState, create_app, serve
from .calibration_report import report, summary, weakness
from .options import rig_setup
from .output import log_status
from .plots import calibration_plot

log = logging.getLogger(__name__)

_STILL_S, _MOST_UNREST_DEG = 0.3, 1.0
_SHOWN_FRAMES, _FROZEN_S = 200, 2.0
NO_PICTURES = "No pictures are coming from the rig. Check the camera."


class _Click(msgspec.Struct):
    frame: int
    pixel: Pixel


def asked(kind: type) -> Any:
    """The request's JSON."""
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except msgspec.MsgspecError as error:
        raise InputError("the request", str(error)) from error


class MarkingPage:
    """The page fetches frames by number, so a click belongs to exactly the picture that was on screen."""

    def __init__(self, aspect: float | None) -> None:
        self.fit: Fit | None = None
        self.frame: RigFrame | None = None
        self.saved = threading.Event()
        self._aspect = aspect
        self._lock = threading.Lock()
        self._shown: deque[tuple[int, Vector | None]] = deque(maxlen=_SHOWN_FRAMES)
        self._clicks: list[tuple[Vector, Pixel]] = []
        self._marks: list[tuple[Vector, Pixel]] = []  # The last click at each place.
        self._verdict = ""
        self._refit()
        self.app = app = create_app()
        self.run = RunState.of(app)
        app.get("/", endpoint="page")(lambda: flask.render_template("calibrate.html"))
        app.get("/frame")(self._send_frame)
        app.get("/marks")(self._state)
        app.get("/plot")(self._plot)
        app.post("/mark")(self._mark)
        app.post("/undo")(self._undo)
        app.post("/save")(self._save)

    def show(self, frame: RigFrame) -> None:
        self.frame = frame
        self.run.alive(NO_PICTURES, _FROZEN_S)

    def _send_frame(self) -> flask.Response:
        if (frame := self.frame) is None or self.run.now()[0] != "going":
            return flask.Response(status=204)
        sensor, fit = frame.sensor, self.fit
        still = sensor and sensor.still_s >= _STILL_S and sensor.unrest_deg <= _MOST_UNREST_DEG
        with self._lock:
            number = self._shown[-1][0] + 1 if self._shown else 0
            self._shown.append((number, sensor.position_cm if sensor and still else None))
        about = {"frame": number, "sensor": "still" if still else "moving" if sensor else "no pose"}
        about |= {"time_s": frame.time_s, "delay_s": frame.delay_s}
        if sensor and fit:
            seen = fit.calibration.placement.apply(np.array(sensor.position_cm))
            about["expected"] = fit.calibration.project(seen).tolist()
        jpeg = cv2.imencode(".jpg", frame.picture)[1].tobytes()
        return flask.Response(
            jpeg, mimetype="image/jpeg", headers={"About": msgspec.json.encode(about).decode()}
        )

    def _state(self) -> dict[str, Any]:
        kept = self.fit.kept.tolist() if self.fit else [True] * len(self._marks)
        marks = [[*pixel, good] for (_, pixel), good in zip(self._marks, kept, strict=False)]
        warning = weakness(self.fit) if self.fit else ""
        return {"marks": marks, "verdict": self._verdict, "warning": warning, "ready": self.fit is not None}

    def _plot(self) -> flask.Response:
        if (fit := self.fit) is None:
            return flask.Response(status=204)
        return flask.Response(calibration_plot(fit, summary(fit)), mimetype="image/svg+xml")

    def _mark(self) -> dict[str, Any]:
        click = asked(_Click)
        if self.run.now()[0] != "going":
            flask.abort(409, "That picture is not the present, so the click was not taken.")
        with self._lock:
            if (position := dict(self._shown).get(click.frame)) is None:
                flask.abort(409, "The sensor was not at rest in that picture. Hold it still, then click.")
            self._clicks.append((position, click.pixel))
            self._refit()
            return self._state()

    def _undo(self) -> dict[str, Any]:
        with self._lock:
            del self._clicks[-1:]
            self._refit()
            return self._state()

    def _save(self) -> dict[str, Any]:
        if self.fit is None:
            flask.abort(409, self._verdict)
        self.saved.set()
        return self._state()

    def _refit(self) -> None:
        marks = []
        for click in self._clicks:  # Marking a place again corrects it.
            marks = [*(mark for mark in marks if math.dist(mark[0], click[0]) > 1), click]
        self._marks = marks
        if len(self._marks) < LEAST_POINTS or self.frame is None:
            self.fit = None
            self._verdict = f"{len(self._marks)} marked. {LEAST_POINTS} are needed; 20 are better."
            return
        points, pixels = (np.array(column) for column in zip(*self._marks, strict=True))
        height, width = self.frame.picture.shape[:2]
        try:
            self.fit = calibrate(points, pixels, (width, height), self._aspect)
            self._verdict = summary(self.fit)
        except CannotCalibrate as reason:
            self.fit, self._verdict = None, f"{len(self._marks)} marked, but {reason}."


def calibrate_live(args: Namespace) -> None:
    page, setup = MarkingPage(args.aspect), rig_setup(args)
    with open_rig(setup) as rig, serve(page.app, args.web, private=True) as site:
        for message in rig:
            if isinstance(message, RigFrame):
                if page.frame is None:
                    log.info("Mark the sensor at %s", site.url)
                page.show(message)
            elif isinstance(message, RigStatus):
                log_status(message)
            if page.saved.is_set():
                break
        if (fit := page.fit) is None or page.frame is None:
            raise OnscreenError("the pictures ended before the camera was calibrated")
        known = {"delay_s": page.frame.delay_s, "hemisphere": setup.sensor.hemisphere}
        report(replace(fit, calibration=msgspec.structs.replace(fit.calibration, **known)), args)
        where = f"saved as {args.out.absolute()}" if args.out else "printed in the terminal"
        page.run.finish(f"Finished. The calibration is {where}.")
