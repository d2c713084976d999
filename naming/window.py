"""Names a window of tracks by the ordinary method, keeping numbers and names steady from call to call."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..protocol.records.identities import DistanceStatistics, Programme, Prototype, TrackLabel
from .identities import keep_numbers, video_of
from .live_gallery import LiveGallery, pooled_scales

_WINDOW = "window"
_HELD_CONFIDENCE = 0.5  # A name that is on air stays there until it is less likely than not.


class WindowNames(NamedTuple):
    labels: list[TrackLabel]
    prototypes: dict[int, Prototype]  # What the window shows of each person.
    scales: DistanceStatistics


def name_window(window: Programme, told: Sequence[TrackLabel], gallery: LiveGallery) -> WindowNames:
    """`told` is each track's label so far. The gallery is left as it is."""
    if not window.tracks:
        return WindowNames([], {}, DistanceStatistics())
    window = replace(window, key=_WINDOW, observations=window.respelt(gallery.spelt).observations)
    names = {line.speaker for line in window.dialogue.lines} | {each.name for each in window.observations}
    known = gallery.shortlist(window.tracks, [label.person for label in told], names - {None})
    (named,), after, _ = gallery.namer.name([window], known)

    votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for track, old, new in zip(window.tracks, told, named.tracks, strict=True):
        votes[new.person][old.person] += len(track.times_s)
    settled = {person.id: person.id for person in known.people}
    numbers = keep_numbers(votes, settled, gallery.new_person, barred=gallery.identities.people)
    labels = [
        replace(
            new,
            person=numbers[new.person],
            accepted=new.accepted or (new.guess == old.name and new.confidence >= _HELD_CONFIDENCE),
        )
        for old, new in zip(told, named.tracks, strict=True)
    ]
    prototypes = {
        numbers[person.id]: prototype
        for person in after.people
        for source, prototype in person.prototypes.items()
        if video_of(source) == _WINDOW and prototype.descriptors
    }
    scales = pooled_scales(each for source, each in after.scales.items() if video_of(source) == _WINDOW)
    return WindowNames(labels, prototypes, scales)
