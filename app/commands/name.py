"""Name the faces in a video from its subtitles and script.

Example:
  onscreen name pilot.mkv --subtitles pilot.srt --script pilot.html
"""

import argparse
from pathlib import Path

from .. import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO")
    parser.add_argument("--subtitles", type=Path, metavar="FILE", help="when each line is said")
    parser.add_argument("--script", type=Path, metavar="FILE", help="who says each line")
    options.add_out(parser)
    options.add_models(parser)
    options.add_engine(parser)


def run(args: argparse.Namespace) -> None:
    from ..api import name

    result = name(
        args.video,
        subtitles=args.subtitles,
        script=args.script,
        out=args.out,
        models=args.models,
        engine=args.engine,
        progress=True,
    )
    print(result.summary())
    print(f"Report: {result.report}")
