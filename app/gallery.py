"""The Python API for a gallery. A person is given by name, in any case, or by number.

An output folder stands for the gallery that it uses. A change reaches every folder that uses the gallery.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ..protocol.errors import InputError
from ..protocol.records.identities import Gallery
from ..store import gallery_edits as edits
from ..store.archive import gallery_of, is_archive
from ..store.gallery import GalleryFile
from ..store.gallery_edits import Member as Member
from ..store.video_keys import video_key
from .terminal import plain

if TYPE_CHECKING:
    from ..protocol.records.analysis import DescribedFace
    from ..vision.models.finding import DetectorChoice

log = logging.getLogger(__name__)

PathLike: TypeAlias = str | os.PathLike[str]


def list_people(gallery: PathLike) -> list[Member]:
    """The named first, by falling screen time."""
    with GalleryFile(_file(gallery)) as opened:
        return edits.members(opened)


def enrol(
    gallery: PathLike,
    photos: PathLike | Iterable[PathLike],
    *,
    name: str | None = None,
    models: PathLike | None = None,
    detector: "DetectorChoice" = "auto",
) -> list[Member]:
    """Adds photos, and folders of them, to the gallery, which is made if need be. Returns whom it enrolled.

    Without `name`, each folder is one person, and has their name. A photo that cannot be used is logged and
    skipped. If that leaves someone with none, InputError is raised once the others are saved.
    """
    from ..actors.photos import PhotoReader, photos_by_person
    from ..vision.models.finding import find_models

    gallery = _file(gallery)
    people = photos_by_person([photos] if isinstance(photos, str | os.PathLike) else photos, name)
    found = find_models(Path(models) if models else None, detector)
    reader = PhotoReader(found.settings())

    def faces(person: str) -> "dict[str, DescribedFace]":
        read = {}
        for path in people[person]:
            try:
                read[video_key(path)] = reader.read(path)
            except InputError as error:
                if len(people) == len(people[person]) == 1:
                    raise
                log.warning("Skipping %s", plain(str(error)))
        return read

    return _enrol(gallery, people, faces, found.identities)


def enrol_sphere(
    gallery: PathLike, sphere: PathLike, *, subject: str | None = None, models: PathLike | None = None
) -> list[Member]:
    """Adds a view-sphere database's subjects, or one of them, with views from all round the head."""
    from ..actors.shared_people import sphere_faces
    from ..store.spheres import SphereDatabase
    from ..vision.models.finding import find_models

    with SphereDatabase(sphere) as database:
        if not (names := database.chosen(None if subject is None else [subject])):
            raise InputError(database.path, "holds nobody")
        found = find_models(Path(models) if models else None, "yunet")
        return _enrol(
            _file(gallery),
            names,
            lambda name: sphere_faces(database, name, found.settings()),
            found.identities,
        )


def _enrol(
    gallery: Path,
    people: Iterable[str],
    faces: "Callable[[str], dict[str, DescribedFace]]",
    identities: Mapping[str, str],
) -> list[Member]:
    from ..actors.photos import prototype_of, recognise

    numbers, faceless, learnt, unnamed = [], [], Gallery(), set()
    if gallery.exists():
        with GalleryFile(gallery, create=True) as opened:
            unnamed = {member.person for member in edits.members(opened) if not member.name}
            learnt = opened.load(identities) if unnamed else learnt
    for person in people:
        if read := faces(person):
            # Someone whom videos showed with no name would otherwise go on drawing their own faces.
            seen = recognise(list(read.values()), learnt) if unnamed else None
            prototypes = {key: prototype_of(face) for key, face in read.items()}
            with GalleryFile(gallery, create=True) as opened, opened.writing():
                numbers.append(edits.enrol(opened, person, prototypes, identities))
                if seen and any(each.person == seen and not each.name for each in edits.members(opened)):
                    edits.merge(opened, seen, numbers[-1])
                    log.info(
                        "%s is the gallery's unnamed person %d, so they are now one.", plain(person), seen
                    )
        else:
            faceless.append(person)
    if numbers:
        _pass_on(gallery)
    if faceless:
        others = f" ({len(numbers)} enrolled besides)" if numbers else ""
        raise InputError(", ".join(map(plain, faceless)), f"no photo shows one clear face{others}")
    return [member for member in list_people(gallery) if member.person in numbers]


def rename(gallery: PathLike, person: str | int, name: str) -> Member:
    """From now on, scripts that use the old name mean the new one."""
    return _edited(gallery, lambda opened: edits.rename(opened, person, name))


def merge(gallery: PathLike, person: str | int, into: str | int) -> Member:
    """Makes two people one, with the name and number of `into`."""
    return _edited(gallery, lambda opened: edits.merge(opened, person, into))


def set_record(gallery: PathLike, person: str | int, fields: Mapping[str, str]) -> Member:
    """Keeps such things as an actor's name, which exports and `find` carry. An empty value removes one."""
    return _edited(gallery, lambda opened: edits.set_record(opened, person, fields))


def forget(gallery: PathLike, person: str | int) -> list[int]:
    """Erases everyone of that name, or that one person, as `onscreen.forget` does. Returns their numbers."""
    from .results.forgetting import forget_in

    return forget_in(_file(gallery), person).people


def _file(gallery: PathLike) -> Path:
    return gallery_of(Path(gallery)) if is_archive(Path(gallery)) else Path(gallery)


def _edited(gallery: PathLike, edit: Callable[[GalleryFile], int]) -> Member:
    with GalleryFile(_file(gallery)) as opened:
        member = _member(opened, edit(opened))
    _pass_on(_file(gallery))
    return member


def _pass_on(gallery: Path) -> None:
    with GalleryFile(gallery) as opened:
        roots = opened.folders()
    if roots:
        from .results.archive import archives_of

        for archive in archives_of(gallery):
            archive.catch_up(progress=True)


def _member(gallery: GalleryFile, number: int) -> Member:
    return next(member for member in edits.members(gallery) if member.person == number)
