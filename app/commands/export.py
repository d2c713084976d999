"""Write results as subtitles, tables, timelines, annotations or a drawn video.

Examples:
  onscreen export onscreen-out/pilot --format edl --out pilot.edl
  onscreen export onscreen-out --format mp4 --out drawn/
"""

import argparse
import logging
from pathlib import Path

from ..exports import FORMATS

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="one video's result, or a parent of several")
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument(
        "--out", metavar="PATH", help="a file, or a folder for a file per video; default: standard output"
    )
    parser.add_argument(
        "--timecode",
        metavar="HH:MM:SS:FF",
        help="of the first frame, for tables, otio and edl, with ; for drop-frame; default: its own",
    )
    parser.add_argument("--video", type=Path, metavar="FILE", help="for mp4, if the video has moved")
    parser.add_argument("--font", type=Path, metavar="FILE", help="for mp4: a TrueType font for the names")


def run(args: argparse.Namespace) -> None:
    from ..exports.export import export

    out = None if args.out == "-" else args.out
    for path in export(
        args.folder, args.format, out, timecode=args.timecode, video=args.video, font=args.font, progress=True
    ):
        log.info("Wrote %s", path)
