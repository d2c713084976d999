"""The actions of `onscreen rig`."""

import logging
import os
import threading
from argparse import Namespace
from pathlib import Path

import msgspec
import numpy as np

from ...actors.engines.threads import one_thread
from ...protocol.errors import InputError, OnscreenError
from ...protocol.rig import RigFrame, RigSetup, RigStatus, SensorSetup
from .options import rig_setup
from .reporting import log_status, print_json

log = logging.getLogger(__name__)


def simulate(args: Namespace) -> None:
    if os.name != "posix":
        raise OnscreenError("the simulated rig needs pseudo-terminals, which this system lacks")
    from ...drivers.polhemus.devices import DEVICES
    from ...drivers.simulated_rig.rig import simulated_rig
    from ...drivers.simulated_rig.terminal import Faults
    from ...drivers.simulated_rig.world import World

    if args.sensors > (most := DEVICES[args.device].stations):
        raise InputError("--sensors", f"this tracker has {most} stations")
    noise = {"noise_cm": args.noise * World.noise_cm, "noise_deg": args.noise * World.noise_deg}
    world = World(args.person, args.act, fps=args.fps, delay_s=args.delay_ms / 1000, **noise)
    faults = Faults(args.lose_bytes, args.flag_samples, args.unplug_every)
    if args.points:
        wand, random = World(act="wand"), np.random.default_rng(0)
        rows = [
            [*wand.sample(time_s).position_cm, *wand.sensor_px(time_s) + random.normal(0, 0.3, 2)]
            for time_s in 1 + 2.2 * np.arange(27)
        ]
        np.savetxt(args.points, rows, "%.3f", ",", header="x,y,z,u,v", comments="")
    with (
        one_thread(),
        simulated_rig(world, args.device, baud=args.baud, sensors=args.sensors, faults=faults) as rig,
    ):
        print_json(sensor=rig.port, camera=rig.camera.url)
        both = f"--sensor {rig.port} --camera {rig.camera.url}"
        log.info("Try these; Ctrl-C ends the rig.\n  onscreen sensor %s --count 5", rig.port)
        log.info("  onscreen calibrate %s/wand --out camera.json", both)
        log.info("  onscreen acquire lab.db --subject Ines %s --calibration camera.json", both)
        try:
            threading.Event().wait()
        except KeyboardInterrupt:
            return


def record(args: Namespace) -> None:
    _print_frames(rig_setup(args), args.seconds)


def replay(args: Namespace) -> None:
    _print_frames(RigSetup(sensor=SensorSetup(port=str(Path(args.file))), paced=args.paced), None)


def _print_frames(setup: RigSetup, seconds: float | None) -> None:
    from ...actors.rig_wiring import open_rig

    first_s = delay_s = None
    with open_rig(setup) as rig:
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
