"""Frames from the rig's driver actor, and the tracker's error against its sensor."""

import logging
from argparse import Namespace
from collections import deque
from pathlib import Path

import numpy as np

from ...actors.rig_wiring import open_rig
from ...drivers.streams.items import Notice
from ...protocol.errors import InputError, OnscreenError
from ...protocol.events import Pose, Sensor
from ...protocol.records import Array
from ...protocol.rig import (
    Calibration,
    HeadModel,
    RigFrame,
    RigSetup,
    RigStatus,
    Samples,
    SensorPose,
    TrackerFrame,
)
from ...protocol.whole_file import save_whole
from ...store.spheres import SphereDatabase
from ...viewsphere.sensor_check import FEWEST_FRAMES, PosePair, SensorCheck
from ..rig.plots import tracking_plot
from ..terminal import counted
from .track_outputs import Arrived, Feed

log = logging.getLogger(__name__)

_MOST_FRAMES = 100_000  # About an hour. A longer run reports on its end.
_REFIT_EVERY_S, _REFIT_FRAMES = 2.0, 1500


def from_rig(source: str, setup: RigSetup) -> Feed:
    """Its frames come to this process in any case, so its driver runs here too."""
    origin_s = None
    with open_rig(setup) as rig:
        for message in rig:
            if isinstance(message, RigFrame):
                # The delay's estimate moves a frame's own time a little, and arrivals only ever go forward.
                origin_s = message.arrived_s if origin_s is None else origin_s
                frame = TrackerFrame(
                    picture=message.picture, time_s=message.arrived_s - origin_s, wall_s=message.wall_s
                )
                yield Arrived(frame, sensor=message.sensor, timed=message.delay_s is not None)
            elif isinstance(message, Samples) and origin_s is not None:
                for sample in (sample for sample in message.samples if not sample.fault):
                    place = {"position_cm": sample.position_cm, "quaternion": sample.quaternion}
                    yield Sensor(
                        source=source, time_s=sample.time_s - origin_s, station=sample.station, **place
                    )
            elif isinstance(message, RigStatus):
                yield Notice("connected" if message.working else "reconnecting", message.detail)


class Comparison:
    def __init__(self, args: Namespace, calibration: Calibration | None) -> None:
        self._check = SensorCheck(calibration, _head_model(args))
        self._folder: Path = args.out
        self._sightings: deque[PosePair] = deque(maxlen=_MOST_FRAMES)
        self._fitted_s = 0.0
        self._frames = 0
        self._timed = False

    def take(self, pose: Pose | None, sensor: SensorPose | None, timed: bool) -> None:
        """`timed` says that the camera's delay is known. Frames from before that are then dropped."""
        if timed and not self._timed:
            self._sightings.clear()
            self._timed, self._frames = True, 0
        self._frames += sensor is not None
        if pose and sensor:
            x, y, width, height = pose.box
            middle = np.array([x + width / 2, y + height / 2])
            self._sightings.append(
                PosePair(pose.time_s, np.array([pose.yaw_deg, pose.tilt_deg]), middle, sensor)
            )

    def so_far(self, time_s: float, sensor: SensorPose | None) -> Array | None:
        """The sensor's yaw and tilt, for the page."""
        if time_s - self._fitted_s > _REFIT_EVERY_S:
            self._fitted_s = time_s
            self._check.fit(list(self._sightings)[-_REFIT_FRAMES:])
        return self._check.angles_deg([sensor])[0] if sensor and self._check.ready else None

    def report(self) -> None:
        sightings = list(self._sightings)
        if len(sightings) < FEWEST_FRAMES:
            raise OnscreenError("too few frames had both a head and a good sample to measure the error")
        self._check.fit(sightings)
        times_s, tracked = np.array([s.time_s for s in sightings]), np.array([s.pose_deg for s in sightings])
        measured = self._check.angles_deg([sighting.sensor for sighting in sightings])
        errors = np.abs(tracked - measured)
        summary = "Error against the sensor: yaw {:.2f}, tilt {:.2f} degrees".format(*errors.mean(axis=0))
        detail = "95% within {:.1f} and {:.1f}".format(*np.percentile(errors, 95, axis=0))
        detail += f"; {counted(len(sightings), 'frame')}, with the head found in "
        detail += f"{len(sightings) / min(self._frames, _MOST_FRAMES):.0%}."
        if self._check.fitted:
            detail += f" Fitted to this run: {self._check.fitted}."
        log.info("%s (%s)", summary, detail)
        if not self._timed:
            log.warning(
                "The camera's delay was never measured, so the error is overstated while the head moves."
            )
        rows = (
            ",".join(f"{value:z.3f}" for value in row)
            for row in np.column_stack([times_s, tracked, measured])
        )
        table = "\n".join(["time_s,yaw_deg,tilt_deg,sensor_yaw_deg,sensor_tilt_deg", *rows, ""])
        save_whole(self._folder / "track-errors.csv", table.encode())
        plot = tracking_plot(times_s, tracked, measured, summary, detail)
        save_whole(self._folder / "track-errors.svg", plot.encode())
        log.info("Plot: %s", self._folder / "track-errors.svg")


def _head_model(args: Namespace) -> HeadModel | None:
    if args.subject is None:
        return None
    if not (args.people and args.calibration):
        raise InputError("--subject", "needs --calibration, and --people DB with that subject in it")
    with SphereDatabase(args.people) as database:
        head = database.head_model(*database.chosen([args.subject]))
    if head is None:
        raise InputError(args.people, f"has no head model of {args.subject!r}: `acquire` makes one")
    return head
