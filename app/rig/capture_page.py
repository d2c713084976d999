"""Captures one subject's view sphere, with a page for the operator and the subject."""

import logging
from argparse import Namespace

import flask
import msgspec

from ...actors.rig_wiring import Rig, open_rig
from ...protocol.records.spheres import CELLS, TILTS_DEG, YAWS_DEG
from ...protocol.rig import CaptureSetup, CaptureState, Facing, Order, RigStatus, Saved
from ...store.calibrations import load_calibration
from ...store.spheres import SphereDatabase
from ..spheres.people import find_detector
from ..terminal import counted
from ..web import Broadcast, LatestPicture, RunState, create_app, serve
from .calibration_page import NO_PICTURES, asked
from .options import rig_setup
from .output import log_status, print_json

log = logging.getLogger(__name__)


class CapturePage:
    def __init__(self, rig: Rig, setup: CaptureSetup) -> None:
        self._rig, self._news = rig, Broadcast()
        self._live, self._facing = LatestPicture(), LatestPicture(most_width_px=4096, quality=95)
        self.app = app = create_app()
        self.run = RunState.of(app)
        facts = {
            "subject": setup.subject,
            "size": setup.calibration.size,
            "yaws": YAWS_DEG,
            "tilts": TILTS_DEG,
        }
        app.get("/", endpoint="page")(lambda: flask.render_template("acquire.html", **facts))
        app.get("/picture", endpoint="picture")(self._live.stream)
        app.get("/facing", endpoint="facing")(self._facing.snapshot)
        app.get("/events", endpoint="events")(self._news.stream)
        app.post("/order")(self._order)

    def show(self, news: CaptureState | Facing | RigStatus) -> None:
        if isinstance(news, RigStatus):
            self._news.send(news.part, news)
            return
        if isinstance(news, CaptureState):
            self.run.alive(NO_PICTURES)
        name, screen = ("facing", self._facing) if isinstance(news, Facing) else ("state", self._live)
        if news.picture is not None:
            screen.show(news.picture)
        self._news.send(name, msgspec.structs.replace(news, picture=None))

    def _order(self) -> dict:
        if not self._rig.order(asked(Order)):
            flask.abort(503, "The capture has ended.")
        return {}


def acquire(args: Namespace) -> int:
    """1 if the sphere or the sequence is left unfinished."""
    calibration = load_calibration(args.calibration)
    setup = msgspec.structs.replace(rig_setup(args, calibration), paced=args.stay)
    SphereDatabase.check_name(args.subject)
    with SphereDatabase(args.database, create=True) as database:
        args.subject = database.spelt(args.subject)
        filled, earlier = len(database.qualities(args.subject)), database.sequences(args.subject)
    if filled == len(CELLS) and not (args.sequence or args.stay):
        log.info("This subject's sphere is full already. Add --stay to better it, or --sequence FRAMES.")
        return 0
    if filled:
        log.info("Resuming: %d of %d cells are filled.", filled, len(CELLS))
    capture = CaptureSetup(
        database=str(args.database.absolute()),
        subject=args.subject,
        calibration=calibration,
        detector_path=find_detector(args.models).detector_path,
        sequence_frames=args.sequence or 0,
        stay=args.stay,
    )
    with open_rig(setup, capture, args.engine) as rig:
        page = CapturePage(rig, capture)
        with serve(page.app, args.web, private=True) as site:
            try:
                _follow(rig, page, site.url)
            except KeyboardInterrupt:
                page.run.finish(f"Stopped, {_saved(capture)}.")
                raise
            page.run.finish(f"Finished, {_saved(capture)}.")
    return _report(capture, earlier)


def _saved(capture: CaptureSetup) -> str:
    with SphereDatabase(capture.database) as database:
        return f"{len(database.qualities(capture.subject))} of {len(CELLS)} saved"


def _follow(rig: Rig, page: CapturePage, url: str) -> None:
    said: set[str | None] = {None}
    for news in rig:
        if isinstance(news, Saved):
            print_json(**msgspec.structs.asdict(news))
        elif news is not None:
            page.show(news)
        if isinstance(news, RigStatus):
            log_status(news)
        elif isinstance(news, CaptureState):
            for line in (f"Watch and correct at {url}", _stage(news), news.problem):
                if line not in said:
                    said.add(line)
                    log.info("%s", line)


def _stage(state: CaptureState) -> str:
    if state.pose_deg is None:
        return state.advice
    if state.sequence_frames is not None:
        return "Recording a sequence: move your head freely"
    return f"Filling the sphere: {len(state.filled) * 10 // len(CELLS) * 10}%"


def _report(capture: CaptureSetup, earlier_sequences: list[int]) -> int:
    with SphereDatabase(capture.database) as database:
        filled = len(database.qualities(capture.subject))
        new = set(database.sequences(capture.subject)) - set(earlier_sequences)
        frames = sum(1 for sequence in new for _ in database.frames(sequence))
    advice = "" if filled == len(CELLS) else " Run the same command again to fill the rest."
    log.info("%d of %d cells are filled.%s", filled, len(CELLS), advice)
    short = frames < capture.sequence_frames
    if frames or short:
        wanted = f", of the {capture.sequence_frames:,} asked for" if short else ""
        log.info("Recorded %s of free movement%s.", counted(frames, "frame"), wanted)
    return int(filled < len(CELLS) or short)
