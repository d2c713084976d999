"""Name streams or cameras as they play, and publish the labels as events.

Example:
  onscreen live studio=rtsp://camera.example/main --gallery people.db --web 8080
  onscreen live --config channels.toml --gallery people.db --web 8080
  onscreen subscribe tcp://127.0.0.1:5570 --topic label.
"""

import argparse
import signal
import sys

from .. import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a URL, a camera's index or device, a file, or - for standard input; NAME=SOURCE names it",
    )
    options.add_options(parser, of=options.LiveOptions)


def run(args: argparse.Namespace) -> None:
    from ..live.session import Live

    sys.setswitchinterval(0.0005)  # Or a thread that saves would hold up each event by 5 ms.
    live = Live(args.sources, **options.chosen_options(args, options.LiveOptions))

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
