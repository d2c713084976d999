"""Names every video from the evidence of all, a few videos at a time."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import count

from msgspec.structs import replace

from ..actors.file_pipeline import Engine
from ..app.batch.job import Entry
from ..app.results.corrections import stored_corrections
from ..app.terminal import plain
from ..protocol.errors import OnscreenError
from ..protocol.messages import NamingJob
from ..protocol.records.identities import NOT_A_FACE, Gallery, Programme
from ..store.gallery import GalleryFile, Sight, respelt, sights_of
from .namer import relearn
from .retiming import retime

log = logging.getLogger(__name__)

# About two episodes, or 150 MB. The rest of the season is present only as its people.
GROUP_TRACKS = 4000


class Pool:
    """Takes in the analysed videos, then gives each its `labels`. `apart` deals with one that fails."""

    def __init__(
        self,
        method: str,
        gallery: GalleryFile | None,
        retiming: bool,
        apart: Callable[[Entry], AbstractContextManager[object]],
    ) -> None:
        self._apart = apart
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
        before = Gallery()
        if self._method == "joint":
            groups += groups[:-1]  # The second time round, the first has heard from the last.
            before = self._gallery.load(models) if self._gallery else before
        elif self._gallery:
            log.warning("The method %s neither uses the gallery's people nor adds to them.", self._method)
        memory = before
        for group in groups:
            memory = self._name_sparing_the_rest(engine, group, memory)
            advance(1 / len(groups))
        for entry in list(self._tracks):
            if (original := originals[entry.key]) is not entry:
                log.info(
                    "%s", plain(f"{entry.path} is a copy of {original.path}, so its evidence counts once.")
                )
                with self._apart(entry):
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

    def _name_sparing_the_rest(self, engine: Engine, group: list[Entry], memory: Gallery) -> Gallery:
        group = [entry for entry in group if entry in self._tracks]
        if len(group) > 1:
            with suppress(OnscreenError):
                return self._name_group(engine, group, memory)
        for entry in group:
            tracks = self._tracks.pop(entry)
            with self._apart(entry):
                memory = self._name_group(engine, [entry], memory)
                self._tracks[entry] = tracks
        return memory

    def _name_group(self, engine: Engine, group: list[Entry], memory: Gallery) -> Gallery:
        programmes = list(map(_programme, group))
        job = NamingJob(
            programmes=list(map(_without_pictures, programmes)), method=self._method, memory=memory
        )
        named = engine.name(job)
        memory, taught = named.memory, [labels.tracks for labels in named.labels]
        for index, programme in enumerate(programmes):
            # The gallery's names and faces are to be the corrected ones, as its evidence is.
            if self._gallery and self._method == "joint" and programme.corrections.concern_faces:
                taught[index], memory = relearn(programme, memory)
        numbers = defaultdict(lambda: next(self._unkept), {known.id: known.id for known in memory.people})
        for entry, programme, labels, tracks in zip(group, programmes, named.labels, taught, strict=True):
            entry.labels = labels
            _renumber(entry, numbers)
            if self._gallery and self._method == "joint":
                self._sights[entry] = sights_of(programme.tracks, tracks)
        return memory

    def _name_copy(self, engine: Engine, copy: Entry, original: Entry, memory: Gallery) -> None:
        mine, theirs = _programme(copy), _programme(original)
        same = mine.dialogue.lines == theirs.dialogue.lines and not (mine.corrections or theirs.corrections)
        if same and len(mine.tracks) == len(original.labels.tracks):
            copy.labels = original.labels
            return
        self._name_group(engine, [copy], memory)
        # That naming is not remembered, so its people take their numbers from the original's.
        pairs = zip(copy.labels.tracks, original.labels.tracks, strict=False)
        numbers = {own.person: same.person for own, same in pairs if same.person != NOT_A_FACE}
        one_each = {own: same for same, own in {same: own for own, same in numbers.items()}.items()}
        _renumber(copy, defaultdict(lambda: next(self._unkept), one_each))

    def _keep(self, before: Gallery, after: Gallery, models: dict[str, str], originals: list[Entry]) -> None:
        """Extends the gallery, and gives the labels its numbers."""
        shown = dict.fromkeys(person for entry in self._tracks for person in _people(entry))
        if gallery := self._gallery:
            with gallery.writing():
                numbers = gallery.save(before, after, models)
                for entry in originals:
                    for person, sight in self._sights.get(entry, {}).items():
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
