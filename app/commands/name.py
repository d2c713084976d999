"""Name the faces in videos from their subtitles, scripts, speech and lower thirds.

Examples:
  onscreen name pilot.mkv --subtitles pilot.srt --script pilot.html
  onscreen name news/ --out archive
  onscreen name season-5/ --gallery cast.db --cluster 10.0.0.1:6379
"""

import argparse
import logging
import sys
from pathlib import Path

from .. import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="*", metavar="VIDEO", help="a file, or a folder of them")
    parser.add_argument(
        "--manifest", type=Path, metavar="FILE", help="a CSV or XLSX table of video, subtitles and script"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the pairing as a manifest, and stop")
    parser.add_argument("--again", action="store_true", help="also name the videos that have not changed")
    options.add_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..api import name_all, pair
    from ..batch.manifest import write_manifest
    from ..results.result import Result
    from ..terminal import counted, plain

    def show(result: Result) -> None:
        print(f"{result.summary()}\nReport: {result.report}", flush=True)

    args.progress = True
    chosen = options.chosen_options(args, options.NameOptions)
    if args.dry_run:
        pairings = pair(args.videos, manifest=args.manifest, **chosen)
        write_manifest(((each.video, each.subtitles, each.script) for each in pairings), sys.stdout)
        return int(any(each.error for each in pairings))
    season = name_all(args.videos, manifest=args.manifest, again=args.again, on_result=show, **chosen)
    if len(season.folders) == len(season.unchanged) == 1:
        show(next(season.results()))
    if season.unchanged:
        log.info("Left %s alone, as unchanged.", counted(len(season.unchanged), "video"))
    if season.updated:
        log.info("Brought %s up to date, with no decoding.", counted(len(season.updated), "earlier result"))
    if season.report:
        print(f"Season report: {season.report}")
    if season.failures:
        total = counted(len(season.failures) + len(season.folders), "video")
        failed = plain(", ".join(map(str, season.failures)))
        log.error("onscreen: %d of %s failed: %s", len(season.failures), total, failed)
    return int(bool(season.failures))
