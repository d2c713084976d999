"""Keeps what the classifier has learnt, for the gallery and for a classifier that replaces it.

It also passes on to the classifier what a user changes in the gallery meanwhile. The two number new
people independently: `own` is the classifier's number, as in events, and `number` is the gallery's.
"""

import threading
from collections import deque
from collections.abc import Mapping

from msgspec.structs import replace

from ...naming.live_gallery import with_delta
from ...protocol.live_messages import GalleryDelta, GalleryEdit, LoadGallery
from ...protocol.records.identities import Gallery, Prototype, Sight
from ...store.gallery import GalleryFile


class GalleryLink:
    """One thread may `save` while another uses the rest. `edits` are for the classifier."""

    def __init__(self, gallery: GalleryFile | None, models: Mapping[str, str]) -> None:
        self.edits: deque[GalleryEdit] = deque()
        self._gallery, self._models = gallery, models
        self._version = gallery and gallery.edition
        self._learnt = self._saved = gallery.load(models) if gallery else Gallery()
        self.spellings = gallery.spellings() if gallery else {}
        self._numbers = {person.id: person.id for person in self._learnt.people}  # By `own`.
        self._photo_numbers: dict[str, int] = {}  # Whom each photo shows that was enrolled meanwhile.
        self._sights: dict[int, Sight] = {}  # Not saved yet.
        self._lock = threading.Lock()

    @property
    def people(self) -> int:
        return len(self._learnt.people)

    def load(self) -> LoadGallery:
        return LoadGallery(gallery=self._learnt, spellings=self.spellings)

    def learn(self, delta: GalleryDelta, sights: Mapping[int, Sight]) -> None:
        with self._lock:
            self._learnt = with_delta(self._learnt, delta)
            if self._gallery:
                sights = {**self._sights, **sights}
                self._sights = {p.id: sights[p.id] for p in self._learnt.people if p.id in sights}

    def save(self) -> None:
        if self._gallery is None:
            return
        self._notice_edits(self._gallery)
        with self._lock:
            learnt, sights = self._learnt, self._sights
        if learnt is self._saved:
            return
        enrolled = {
            person.id: self._photo_numbers[source]
            for person in learnt.people
            for source in person.prototypes.keys() & self._photo_numbers.keys()
        }
        if enrolled.keys() - self._numbers.keys():
            self._version = None  # They may have been renamed or forgotten before they had a number here.
        numbers = enrolled | self._numbers
        self._numbers = self._gallery.save(self._saved, learnt, self._models, sights, numbers)
        self._saved = learnt
        with self._lock:
            self._sights = {own: each for own, each in self._sights.items() if each is not sights.get(own)}

    def _notice_edits(self, gallery: GalleryFile) -> None:
        if (version := gallery.edition) == self._version:
            return
        given, heirs = gallery.given_names(), gallery.heirs()
        numbers = {own: heirs.get(number, number) for own, number in self._numbers.items()}
        names = {own: given[number] for own, number in numbers.items() if number in given}
        forgotten = [own for own, number in numbers.items() if number is None]
        photos, self.spellings = self._new_photos(gallery, given), gallery.spellings()

        def amended(learnt: Gallery) -> Gallery:
            people = [replace(p, name=names.get(p.id, p.name)) for p in learnt.people]
            return replace(learnt, people=[person for person in people if person.id not in forgotten])

        with self._lock:
            named = [
                replace(p, name=names[p.id]) for p in self._learnt.people if names.get(p.id, p.name) != p.name
            ]
            self._learnt, self._saved = amended(self._learnt), amended(self._saved)
        self.edits.append(
            GalleryEdit(named=named, forgotten=forgotten, photos=photos, spellings=self.spellings)
        )
        # Photos are offered until they come back in a delta, since the classifier may die in between.
        self._version = None if photos else version

    def _new_photos(self, gallery: GalleryFile, given: Mapping[int, str]) -> dict[str, dict[str, Prototype]]:
        held = {source for person in self._saved.people for source in person.prototypes}
        photos: dict[str, dict[str, Prototype]] = {}
        for number, source, prototype in gallery.photos(self._models, but=held):
            if number in given:
                photos.setdefault(given[number], {})[source] = prototype
                self._photo_numbers[source] = number
        return photos
