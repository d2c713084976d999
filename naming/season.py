"""Names every video of a season from the evidence of all, a few videos at a time.

Only one group of videos is in memory at once. The rest of the season is present as the gallery, to which
each group adds. The groups are gone through twice, so that the first has heard from the last. Of several
copies of one video only one is learnt from, and a video that fails is left out without stopping the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from ..protocol.records.identities import NOT_A_FACE, Gallery, Labels, Programme, Sight, sights_of
from .identities import keep_numbers
from .namer import Namer

GROUP_TRACKS = 4000  # About two episodes, or 150 MB.


@dataclass(eq=False)
class SeasonVideo:
    key: str  # Copies of one video share it.
    track_count: int
    named_lines: int
    load: Callable[[], Programme]
    guard: Callable[[], AbstractContextManager[object]]  # Its block deals with this video's failure.
    # Filled in by `name_season`. People whom the gallery does not hold have negative numbers.
    labels: Labels | None = None
    sights: dict[int, Sight] = field(default_factory=dict)
    original: "SeasonVideo | None" = None  # If it is a copy.
    failed: bool = False

    @property
    def people(self) -> list[int]:
        return [
            label.person
            for label in (self.labels.tracks if self.labels else ())
            if label.person != NOT_A_FACE
        ]

    def renumber(self, numbers: Mapping[int, int]) -> None:
        if self.labels:
            tracks = [
                label if label.person == NOT_A_FACE else replace(label, person=numbers[label.person])
                for label in self.labels.tracks
            ]
            self.labels = replace(self.labels, tracks=tracks)


def name_season(
    videos: Sequence[SeasonVideo], gallery: Gallery, method: str, advance: Callable[[float], object]
) -> Gallery:
    """Gives each video its `labels`, and returns the gallery with what they added.

    `advance` is told of each further share of the work done.
    """
    season, originals = _Season(method), {}
    for video in videos:  # Of copies, the one with the most named lines speaks for all.
        originals[video.key] = max(originals.get(video.key, video), video, key=lambda each: each.named_lines)
    groups = list(_groups(list(originals.values())))
    groups += groups[:-1] if method == "joint" else []
    for group in groups:
        gallery = season.name_sparing_the_rest([video for video in group if not video.failed], gallery)
        advance(1 / len(groups))
    for video in videos:
        if (original := originals[video.key]) is not video:
            video.original = original
            with video.guard():
                season.name_copy(video, original, gallery)
    return gallery


def _groups(videos: Sequence[SeasonVideo]) -> Iterator[list[SeasonVideo]]:
    group: list[SeasonVideo] = []
    for video in videos:
        if group and sum(each.track_count for each in (*group, video)) > GROUP_TRACKS:
            yield group
            group = []
        group.append(video)
    if group:
        yield group


class _Season:
    def __init__(self, method: str) -> None:
        self._namer, self._method = Namer(), method
        self._unkept_number = count(-2, -1).__next__

    def name_sparing_the_rest(self, group: list[SeasonVideo], gallery: Gallery) -> Gallery:
        if len(group) > 1:
            with suppress(Exception):  # Alone, the video at fault raises it again.
                return self._name(group, gallery)
        for video in group:
            video.failed, video.labels = True, None
            with video.guard():
                gallery, video.failed = self._name([video], gallery), False
        return gallery

    def name_copy(self, copy: SeasonVideo, original: SeasonVideo, gallery: Gallery) -> None:
        mine, theirs = copy.load(), original.load()
        same = mine.dialogue.lines == theirs.dialogue.lines and not (mine.corrections or theirs.corrections)
        if same and original.labels and len(mine.tracks) == len(original.labels.tracks):
            copy.labels = original.labels
            return
        self._name([copy], gallery)
        # That naming is not remembered, so its people take their numbers from the original's.
        votes = {person: Counter[int]() for person in copy.people}
        for own, number in zip(copy.people, original.people, strict=False):
            votes[own][number] += 1
        copy.renumber(keep_numbers(votes, {}, self._unkept_number))
        copy.sights = {}

    def _name(self, group: list[SeasonVideo], gallery: Gallery) -> Gallery:
        programmes = [video.load() for video in group]
        named = self._namer.name(programmes, gallery, self._method)
        numbers = defaultdict(self._unkept_number, {known.id: known.id for known in named.gallery.people})
        for video, programme, labels, taught in zip(
            group, programmes, named.labels, named.taught, strict=True
        ):
            video.labels, video.sights = labels, sights_of(programme.tracks, taught) if taught else {}
            video.renumber(numbers)
        return named.gallery
