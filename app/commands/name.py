"""Name the faces in videos from their subtitles and scripts.

Examples:
  onscreen name pilot.mkv --subtitles pilot.srt --script pilot.html
  onscreen name season-5/ --gallery cast.db
  onscreen name season-5/ --gallery cast.db --cluster 10.0.0.1:6379
"""

import argparse
import io
import logging
import sys
from pathlib import Path

from .. import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="*", metavar="VIDEO", help="a file, or a folder of them")
    options.add_out(parser)
    options.add_gallery(parser)

    text = parser.add_argument_group(
        "text", "By default it is found beside or inside each video."
    ).add_argument
    text("--subtitles", type=Path, metavar="FILE", help="when each line is said; or a folder to look in")
    text("--script", type=Path, metavar="FILE", help="who says each line; or a folder to look in")
    text("--manifest", type=Path, metavar="FILE", help="a CSV or XLSX table of video, subtitles and script")
    text("--language", metavar="CODE", help="of the subtitles: en, fre, pt-BR, or a channel from CC1 to CC4")
    text("--aliases", type=Path, metavar="FILE", help="lines of `alias = name`")
    text(
        "--frame-rate",
        type=float,
        metavar="FPS",
        help="for subtitles that count frames; default: the video's",
    )
    text("--no-search", dest="search", action="store_false", help="use only the text that is given")
    text("--no-retime", dest="retime", action="store_false", help="leave the subtitles' times as they are")
    text("--dry-run", action="store_true", help="print the pairing as a manifest, and stop")

    work = parser.add_argument_group("work")
    work.add_argument(
        "--method",
        default="joint",
        metavar="M",
        help="joint (default), or the paper's mkl, sum, cat, patch or nn",
    )
    options.add_detector(work)
    options.add_models(work)
    options.add_engine(work)
    work.add_argument(
        "--cluster",
        metavar="ADDRESS",
        help="HOST:PORT of a Ray cluster's head, or auto; run this on one of its nodes",
    )
    work.add_argument(
        "--publish", metavar="ENDPOINT", help="send the results as events, as on tcp://127.0.0.1:5570"
    )
    work.add_argument(
        "--keys", type=Path, metavar="DIR", help="a server's keys, to publish beyond this machine"
    )


def run(args: argparse.Namespace) -> int:
    from ..api import Options, name_all, pair
    from ..batch.manifest import write_manifest
    from ..results.result import Result
    from ..terminal import counted, plain

    def show(result: Result) -> None:
        print(f"{result.summary()}\nReport: {result.report}", flush=True)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # Old archives have file names that are not UTF-8.
    args.progress = True
    chosen = {option: getattr(args, option) for option in Options.__optional_keys__}
    if args.dry_run:
        pairings = pair(args.videos, manifest=args.manifest, **chosen)
        write_manifest(((each.video, each.subtitles, each.script) for each in pairings), sys.stdout)
        return int(any(each.error for each in pairings))
    season = name_all(args.videos, manifest=args.manifest, on_result=show, **chosen)
    if season.report:
        print(f"Season report: {season.report}")
    if season.failures:
        total = counted(len(season.failures) + len(season.folders), "video")
        failed = plain(", ".join(map(str, season.failures)))
        log.error("onscreen: %d of %s failed: %s", len(season.failures), total, failed)
    return int(bool(season.failures))
