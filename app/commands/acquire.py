"""Capture a subject's view sphere with the head-pose rig. Prints a JSON line for each view saved.

Example:
  onscreen acquire lab.db --subject Ines --sensor /dev/ttyUSB0 --camera 0 --calibration camera.json
"""

import argparse
from pathlib import Path

from .. import options
from ..options import whole
from ..rig.options import add_rig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("database", type=Path, metavar="DB", help="made if need be; a known subject is resumed")
    add("--subject", required=True, metavar="NAME", help="who wears the sensor")
    add("--calibration", type=Path, required=True, metavar="FILE", help="from `onscreen calibrate`")
    add("--sequence", type=whole(1), metavar="FRAMES", help="when the sphere is full, record free movement")
    add("--stay", action="store_true", help="keep the page open when the sphere is full")
    add("--record", metavar="FILE", help="also record the run, to replay with `--sensor FILE`")
    add("--web", default="0", metavar="PORT", help="of the page; default: any free one")
    add_rig(parser, required=True)
    options.add_options(parser, "models", "engine", of=options.LiveOptions)


def run(args: argparse.Namespace) -> int:
    from ..rig.capture_page import acquire

    return acquire(args)
