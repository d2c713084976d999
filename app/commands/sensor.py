"""Print a Polhemus tracker's samples as JSON lines.

Example:
  onscreen sensor /dev/ttyUSB0 --count 10
"""

import argparse

from ..options import whole
from ..rig import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sensor", metavar="PORT", help="a serial port, a recorded run, or a log of raw bytes")
    parser.add_argument("--count", type=whole(1), metavar="N", help="default: until Ctrl-C")
    parser.add_argument("--publish", metavar="ENDPOINT", help="also publish them as `sensor` events")
    parser.add_argument("--keys", metavar="DIR", help="needed to publish beyond this machine")
    options.add_tracker(parser)
    log = parser.add_argument_group("a log of raw bytes")
    log.add_argument("--items", default="2,4,1", metavar="LIST", help="its output list; default: 2,4,1")
    log.add_argument("--binary", action="store_true", help="it is binary, not ASCII")
    log.add_argument("--inches", action="store_true", help="it is in inches, not cm")


def run(args: argparse.Namespace) -> None:
    from ..rig.sensor import show_samples

    show_samples(args)
