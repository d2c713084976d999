"""Say who speaks each subtitle, as CSV.

Example:
  onscreen align episode.srt script.pdf > speakers.csv
"""

import argparse
import csv
import logging
import sys
from pathlib import Path

from ...protocol.csv_text import safe_cell
from ...protocol.errors import InputError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subtitles", type=Path, metavar="SUBTITLES", help="a subtitle file, of text or of pictures"
    )
    parser.add_argument(
        "script",
        type=Path,
        nargs="?",
        metavar="SCRIPT",
        help="a transcript, screenplay or table; not needed if the subtitles name their speakers",
    )
    parser.add_argument("--aliases", type=Path, metavar="FILE", help="lines of `alias = name`")
    parser.add_argument(
        "--frame-rate", type=float, metavar="FPS", help="for subtitles that count frames, such as MicroDVD"
    )


def run(args: argparse.Namespace) -> None:
    from ...dialogue.reading import dialogue_from_cues, read_dialogue
    from ...drivers.text_tracks import picture_file
    from ...protocol.records.dialogue import VideoTiming

    if pictures := picture_file(args.subtitles):
        from ...actors.subtitle_pictures import read_pictures

        dialogue = dialogue_from_cues(read_pictures(pictures).cues, args.script, aliases=args.aliases)
    else:
        timing = VideoTiming(args.frame_rate)
        dialogue = read_dialogue(args.subtitles, args.script, aliases=args.aliases, timing=timing)
    if args.script is None and not any(line.speaker for line in dialogue.lines):
        raise InputError(args.subtitles, "these subtitles name no speakers: give a script as well")
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["start_s", "end_s", "speaker", "text", "confidence"])
    for line in dialogue.lines:
        speaker, text = safe_cell(line.speaker or ""), safe_cell(line.text)
        table.writerow([f"{line.start_s:.3f}", f"{line.end_s:.3f}", speaker, text, f"{line.confidence:.2f}"])
    for note in dialogue.notes:
        log.info("%s", note)
