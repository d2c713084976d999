"""The actions of `onscreen rig`."""

import logging
import os
import shlex
import threading
from argparse import Namespace
from contextlib import suppress

import msgspec
import numpy as np

from ...actors.engines.threads import one_thread
from ...protocol.errors import InputError, OnscreenError
from ...protocol.rig import RigFrame, RigSetup, RigStatus, SensorSetup
from .options import rig_setup
from .output import log_status, print_json

log = logging.getLogger(__name__)


def simulate(args: Namespace) -> None:
    if os.name != "posix":
        raise OnscreenError("the simulated rig needs pseudo-terminals, which this system lacks")
    from ...drivers.polhemus.devices import DEVICES
    from ...drivers.simulated_rig.rig import simulated_rig
    from ...drivers.simulated_rig.terminal import Faults
    from ...drivers.simulated_rig.world import World, wand_marks

    if args.sensors > (most := DEVICES[args.device].stations):
        raise InputError("--sensors", f"this tracker has {most} stations")
    noise = {"noise_cm": args.noise * World.noise_cm, "noise_deg": args.noise * World.noise_deg}
    world = World(args.person, args.act, fps=args.fps, delay_s=args.delay_ms / 1000, **noise)
    faults = Faults(args.lose_bytes, args.flag_samples, args.unplug_every)
    if args.points:
        np.savetxt(args.points, wand_marks(), "%.3f", ",", header="x,y,z,u,v", comments="")
    with (
        one_thread(),
        simulated_rig(world, args.device, baud=args.baud, sensors=args.sensors, faults=faults) as rig,
    ):
        print_json(sensor=rig.port, camera=rig.camera.url)
        _suggest(rig.port, rig.camera.url, args.points)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


def _suggest(port: str, camera: str, points: str | None) -> None:
    both = f"--sensor {port} --camera {camera}"
    marks = f"{shlex.quote(points)} --size 640x480" if points else f"{both}/wand"
    log.info("Try these in another terminal. Ctrl-C ends the rig.")
    for command in (
        f"sensor {port} --count 5",
        f"calibrate {marks} --out camera.json",
        f"acquire lab.db --subject Ines {both} --calibration camera.json",
        "sphere show lab.db",
        f"track {both}/wander --calibration camera.json --people lab.db --seconds 30",
    ):
        log.info("  onscreen %s", command)


def record(args: Namespace) -> None:
    _print_frames(rig_setup(args), args.seconds)


def replay(args: Namespace) -> None:
    _print_frames(RigSetup(sensor=SensorSetup(port=args.file), paced=False), None)


def _print_frames(setup: RigSetup, seconds: float | None) -> None:
    from ...actors.rig_wiring import open_rig

    first_s = delay_s = None
    with open_rig(setup) as rig, suppress(KeyboardInterrupt):  # Ctrl-C is the usual way to stop.
        for message in rig:
            if isinstance(message, RigStatus):
                log_status(message)
            elif isinstance(message, RigFrame):
                first_s, delay_s = first_s or message.arrived_s, message.delay_s
                print_json(time_s=message.time_s, delay_s=delay_s, sensor=msgspec.to_builtins(message.sensor))
                if seconds and message.arrived_s - first_s >= seconds:
                    break
    if delay_s is None:
        log.warning("The camera's delay is unknown: move the sensor to and fro in view for a few seconds.")
    else:
        log.info("The camera is %.0f ms behind the sensor.", 1000 * delay_s)
