"""Search an output folder for a person, some words or a face. It prints CSV, best first.

Examples:
  onscreen find onscreen-out --person Marit --with Idris --speaking
  onscreen find onscreen-out --said "the comet" --clips cuts/
  onscreen find onscreen-out --photo face.jpg --limit 20
"""

import argparse
import csv
import io
import sys
from pathlib import Path

from ...protocol.csv_text import safe_cell
from .. import options
from ..exports import record_columns

_COLUMNS = [
    "video",
    "start_s",
    "end_s",
    "name",
    "confidence",
    "timecode_in",
    "timecode_out",
    "person",
    "text",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="an output folder, or one video's result")
    add("--person", metavar="NAME", help="is on screen or, with --said, says it; a name or a number")
    add(
        "--with",
        dest="others",
        action="append",
        default=[],
        metavar="NAME",
        help="is on screen too; may be repeated",
    )
    add("--speaking", action="store_true", help="only while they are seen and heard at once")
    add("--said", metavar="WORDS", help="in this order within one line, whatever the case and punctuation")
    add("--photo", type=Path, metavar="FILE", help="of one face, in place of --person")
    add("--limit", type=options.whole(1), metavar="N", help="only the best N matches")
    add("--clips", type=Path, metavar="OUT", help="cut each match, with its sound, into this folder")
    options.add_options(parser, "detector", "models")


def run(args: argparse.Namespace) -> None:
    from ..results.search import find

    chosen = {
        name: getattr(args, name)
        for name in ("person", "speaking", "said", "photo", "limit", "models", "detector")
    }
    matches = find(args.folder, with_=args.others, **chosen)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # Old archives have file names that are not UTF-8.
    keys = sorted({key for match in matches for key in match.record})
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(_COLUMNS + record_columns(keys, _COLUMNS))
    table.writerows(
        [
            *(safe_cell(each.video), f"{each.start_s:.3f}", f"{each.end_s:.3f}", safe_cell(each.name or "")),
            *(
                f"{each.confidence:.4f}",
                each.timecode_in,
                each.timecode_out,
                each.person,
                safe_cell(each.text),
            ),
            *(safe_cell(each.record.get(key, "")) for key in keys),
        ]
        for each in matches
    )
    if args.clips:
        from ..exports.clips import write_clips

        sys.stdout.flush()
        write_clips(matches, args.clips)
