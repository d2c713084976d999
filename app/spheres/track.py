"""Wires a source to the head tracker, and the tracker to its outputs."""

import logging
import math
from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...actors.rig_wiring import HostedTracker, open_tracker
from ...drivers.camera import Camera
from ...drivers.streams.items import Notice
from ...drivers.streams.sources import Source, parse_source
from ...protocol.errors import InputError
from ...protocol.events import Pose, Sensor
from ...protocol.rig import SeenHead, TrackerFrame, TrackerSetup
from ...store.archive import gallery_of, is_archive
from ...store.calibrations import load_calibration
from ...store.gallery import GalleryFile
from ...store.rig_runs import is_run
from ...store.spheres import SphereDatabase
from ...viewsphere.methods import shipped_model
from ...vision.models.finding import find_models
from ..rig.options import rig_setup
from ..terminal import counted
from .enrolment import Enrolment
from .people import find_detector, open_model
from .track_outputs import Arrived, Feed, Outputs

if TYPE_CHECKING:
    from .against_sensor import Comparison

log = logging.getLogger(__name__)

_CLEARLY_NEARER = 1.4


def track(args: Namespace) -> None:
    with ExitStack() as stack:
        source, shown, feed, comparison = _open_source(args)
        if args.enrol is not None:
            args.enrol = _enrolled_name(args)
        setup = _tracker_setup(args, source)
        outputs = Outputs(args, source, shown, stack)
        tracker = stack.enter_context(open_tracker(setup, args.engine))
        enrolment = None
        if args.enrol is not None:
            enrolment = Enrolment(stack.enter_context(SphereDatabase(args.people, create=True)), args.enrol)
        outputs.know(tracker.people)
        try:
            with closing(feed), suppress(KeyboardInterrupt):  # Ctrl-C is the usual way to stop a camera.
                _follow(feed, tracker, outputs, enrolment, comparison, args.seconds or math.inf)
        finally:
            outputs.publish(tracker.finish())
            outputs.status(Notice("ended"))
        outputs.finish()
    shed = f", and passed over {outputs.shed:,} to keep up" if outputs.shed else ""
    log.info("Tracked %s%s.", counted(outputs.frames, "frame"), shed)
    for part in filter(None, (enrolment, comparison)):
        part.report()


def _follow(
    feed: Feed,
    tracker: HostedTracker,
    outputs: Outputs,
    enrolment: Enrolment | None,
    comparison: "Comparison | None",
    seconds: float,
) -> None:
    first_s = main_track = None
    for item in feed:
        if isinstance(item, Notice) and item.state != "ended":
            outputs.status(item)
        if isinstance(item, Sensor):
            outputs.publish([item])
        if not isinstance(item, Arrived):
            continue
        frame = item.frame
        first_s = frame.time_s if first_s is None else first_s
        if frame.time_s - first_s >= seconds:
            return
        tracked = tracker.track(frame)
        main = _main_pose(tracked.heads, main_track if tracker.is_open(main_track) else None)
        main_track = main.track if main else main_track
        outputs.frame(item, tracked, main)
        if enrolment:
            enrolment.take(frame.picture, tracked.heads)
        if comparison:
            comparison.take(main, item.sensor, item.timed)
        if outputs.page:
            sensor_deg = comparison.so_far(frame.time_s, item.sensor) if comparison else None
            outputs.page.show(frame, tracked.heads, sensor_deg, list(enrolment.scores) if enrolment else [])


def _main_pose(heads: list[SeenHead], track: int | None) -> Pose | None:
    """The nearest head's. Another takes over from `track` only when it is clearly nearer."""
    if track is not None and all(seen.pose.track != track for seen in heads):
        return None
    poses = (seen.pose for seen in heads)
    return max(poses, key=lambda pose: pose.box[3] * _CLEARLY_NEARER ** (pose.track == track), default=None)


def _open_source(args: Namespace) -> tuple[str, str, Feed, "Comparison | None"]:
    """The source's name in events and for people, and its frames. Nothing is opened until they are read."""
    if args.source and args.camera:
        raise InputError("--camera", "is another way to give SOURCE: give one of them")
    args.camera = args.source or args.camera
    source = parse_source(args.camera) if args.camera else None
    if not args.sensor:
        if source is None:
            raise InputError("track", "give a SOURCE, such as 0 for the first camera")
        if source.kind == "file" and is_run(Path(source.location)):
            raise InputError(
                source.shown, "is a recorded run of the rig: give it as --sensor, with no SOURCE"
            )
        for option in ("calibration", "subject", "device", "station", "baud", "hemisphere", "ascii"):
            if getattr(args, option):
                raise InputError(f"--{option}", "goes with --sensor")
        return source.name, source.shown, _from_source(source, args.speed), None
    from .against_sensor import Comparison, from_rig

    calibration = load_calibration(args.calibration) if args.calibration else None
    setup = replace(rig_setup(args, calibration), paced=args.speed != math.inf)
    name, shown = (source.name, source.shown) if source else ("rig", args.sensor)
    return name, shown, from_rig(name, setup), Comparison(args, calibration)


def _from_source(source: Source, speed: float) -> Feed:
    """A live head's pose is of use only now, so a frame that has waited is passed over."""
    is_live = source.kind not in ("file", "pipe")
    with Camera(source, speed=1.0 if is_live else speed, newest_only=is_live) as camera:
        while not camera.ended:
            for item in camera.read(1.0):
                yield (
                    item
                    if isinstance(item, Notice)
                    else Arrived(TrackerFrame(**item._asdict()), camera.frames_shed)
                )


def _enrolled_name(args: Namespace) -> str:
    if not args.people:
        raise InputError("--enrol", "needs --people DB, the database to enrol into")
    SphereDatabase.check_name(args.enrol)
    if not args.people.exists():  # It is made only once the tracker has started.
        return " ".join(args.enrol.split())
    with SphereDatabase(args.people, create=True) as database:
        return database.spelt(args.enrol)


def _tracker_setup(args: Namespace, source: str) -> TrackerSetup:
    model = open_model(args.model) if args.model else None
    people, gallery = (args.people, args.gallery) if args.enrol is None else (None, None)
    if people:
        with SphereDatabase(people) as database:
            if not any(subject.views or subject.sequences for subject in database.subjects()):
                raise InputError(people, "holds nobody: enrol someone with --enrol NAME")
    if gallery:
        gallery = gallery_of(gallery) if is_archive(gallery) else gallery
        with GalleryFile(gallery) as opened:
            if not opened.names():
                raise InputError(gallery, "holds nobody with a name")
    models = (
        find_models(args.models, "yunet") if people or gallery or args.enrol else find_detector(args.models)
    )
    return TrackerSetup(
        source=source,
        detector_path=models.detector_path,
        embedder_path=models.embedder_path,
        identities=models.identities,
        locator_path=models.locator_path,
        model=None if model is shipped_model() else model,
        people=people and str(people),
        gallery=gallery and str(gallery),
        enrolling=args.enrol,
        kalman=not args.no_kalman,
        zero=args.zero,
    )
