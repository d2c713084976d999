"""Simulate the head-pose rig, or record and replay a run of it.

Example:
  onscreen rig simulate --device liberty
"""

import argparse

from ...drivers.polhemus.devices import BAUD_RATES, DEVICES
from ..rig import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("simulate", help="a tracker on a pseudo-terminal, and its camera").add_argument
    add("--device", choices=list(DEVICES), default="fastrak")
    add("--baud", type=int, choices=BAUD_RATES, default=115200, metavar="RATE")
    add("--sensors", type=options.count, default=1, metavar="N", help="the first is on the head")
    add("--person", type=options.count, default=1, metavar="N", help="which rendered head")
    add("--act", choices=["sweep", "wander", "wand", "still"], default="sweep", help="what the subject does")
    add("--fps", type=options.positive, default=25.0)
    add("--delay-ms", type=_amount, default=80.0, metavar="MS", help="the camera's; default: 80")
    add("--noise", type=_amount, default=1.0, metavar="TIMES", help="1 is 0.1 mm and 0.03 degrees")
    add("--lose-bytes", type=_amount, default=0.0, metavar="CHANCE", help="for each byte")
    add("--flag-samples", type=_amount, default=0.0, metavar="CHANCE", help="of a wrong, flagged record")
    add("--unplug-every", type=options.positive, metavar="SECONDS", help="for two seconds each time")
    add("--points", metavar="FILE", help="write points for `calibrate`, as an operator might mark them")

    record = actions.add_parser("record", help="save samples and frames, and measure the camera's delay")
    record.add_argument("record", metavar="FILE")
    record.add_argument("--seconds", type=options.positive, help="default: until Ctrl-C")
    options.add_rig(record, required=True)

    replay = actions.add_parser("replay", help="print each frame's pose from a recorded run")
    replay.add_argument("file", metavar="FILE")
    replay.add_argument("--paced", action="store_true", help="at the pace of the recording")


def run(args: argparse.Namespace) -> None:
    from ..rig import running

    getattr(running, args.action)(args)


def _amount(text: str) -> float:
    return 0.0 if float(text) == 0 else options.positive(text)
