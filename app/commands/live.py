"""Name streams or cameras as they play, and publish the labels as events.

Example:
  onscreen live studio=rtsp://camera.example/main --gallery people.db --web 8080
  onscreen subscribe tcp://127.0.0.1:5570 --topic label.
"""

import argparse
import signal
import sys
from pathlib import Path

from .. import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a URL, a camera's index or device, a file, or - for standard input; NAME=SOURCE names it",
    )
    options.add_gallery(parser)
    parser.add_argument(
        "--speed",
        type=float,
        default=1.0,
        metavar="X",
        help="play a file X times as fast; inf is as fast as it can",
    )
    options.add_models(parser)
    options.add_detector(parser)
    options.add_engine(parser)

    text = parser.add_argument_group("text")
    text.add_argument(
        "--subtitles", type=Path, metavar="FILE", help="used in place of the stream's own captions"
    )
    text.add_argument(
        "--script", type=Path, metavar="FILE", help="a script or running order: who says each line"
    )
    text.add_argument("--aliases", type=Path, metavar="FILE", help="other names for the same people")
    text.add_argument(
        "--caption-channel", type=int, choices=[1, 2, 3, 4], default=1, help="the CEA-608 channel; default: 1"
    )

    outputs = parser.add_argument_group("outputs")
    options.add_publish(outputs)
    outputs.add_argument(
        "--web", metavar="[HOST:]PORT", help="serve a page, events, metrics and a health check"
    )
    outputs.add_argument("--out", type=Path, metavar="DIR", help="keep an as-run log here")
    outputs.add_argument(
        "--roll",
        type=float,
        default=600.0,
        metavar="S",
        help="seconds in each folder of the log; default: 600",
    )


def run(args: argparse.Namespace) -> None:
    from ..live.session import Live

    sys.setswitchinterval(0.0005)  # Or a thread that saves would hold up each event by 5 ms.
    live = Live(
        args.sources,
        subtitles=args.subtitles,
        script=args.script,
        aliases=args.aliases,
        gallery=args.gallery,
        publish=None if args.publish == "off" else args.publish,
        keys=args.keys,
        web=args.web,
        out=args.out,
        roll_s=args.roll,
        models=args.models,
        detector=args.detector,
        engine=args.engine,
        caption_channel=args.caption_channel,
        speed=args.speed,
    )

    def stop(*_: object) -> None:
        live.stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    with live:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        for _ in live:
            pass
    for member in live.roster.members():
        if member.name:
            print(f"{member.name}: {member.seconds:.1f} s on screen")
