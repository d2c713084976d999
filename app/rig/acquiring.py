"""Captures one subject's view sphere, with a page for the operator and the subject."""

import logging
from argparse import Namespace

import flask
import msgspec

from ...actors.rig_wiring import Rig, open_rig
from ...protocol.messages import Settings
from ...protocol.rig import CaptureSetup, CaptureState, Facing, Order, RigStatus, Saved
from ...protocol.views import CELLS, TILTS_DEG, YAWS_DEG
from ...store.calibrations import load_calibration
from ...store.spheres import SphereDatabase
from ..spheres.learning import find_detector
from ..web import Broadcast, LatestPicture, create_app, serve
from .marking import asked
from .options import rig_setup
from .reporting import log_status, print_json

log = logging.getLogger(__name__)


class CapturePage:
    def __init__(self, rig: Rig, setup: CaptureSetup) -> None:
        self._rig, self._news = rig, Broadcast()
        self._live, self._facing = LatestPicture(), LatestPicture(most_width_px=4096, quality=95)
        self.app = app = create_app()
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
        name, screen = ("facing", self._facing) if isinstance(news, Facing) else ("state", self._live)
        if news.picture is not None:
            screen.show(news.picture)
        self._news.send(name, msgspec.structs.replace(news, picture=None))

    def _order(self) -> dict:
        if not self._rig.order(asked(Order)):
            flask.abort(503, "The recorder is not listening.")
        return {}


def acquire(args: Namespace) -> int:
    calibration = load_calibration(args.calibration)
    SphereDatabase.check_name(args.subject)
    with SphereDatabase(args.database, create=True) as database:
        if filled := len(database.qualities(args.subject)):
            log.info("Resuming: %d of %d cells are filled.", filled, len(CELLS))
    models = find_detector(args.models)
    capture = CaptureSetup(
        database=str(args.database.absolute()),
        subject=args.subject,
        calibration=calibration,
        models=Settings(detector_path=models.detector_path, embedder_path=None),
        sequence_frames=args.sequence or 0,
        stay=args.stay,
    )
    setup = msgspec.structs.replace(rig_setup(args, calibration), paced=args.stay)
    with open_rig(setup, capture, args.engine) as rig:
        page = CapturePage(rig, capture)
        with serve(page.app, args.web, private=True) as site:
            _follow(rig, page, site.url)
    with SphereDatabase(args.database) as database:
        filled = len(database.qualities(args.subject))
    advice = "" if filled == len(CELLS) else " Run the same command again to fill the rest."
    log.info("%d of %d cells are filled.%s", filled, len(CELLS), advice)
    return int(filled < len(CELLS))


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
            stage = (
                news.advice
                if news.pose_deg is None
                else f"Filling the sphere: {len(news.filled) * 10 // len(CELLS) * 10}%"
            )
            for line in (f"Watch and correct at {url}", stage, news.problem):
                if line not in said:
                    said.add(line)
                    log.info("%s", line)
