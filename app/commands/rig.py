"""Simulate the head-pose rig, or record and replay a run of it.

Example:
  onscreen rig simulate --device liberty
"""

import argparse

from ...drivers.polhemus.devices import BAUD_RATES, DEVICES
from ..options import add_action, not_negative, positive, whole
from ..rig import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    about = "run a simulated tracker and its camera, until Ctrl-C"
    simulate = add_action(actions, "simulate", about, "--device liberty --points points.csv")
    add = simulate.add_argument
    add("--points", metavar="FILE", help="write marks for `calibrate`, to save clicking")
    add("--device", choices=list(DEVICES), default="fastrak", help="default: fastrak")
    add("--baud", type=int, choices=BAUD_RATES, default=115200, metavar="RATE", help="default: 115200")
    add("--sensors", type=whole(1), default=1, metavar="N", help="the first is on the head; default: 1")
    add("--person", type=whole(1), default=1, metavar="N", help="which rendered head; default: 1")
    add("--act", choices=["sweep", "wander", "wand", "still"], default="sweep", help="default: sweep")
    add("--fps", type=positive, default=25.0, help="the camera's; default: 25")
    add = simulate.add_argument_group("faults").add_argument
    add("--delay-ms", type=not_negative, default=80.0, metavar="MS", help="the camera's; default: 80")
    add("--noise", type=not_negative, default=1.0, metavar="TIMES", help="1 is 0.1 mm and 0.03 degrees")
    add("--lose-bytes", type=not_negative, default=0.0, metavar="CHANCE", help="for each byte, from 0 to 1")
    add("--flag-samples", type=not_negative, default=0.0, metavar="CHANCE", help="of a wrong, flagged record")
    add("--unplug-every", type=positive, metavar="SECONDS", help="for two seconds each time")

    about = "save samples and frames, and measure the camera's delay"
    record = add_action(actions, "record", about, "take.run --sensor /dev/ttyUSB0 --camera 0 --seconds 20")
    record.add_argument("record", metavar="FILE", help="a new file")
    record.add_argument("--seconds", type=positive, help="default: until Ctrl-C")
    options.add_rig(record, required=True)

    replay = add_action(actions, "replay", "print the sensor's pose at each frame of a run", "take.run")
    replay.add_argument("file", metavar="FILE")


def run(args: argparse.Namespace) -> None:
    from ..rig import actions

    getattr(actions, args.action)(args)
