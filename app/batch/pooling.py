"""Names every video from the evidence of all, a few videos at a time."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from ...actors.engines.engine import Engine
from ...naming.retiming import retime
from ...protocol.messages import NamingJob
from ...protocol.people import Memory
from ...protocol.programme import NOT_A_FACE, Programme
from ...store.gallery import Gallery, Sight, respelt, sights_of
from ..corrections import stored_corrections
from .entry import Entry

log = logging.getLogger(__name__)

# About two episodes, or 150 MB. The rest of the season is present only as its people.
GROUP_TRACKS = 4000


class Pool:
    """Takes in the analysed videos, then gives each its `labels`."""

    def __init__(self, method: str, gallery: Gallery | None, retiming: bool) -> None:
        self._method, self._gallery, self._retiming = method, gallery, retiming
        self._spellings = gallery.spellings() if gallery else {}
        self._tracks: dict[Entry, int] = {}
        self._sights: dict[Entry, dict[int, Sight]] = {}
        self._unkept = count(-2, -1)  # Stand-in numbers for people whom the memory does not hold.

    def add(self, entry: Entry) -> None:
        analysis = entry.analysis()
        if self._retiming:
            entry.dialogue = retime(entry.dialogue, analysis)
        entry.dialogue = respelt(entry.dialogue, self._spellings)
        self._tracks[entry] = len(analysis.tracks)

    @property
    def is_small(self) -> bool:
        """Whether all of it makes one message of a sane size."""
        return sum(self._tracks.values()) <= GROUP_TRACKS

    def name(self, engine: Engine, models: dict[str, str], advance: Callable[[float], object]) -> None:
        """`advance` is told of each further share of the work done."""
        # Of the copies of one video, the one with the most named lines speaks for it.
        originals: dict[str, Entry] = {}
        for entry in self._tracks:
            originals[entry.key] = max(originals.get(entry.key, entry), entry, key=_named_lines)
        groups = list(self._groups(list(originals.values())))
        before = Memory()
        if self._method == "joint":
            groups += groups[:-1]  # The second time round, the first has heard from the last.
            before = self._gallery.load(models) if self._gallery else before
        elif self._gallery:
            log.warning("The method %s neither uses the gallery's people nor adds to them.", self._method)
        memory = before
        for group in groups:
            memory = self._name_group(engine, group, memory)
            advance(1 / len(groups))
        for entry in self._tracks:
            if (original := originals[entry.key]) is not entry:
                log.info("%s is a copy of %s, so its evidence counts once.", entry.path, original.path)
                self._name_copy(engine, entry, original, memory)
        self._keep(before, memory, models, list(originals.values()))

    def _groups(self, entries: Sequence[Entry]) -> Iterator[list[Entry]]:
        group: list[Entry] = []
        for entry in entries:
            if group and sum(self._tracks[each] for each in (*group, entry)) > GROUP_TRACKS:
                yield group
                group = []
            group.append(entry)
        if group:
            yield group

    def _name_group(self, engine: Engine, group: list[Entry], memory: Memory) -> Memory:
        programmes = list(map(_programme, group))
        job = NamingJob(
            programmes=list(map(_without_pictures, programmes)), method=self._method, memory=memory
        )
        named = engine.name(job)
        numbers = defaultdict(
            lambda: next(self._unkept), {known.id: known.id for known in named.memory.people}
        )
        for entry, programme, labels in zip(group, programmes, named.labels, strict=True):
            entry.labels = labels
            _renumber(entry, numbers)
            self._sights[entry] = sights_of(programme.tracks, entry.labels.tracks) if self._gallery else {}
        return named.memory

    def _name_copy(self, engine: Engine, copy: Entry, original: Entry, memory: Memory) -> None:
        mine, theirs = _programme(copy), _programme(original)
        if (mine.dialogue.lines, mine.corrections) == (theirs.dialogue.lines, theirs.corrections):
            copy.labels = original.labels
            return
        self._name_group(engine, [copy], memory)
        # That naming is not remembered, so its people take their numbers from the original's.
        pairs = zip(copy.labels.tracks, original.labels.tracks, strict=True)
        numbers = {own.person: same.person for own, same in pairs}
        heirs = {same: own for own, same in numbers.items()}
        _renumber(
            copy, {own: same if heirs[same] == own else next(self._unkept) for own, same in numbers.items()}
        )

    def _keep(self, before: Memory, after: Memory, models: dict[str, str], originals: list[Entry]) -> None:
        """Extends the gallery, and gives the labels its numbers."""
        shown = dict.fromkeys(person for entry in self._tracks for person in _people(entry))
        if gallery := self._gallery:
            with gallery.writing():
                numbers = gallery.save(before, after, models)
                for entry in originals:
                    for person, sight in self._sights[entry].items():
                        if person in numbers:
                            gallery.show(numbers[person], sight)
                numbers |= {person: gallery.spare_number() for person in shown if person not in numbers}
        else:
            spare = count(max([0, *shown]) + 1)
            numbers = {person: person if person > 0 else next(spare) for person in shown}
        for entry in self._tracks:
            _renumber(entry, numbers)


def _people(entry: Entry) -> list[int]:
    return [label.person for label in entry.labels.tracks if label.person != NOT_A_FACE]


def _renumber(entry: Entry, numbers: Mapping[int, int]) -> None:
    tracks = [
        label if label.person == NOT_A_FACE else replace(label, person=numbers[label.person])
        for label in entry.labels.tracks
    ]
    entry.labels = replace(entry.labels, tracks=tracks)


def _named_lines(entry: Entry) -> int:
    return sum(bool(line.speaker) for line in entry.dialogue.lines)


def _programme(entry: Entry) -> Programme:
    analysis = entry.analysis()
    return Programme(entry.key, analysis.tracks, entry.dialogue, stored_corrections(entry.folder, analysis))


def _without_pictures(programme: Programme) -> Programme:
    tracks = [
        replace(track, faces=[replace(face, thumbnail=b"") for face in track.faces])
        for track in programme.tracks
    ]
    return replace(programme, tracks=tracks)
