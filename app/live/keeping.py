"""Keeps what the classifier has learnt: for the gallery, and for a classifier that replaces it."""

import threading
from collections import deque
from collections.abc import Mapping

from msgspec.structs import replace

from ...naming.live.knowledge import with_lesson
from ...protocol.live import Amend, Lesson, Recall
from ...protocol.people import Memory
from ...store.gallery import Gallery, Sight


class Keeper:
    """One thread may `save` while another uses the rest. `amendments` are for the classifier."""

    def __init__(self, gallery: Gallery | None, models: Mapping[str, str]) -> None:
        self.amendments: deque[Amend] = deque()
        self._gallery, self._models = gallery, models
        self._version = self._gallery_version()
        self._memory = self._saved = gallery.load(models) if gallery else Memory()
        self._spellings = gallery.spellings() if gallery else {}
        self._numbers = {person.id: person.id for person in self._memory.people}  # Ours, and the gallery's.
        self._sights: dict[int, Sight] = {}
        self._lock = threading.Lock()

    @property
    def people(self) -> int:
        return len(self._memory.people)

    def recall(self) -> Recall:
        return Recall(memory=self._memory, spellings=self._spellings)

    def learn(self, lesson: Lesson, sights: Mapping[int, Sight]) -> None:
        with self._lock:
            self._memory = with_lesson(self._memory, lesson)
            if self._gallery:
                self._sights |= sights
                self._sights = {p.id: self._sights[p.id] for p in self._memory.people if p.id in self._sights}

    def save(self) -> None:
        if self._gallery is None:
            return
        self._notice_edits(self._gallery)
        with self._lock:
            memory, sights, self._sights = self._memory, self._sights, {}
        if memory is not self._saved:
            self._numbers = self._gallery.save(self._saved, memory, self._models, sights, self._numbers)
            self._saved = memory

    def _gallery_version(self) -> object:
        """Changes when another program writes to the gallery."""
        return self._gallery and self._gallery.rows("PRAGMA data_version")

    def _notice_edits(self, gallery: Gallery) -> None:
        if (version := self._gallery_version()) == self._version:
            return
        names = dict(gallery.rows("SELECT id, given FROM people WHERE given IS NOT NULL"))
        erased = {number for (number,) in gallery.rows("SELECT id FROM old_numbers WHERE heir IS NULL")}
        change = Amend(
            given={own: names[number] for own, number in self._numbers.items() if number in names},
            forgotten=[own for own, number in self._numbers.items() if number in erased],
            spellings=gallery.spellings(),
        )
        with self._lock:
            self._memory, self._saved = _amended(self._memory, change), _amended(self._saved, change)
        self._version, self._spellings = version, change.spellings
        self.amendments.append(change)


def _amended(memory: Memory, change: Amend) -> Memory:
    people = [person for person in memory.people if person.id not in change.forgotten]
    return replace(memory, people=[replace(p, name=change.given.get(p.id, p.name)) for p in people])
