"""The options that choose and set up a tracker."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ...drivers.polhemus.devices import BAUD_RATES, DEVICES, HEMISPHERES
from ...protocol.errors import InputError
from ..options import whole

if TYPE_CHECKING:
    from ...protocol.rig import Calibration, RigSetup, SensorSetup


def add_tracker(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the tracker")
    group.add_argument("--device", choices=list(DEVICES), help="default: ask the tracker")
    group.add_argument("--station", type=whole(1), metavar="N", help="the socket of the sensor to use")
    group.add_argument("--baud", type=int, choices=BAUD_RATES, metavar="RATE", help="default: try each")
    group.add_argument(
        "--hemisphere",
        choices=list(HEMISPHERES),
        help="the side of the transmitter that the sensor is on; default: as calibrated, or front",
    )
    group.add_argument("--follow-hemisphere", action="store_true", help="let the sensor leave that side")
    group.add_argument("--ascii", action="store_true", help="ask for text records, which are slower")


def add_rig(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--sensor", required=required, metavar="PORT", help="a serial port, or a recorded run"
    )
    parser.add_argument("--camera", metavar="C", help="an index, a device or a URL; none for a recorded run")
    add_tracker(parser)


def sensor_setup(args: argparse.Namespace, hemisphere: str | None = None) -> "SensorSetup":
    from ...protocol.rig import SensorSetup

    return SensorSetup(
        port=args.sensor,
        device=args.device,
        baud=args.baud,
        station=args.station,
        hemisphere=args.hemisphere or (hemisphere if hemisphere in HEMISPHERES else None) or "front",
        follow_hemisphere=args.follow_hemisphere,
        binary=not args.ascii,
    )


def rig_setup(args: argparse.Namespace, calibration: "Calibration | None" = None) -> "RigSetup":
    from ...protocol.rig import RigSetup

    recorded = Path(args.sensor).is_file()
    if args.camera is None and not recorded:
        raise InputError(args.sensor, "is not a recorded run: a live tracker needs --camera too")
    if args.camera is not None and recorded:
        raise InputError(args.sensor, "is a file and not a serial port: a recorded run takes no camera")
    return RigSetup(
        sensor=sensor_setup(args, calibration.hemisphere if calibration else None),
        camera=args.camera,
        record=getattr(args, "record", None),
        delay_s=calibration.delay_s if calibration else None,
    )
