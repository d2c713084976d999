"""Names a window of tracks by the ordinary method, keeping numbers and names steady from call to call."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import DistanceStatistics, Programme, Prototype, TrackLabel
from .live_gallery import LiveGallery, pooled_scales
from .namer import name_jointly, video_of

_WINDOW = "window"
_HELD_CONFIDENCE = 0.5  # A name that is on air stays there until it is less likely than not.


class WindowNames(NamedTuple):
    labels: list[TrackLabel]
    portraits: dict[int, Prototype]  # What the window shows of each person.
    scales: DistanceStatistics


def name_window(
    tracks: Sequence[Track], told: Sequence[TrackLabel], dialogue: Dialogue, knowledge: LiveGallery
) -> WindowNames:
    """`told` is each track's label so far. The knowledge is left as it is."""
    if not tracks:
        return WindowNames([], {}, DistanceStatistics())
    names = {line.speaker for line in dialogue.lines if line.speaker}
    known = knowledge.shortlist(tracks, [label.person for label in told], names)
    numbered = [replace(track, id=index) for index, track in enumerate(tracks)]
    (named,), after = name_jointly([Programme(_WINDOW, numbered, dialogue)], known)

    numbers = {person.id: person.id for person in known.people}
    votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for track, old, new in zip(tracks, told, named.tracks, strict=True):
        votes[new.person][old.person] += len(track.times_s)
    # Someone new keeps the number that most of their frames have had, unless that is another's.
    claims = [(frames, group, number) for group, each in votes.items() for number, frames in each.items()]
    for _, group, number in sorted(claims, key=lambda claim: -claim[0]):
        if group not in numbers and number not in knowledge.cast.people and number not in numbers.values():
            numbers[group] = number
    numbers |= {group: knowledge.new_person() for group in votes if group not in numbers}

    labels = [
        replace(
            new,
            person=numbers[new.person],
            accepted=new.accepted or (new.guess == old.name and new.confidence >= _HELD_CONFIDENCE),
        )
        for old, new in zip(told, named.tracks, strict=True)
    ]
    portraits = {
        numbers[person.id]: portrait
        for person in after.people
        for source, portrait in person.portraits.items()
        if video_of(source) == _WINDOW and portrait.descriptors
    }
    scales = pooled_scales(each for source, each in after.scales.items() if video_of(source) == _WINDOW)
    return WindowNames(labels, portraits, scales)
