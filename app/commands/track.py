"""Follow where heads point and whose they are, live. Prints CSV and publishes events.

Example:
  onscreen track 0 --web 8080
  onscreen track 0 --people people.db --enrol Ines --seconds 15
  onscreen track 0 --people people.db
  onscreen track 0 --gallery cast.db
"""

import argparse
import math
from pathlib import Path

from .. import options
from ..options import positive
from ..rig.options import add_rig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="SOURCE", help="a camera's index or device, a URL or a file"
    )
    parser.add_argument(
        "--model", type=Path, metavar="MODEL", help="from `sphere learn`; default: the shipped one"
    )
    parser.add_argument(
        "--people", type=Path, metavar="DB", help="a view-sphere database of people to recognise"
    )
    parser.add_argument(
        "--gallery", type=Path, metavar="FILE", help="recognise the people whom `name` and `live` know"
    )
    parser.add_argument("--enrol", metavar="NAME", help="add the nearest head to --people as it turns")
    parser.add_argument("--zero", action="store_true", help="take each head's first pose as its zero")
    parser.add_argument("--no-kalman", action="store_true", help="no prediction or filtering of the pose")
    parser.add_argument("--seconds", type=positive, metavar="S", help="stop after this long")
    parser.add_argument(
        "--speed",
        type=_speed,
        default=1.0,
        metavar="X",
        help="play a file X times as fast; inf is flat out",
    )
    options.add_options(parser, "models", "engine", of=options.LiveOptions)

    outputs = parser.add_argument_group("outputs")
    options.add_options(outputs, "publish", "keys", of=options.LiveOptions)
    outputs.add_argument(
        "--web", metavar="PORT", help="serve a page with the pin diagram and identity traces"
    )
    outputs.add_argument(
        "--opentrack",
        nargs="?",
        const="4242",
        metavar="[HOST:]PORT",
        help="send UDP; default: 127.0.0.1:4242",
    )

    add_rig(parser, required=False)
    parser.add_argument("--calibration", type=Path, metavar="FILE", help="with --sensor; fitted if not given")
    parser.add_argument(
        "--subject", metavar="NAME", help="with --sensor: whose head model in --people to use"
    )
    options.add_options(parser, "out")


def run(args: argparse.Namespace) -> None:
    from ...actors.engines.threads import one_thread

    with one_thread():
        from ..spheres.track import track

        track(args)


def _speed(text: str) -> float:
    return math.inf if text == "inf" else positive(text)
