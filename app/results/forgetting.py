"""Erases a person from a gallery and from every folder that uses it, down to the files' bytes."""

import os
from pathlib import Path
from typing import NamedTuple

from ...actors.subtitle_pictures import forget_readings
from ...protocol.errors import InputError, OnscreenError
from ...protocol.names import folded, suggestion
from ...protocol.whole_file import remove_abandoned
from ...store import gallery_edits
from ...store.archive import gallery_of, is_result, own_gallery, roots_of
from ...store.checkpoints import clear_checkpoints
from ...store.gallery import GalleryFile
from ..terminal import counted, plain
from .archive import Archive, archives_of
from .search import NobodyError


class Forgotten(NamedTuple):
    people: list[int]  # Their numbers, which are never used again.
    folders: list[Path]  # The output folders that were cleared of them.


def forget(folder: str | os.PathLike[str], person: str | int, *, progress: bool = False) -> Forgotten:
    """Erases everyone of that name, or the person of that number, from the results and their gallery.

    It cannot be undone. It also clears any other folder that shares the gallery.
    """
    galleries, path = [], Path(folder)
    for root in roots_of(path):
        with Archive(root, deep=not is_result(path)) as archive:
            archive.catch_up(progress=progress)
        galleries.append(gallery_of(root))
        # What the folder learnt before it was given another gallery. Its numbers are not the present ones.
        galleries += [own_gallery(root)] * (own_gallery(root).is_file() and not str(person).isdecimal())
    done, refusals = [], []
    for gallery in dict.fromkeys(each.resolve() for each in galleries):
        try:
            done.append(forget_in(gallery, person, progress=progress))
        except NobodyError as error:
            refusals.append(error)
    if not done:
        raise InputError(folder, refusals[0].cause)
    return Forgotten([n for each in done for n in each.people], [f for each in done for f in each.folders])


def forget_in(path: Path, person: str | int, *, progress: bool = False) -> Forgotten:
    """Asked again for the same person, it finishes whatever an interruption left."""
    who, numbers, shown = " ".join(str(person).split()), set[int](), set[str]()
    with GalleryFile(path) as gallery:
        name = who if gallery.numbers_named(who) else gallery.log.ledger.shown(who)
        for archive in archives_of(path):
            archive.catch_up(progress=progress)
            numbers |= archive.index.numbers_named(name)
            shown.update(archive.index.names())
        shown.update(each.name for each in gallery.names().values())
        with gallery.writing():
            ledger, digits = gallery.log.ledger, who.removeprefix("#")
            if isinstance(person, str) and folded(name) in map(folded, shown):
                numbers.update(gallery.numbers_named(name))
                gallery_edits.erase(gallery, numbers, name)
            elif digits.isdecimal() and 0 < int(digits[:18]) <= gallery.last_number:
                numbers = {ledger.heir(int(digits)) or int(digits)}
                own = gallery.names().get(min(numbers))
                is_theirs = own and {*gallery.numbers_named(own.name)} == numbers
                gallery_edits.erase(gallery, numbers, own.name if own and is_theirs else None)
            elif not ledger.is_forgotten(who):
                nearest = "" if digits.isdecimal() else suggestion(who, shown)
                raise NobodyError(path, plain(f"has nobody called or numbered {who}{nearest}"))
        folders, failed = [], []
        for archive in archives_of(path):
            with archive.turn():
                archive.catch_up(progress=progress)
                for folder in filter(Path.is_dir, archive.root.iterdir()):
                    clear_checkpoints(folder)  # The faces of an analysis that was interrupted.
                    remove_abandoned(folder)
                archive.index.scrub()
            folders.append(archive.root)
            failed += [archive.root / name for name in {*archive.failed, *archive.unreadable()}]
        gallery.scrub()
        forget_readings(gallery.log.ledger.redacted)
    if failed:
        advice = "mend or delete them, and run this again"
        raise OnscreenError(
            plain(f"{counted(len(failed), 'result')} may still hold them, such as {failed[0]}: {advice}")
        )
    return Forgotten(sorted(numbers), folders)
