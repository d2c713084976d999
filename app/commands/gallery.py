"""List, enrol, rename, merge, describe or forget the people in a gallery.

Examples:
  onscreen gallery list cast.db
  onscreen gallery enrol cast.db one.jpg two.jpg --name "Orla Finch"
  onscreen gallery enrol cast.db people/
  onscreen gallery enrol cast.db --sphere lab.db
  onscreen gallery rename cast.db 12 "Wystan"
  onscreen gallery set cast.db Wystan actor="Ivo Marsh" wikidata=Q42
"""

import argparse
import csv
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...protocol.csv_text import safe_cell
from ...protocol.errors import InputError
from .. import options
from ..exports import record_columns
from ..terminal import counted, plain
from .forget import WHAT_STAYS

if TYPE_CHECKING:
    from ..gallery import Member

log = logging.getLogger(__name__)

_WHO = "a name, or a number from `list`"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, about: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=about, description=about)
        added.add_argument(
            "gallery", type=Path, metavar="GALLERY", help="its file, or an output folder that uses it"
        )
        return added

    listing = action("list", "print everyone as CSV")
    listing.add_argument("--faces", type=Path, metavar="DIR", help="also save each one's face, as NUMBER.jpg")
    enrol = action("enrol", "add people from photos")
    enrol.add_argument("photos", type=Path, nargs="*", metavar="PHOTO", help="a file, or a folder of them")
    enrol.add_argument("--name", help="who they all show; by default, each folder has its person's name")
    enrol.add_argument("--sphere", type=Path, metavar="DB", help="a view-sphere database, in place of photos")
    enrol.add_argument("--subject", metavar="NAME", help="with --sphere: only this one")
    options.add_options(enrol, "detector", "models")
    rename = action("rename", "give a person a name, which holds whatever later scripts call them")
    rename.add_argument("person", metavar="PERSON", help=_WHO)
    rename.add_argument("name", metavar="NAME")
    merge = action("merge", "make two people one")
    merge.add_argument("person", metavar="PERSON", help=_WHO)
    merge.add_argument("into", metavar="INTO", help="the one whose name and number stay")
    record = action("set", "keep such things as an actor's name, which exports and `find` carry")
    record.add_argument("person", metavar="PERSON", help=_WHO)
    record.add_argument("fields", type=_field, nargs="+", metavar="KEY=VALUE", help="KEY= removes one")
    action("forget", "erase a person, here and in the folders that use the gallery").add_argument(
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
        case "enrol" if args.sphere or args.subject:
            if not args.sphere or args.photos or args.name or args.detector == "hog":
                cause = "is the only source for --subject, and takes no photos, --name or --detector hog"
                raise InputError("--sphere", cause)
            _print(gallery.enrol_sphere(args.gallery, args.sphere, subject=args.subject, models=args.models))
        case "enrol":
            chosen = {"name": args.name, "models": args.models, "detector": args.detector}
            _print(gallery.enrol(args.gallery, args.photos, **chosen))
        case "rename":
            _print([gallery.rename(args.gallery, args.person, args.name)])
        case "merge":
            _print([gallery.merge(args.gallery, args.person, args.into)])
        case "set":
            _print([gallery.set_record(args.gallery, args.person, dict(args.fields))])
        case _:
            forgotten = counted(len(gallery.forget(args.gallery, args.person)), "person", "people")
            log.info("Forgot %s. %s", forgotten, WHAT_STAYS)


def _field(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError("must be KEY=VALUE")
    return key, value


def _print(members: Sequence["Member"]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    columns = ["person", "name", "named_by", "videos", "photos", "screen_time_s"]
    records = [({"role": each.role} if each.role else {}) | each.record for each in members]
    keys = sorted(set().union(*records))
    table.writerow(columns + record_columns(keys, columns))
    for member, fields in zip(members, records, strict=True):
        named_by = "user" if member.given else "text" if member.name else ""
        name, counts = safe_cell(plain(member.name or "")), (member.videos, member.photos)
        record = (safe_cell(fields.get(key, "")) for key in keys)
        table.writerow([member.person, name, named_by, *counts, f"{member.screen_time_s:.1f}", *record])
