"""Calibrate a camera against the tracker, from a table of points or by marking the sensor live.

Examples:
  onscreen calibrate points.csv --size 640x480
  onscreen calibrate --sensor /dev/ttyUSB0 --camera 0 --out camera.json
"""

import argparse
import re
from pathlib import Path

from ...protocol.errors import InputError
from ..options import positive
from ..rig import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("points", type=Path, nargs="?", metavar="POINTS.csv", help="columns x,y,z (cm), u,v and maybe view")
    add("--size", type=_size, metavar="WxH", help="of the pictures in which the points were marked")
    add("--aspect", type=positive, help="a pixel's height over its width; default: fitted, or 1 for a plane")
    add("--out", type=Path, metavar="FILE", help="save the JSON, with a plot of the errors beside it")
    add("--plot", type=Path, metavar="FILE.svg", help="where to save the plot")
    add("--web", default="0", metavar="PORT", help="of the page for marking; default: any free one")
    options.add_rig(parser, required=False)


def run(args: argparse.Namespace) -> None:
    if bool(args.points) == bool(args.sensor):
        raise InputError("calibrate", "give either POINTS.csv and --size, or --sensor and --camera")
    if args.points and not args.size:
        raise InputError(args.points, "needs the size of its pictures, as in --size 640x480")
    from ...actors.engines.threads import one_thread
    from ...protocol.whole_file import check_creatable
    from ...store.calibrations import check_calibration_path
    from ...viewsphere.rig.calibration import CannotCalibrate, calibrate_views
    from ..rig.calibration_report import read_points, report

    if args.out:
        check_calibration_path(args.out)
    if args.sensor:
        from ..rig.calibration_page import calibrate_live

        for path in filter(None, (args.out, args.plot)):  # Before the operator has marked anything.
            check_creatable(path)
        calibrate_live(args)
        return
    try:
        with one_thread():  # On such small matrices, more threads only spin.
            fit = calibrate_views(read_points(args.points, args.size), args.size, args.aspect)
    except CannotCalibrate as reason:
        raise InputError(args.points, str(reason)) from reason
    report(fit, args)


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9]\d{0,4})[xX×]([1-9]\d{0,4})", text)):
        raise argparse.ArgumentTypeError("must be like 640x480")
    return int(found[1]), int(found[2])
