"""The actions of `onscreen sphere` that only keep the database: import, export, show and delete."""

import csv
import logging
import sys
from argparse import Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from ...drivers.picture_files import write_png
from ...protocol.csv_text import safe_cell
from ...protocol.errors import InputError
from ...store.sittings import SittingLog
from ...store.spheres import SphereDatabase
from ..terminal import counted, plain
from .contact_sheet import contact_sheet
from .exchange import Row, add_views, export_views, file_name, read_labels

log = logging.getLogger(__name__)


def add_to(path: Path, rows: Iterable[Row]) -> None:
    """Makes the database if need be. A failure leaves no empty one behind."""
    new = not path.exists()
    with SphereDatabase(path, create=True) as database:
        try:
            added, repeated = add_views(database, rows)
        except InputError:
            if new and not database.subjects():
                database.close()
                path.unlink()
            raise
        subjects = counted(len(database.subjects()), "subject")
    there = f" ({repeated:,} were there already)" if repeated else ""
    log.info("Added %s%s. %s has %s.", counted(added, "picture"), there, path, subjects)


def _import(args: Namespace) -> None:
    labels = args.labels / "labels.csv" if args.labels.is_dir() else args.labels
    rows = read_labels(labels)
    if (first := next(rows, None)) is None:
        raise InputError(labels, "lists no pictures")
    add_to(args.db, chain([first], rows))


def _export(args: Namespace) -> None:
    with SphereDatabase(args.db) as database:
        written = export_views(database, database.chosen(args.subject), args.out)
    log.info("Wrote %s, listed in %s.", counted(written, "picture"), args.out / "labels.csv")


def _show(args: Namespace) -> None:
    with SphereDatabase(args.db) as database:
        names = database.chosen(args.subject)
        one_file = args.out.suffix.lower() == ".png"
        if one_file and len(names) != 1:
            raise InputError(args.out, "one picture shows one subject: add --subject, or name a folder")
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerow(["subject", "views", "sequences", "contact_sheet"])
        for place, subject in enumerate(database.subjects(), 1):
            if subject.name in names:
                path = args.out if one_file else args.out / f"{file_name(place, subject.name)}.png"
                write_png(path, contact_sheet(database.views(subject.name)))
                table.writerow(
                    [safe_cell(subject.name), subject.views, subject.sequences, safe_cell(str(path))]
                )


def _delete(args: Namespace) -> None:
    with SphereDatabase(args.db) as database:
        database.delete_subject(args.subject)
    log.info(
        "Deleted %s. Exports, contact sheets and models made earlier are separate files.", plain(args.subject)
    )


def _undo(args: Namespace) -> None:
    from ...actors.sitting import Sitting

    with SphereDatabase(args.db) as database:
        [name] = database.chosen([args.subject])
        for place, sitting in reversed(list(enumerate(SittingLog.of(database, name), 1))):
            if args.sitting in (None, place) and Sitting(sitting).step(back=not args.redo):
                done, views = "Made again" if args.redo else "Took back", len(database.qualities(name))
                log.info(
                    "%s a change to sitting %d. %s has %s.", done, place, plain(name), counted(views, "view")
                )
                return
    where = f" in sitting {args.sitting}" if args.sitting else ""
    raise InputError(plain(name), f"has no change to {'make again' if args.redo else 'take back'}{where}")


ACTIONS = {"import": _import, "export": _export, "show": _show, "delete": _delete, "undo": _undo}
