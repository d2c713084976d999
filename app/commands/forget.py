"""Erase a person from the results, the index and the gallery. It cannot be undone.

Example:
  onscreen forget onscreen-out "Orla Finch"
"""

import argparse
import logging
from pathlib import Path

from ..terminal import counted, plain

log = logging.getLogger(__name__)

WHAT_STAYS = (
    "So that they are not named again, the gallery keeps their number, a salted digest of their name, and "
    "the times and boxes of their faces. Videos, subtitle files, scripts, exports and backups are unchanged."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="an output folder")
    parser.add_argument("person", metavar="NAME", help="a name in any case, or a person's number")


def run(args: argparse.Namespace) -> None:
    from ..results.forgetting import forget

    people, folders = forget(args.folder, args.person, progress=True)
    who = counted(len(people), "person", "people") if people else "the name"
    log.info("Erased %s from %s and the gallery. %s", who, plain(", ".join(map(str, folders))), WHAT_STAYS)
