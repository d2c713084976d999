"""Say who speaks each subtitle, as CSV.

onscreen align episode.srt script.pdf > speakers.csv
"""

import argparse
import csv
import logging
import sys
from pathlib import Path

from ...protocol.csv_text import safe_cell

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subtitles", type=Path, metavar="SUBTITLES", help="a subtitle file")
    parser.add_argument(
        "script",
        type=Path,
        nargs="?",
        metavar="SCRIPT",
        help="a transcript, screenplay or table; not needed if the subtitles name their speakers",
    )


def run(args: argparse.Namespace) -> None:
    from ...dialogue.reading import read_dialogue

    dialogue = read_dialogue(args.subtitles, args.script)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["start_s", "end_s", "speaker", "text", "confidence"])
    for line in dialogue.lines:
        speaker, text = safe_cell(line.speaker or ""), safe_cell(line.text)
        table.writerow([f"{line.start_s:.3f}", f"{line.end_s:.3f}", speaker, text, f"{line.confidence:.2f}"])
    for note in dialogue.notes:
        log.info("%s", note)
