"""List, enrol, rename, merge or forget the people in a gallery.

Examples:
  onscreen gallery list cast.db
  onscreen gallery enrol cast.db one.jpg two.jpg --name "Orla Finch"
  onscreen gallery enrol cast.db people/
  onscreen gallery rename cast.db 12 "Wystan"
"""

import argparse
import csv
import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ...protocol.csv_text import safe_cell
from .. import options
from ..terminal import counted, plain

if TYPE_CHECKING:
    from ..gallery import Member

log = logging.getLogger(__name__)

_WHO = "a name, or a number from `list`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, about: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=about, description=about)
        added.add_argument("gallery", type=Path, metavar="GALLERY")
        return added

    listing = action("list", "print everyone as CSV")
    listing.add_argument("--faces", type=Path, metavar="DIR", help="also save each one's face, as NUMBER.jpg")
    enrol = action("enrol", "add people from photos")
    enrol.add_argument("photos", type=Path, nargs="+", metavar="PHOTO", help="a file, or a folder of them")
    enrol.add_argument("--name", help="who they all show; by default, each folder has its person's name")
    options.add_options(enrol, "detector", "models")
    rename = action("rename", "give a person a name, which holds whatever later scripts call them")
    rename.add_argument("person", metavar="PERSON", help=_WHO)
    rename.add_argument("name", metavar="NAME")
    merge = action("merge", "make two people one")
    merge.add_argument("person", metavar="PERSON", help=_WHO)
    merge.add_argument("into", metavar="INTO", help="the one whose name and number stay")
    action("forget", "remove a person from the file entirely").add_argument(
        "person", metavar="PERSON", help=_WHO
    )


def run(args: argparse.Namespace) -> None:
    from .. import gallery

    match args.action:
        case "list":
            members = gallery.list_people(args.gallery)
            if args.faces:
                args.faces.mkdir(parents=True, exist_ok=True)
                for member in (member for member in members if member.thumbnail):
                    (args.faces / f"{member.person}.jpg").write_bytes(member.thumbnail)
            _print(members)
        case "enrol":
            chosen = {"name": args.name, "models": args.models, "detector": args.detector}
            _print(gallery.enrol(args.gallery, args.photos, **chosen))
        case "rename":
            _print([gallery.rename(args.gallery, args.person, args.name)])
        case "merge":
            _print([gallery.merge(args.gallery, args.person, args.into)])
        case _:
            forgotten = counted(len(gallery.forget(args.gallery, args.person)), "person", "people")
            log.info(
                "Forgot %s. Result folders are not part of the gallery, and keep their faces.", forgotten
            )


def _print(members: Iterable["Member"]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["person", "name", "named_by", "videos", "photos", "screen_time_s"])
    for member in members:
        named_by = "user" if member.given else "text" if member.name else ""
        name = safe_cell(plain(member.name or ""))
        table.writerow(
            [member.person, name, named_by, member.videos, member.photos, f"{member.screen_time_s:.1f}"]
        )
