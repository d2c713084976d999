"""Search an output folder for a person, some words or a face. It prints CSV, best first.

Examples:
  onscreen find onscreen-out --person Marit --with Idris --speaking
  onscreen find onscreen-out --said "the comet" --clips cuts/
  onscreen find onscreen-out --photo face.jpg --limit 20
"""

import argparse
import csv
import logging
import sys
from pathlib import Path

from ...protocol.csv_text import safe_cell
from .. import options
from ..exports import record_columns

log = logging.getLogger(__name__)

_COLUMNS = "video,start_s,end_s,name,confidence,timecode_in,timecode_out,person,text"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="an output folder, or one video's result")
    add("--person", metavar="NAME", help="is on screen or, with --said, says it; a name or a number")
    add("--with", dest="with_", action="append", default=[], metavar="NAME", help="is seen too; repeatable")
    add("--speaking", action="store_true", help="only while they are seen and heard at once")
    add("--said", metavar="WORDS", help="in this order within one line, whatever the case and punctuation")
    add("--photo", type=Path, metavar="FILE", help="of one face, in place of --person")
    add("--limit", type=options.whole(1), metavar="N", help="only the best N matches")
    add("--clips", type=Path, metavar="OUT", help="cut each match, with its sound, into this folder")
    options.add_options(parser, "models")


def run(args: argparse.Namespace) -> None:
    from ..results.search import find
    from ..terminal import counted

    query = ("person", "with_", "speaking", "said", "photo", "limit", "models")
    matches = find(args.folder, **{name: getattr(args, name) for name in query})
    columns, keys = _COLUMNS.split(","), sorted({key for match in matches for key in match.record})
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(columns + record_columns(keys, columns))
    for each in matches:
        cells = [
            safe_cell(each.video),
            f"{each.start_s:.3f}",
            f"{each.end_s:.3f}",
            safe_cell(each.name or ""),
        ]
        cells += f"{each.confidence:.4f}", each.timecode_in, each.timecode_out
        record = (safe_cell(each.record.get(key, "")) for key in keys)
        table.writerow([*cells, each.person, safe_cell(each.text), *record])
    sys.stdout.flush()
    if not matches:
        log.info("Nothing matches.")
    elif args.clips:
        from ..exports.clips import write_clips

        log.info("Cut %s into %s.", counted(len(write_clips(matches, args.clips)), "clip"), args.clips)
