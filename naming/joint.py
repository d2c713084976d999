"""The default method: groups tracks into people and names them, in one decision over all videos.

Each video is named against what the others showed, so the cost grows with their number, not its square.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..protocol.analysis import Track
from ..protocol.labels import Labels, TrackLabel
from ..protocol.people import Memory
from ..protocol.programme import Programme
from .cast import Cast
from .deciding import decide
from .evidence import find_sightings, speaking_tracks
from .grouping import belonging, gather
from .likeness import Scale, settle_scales
from .section import Section

ACCEPTED_CONFIDENCE = 0.7
_SECTION_TRACKS = 2500  # A section compares all its tracks with each other.
_MAX_CONFIDENCE = 0.999  # A track can be wrong in ways that nothing here sees.


def name_jointly(
    programmes: Sequence[Programme], memory: Memory | None = None
) -> tuple[list[Labels], Memory]:
    """Labels for each programme, and the memory with what they added. `person` numbers are the memory's."""
    memory = memory or Memory()
    # Seeing a video again replaces what it said, unless that would swap its names for none.
    remembered = {video_of(source) for source in memory.scales}
    kept = {p.key for p in programmes if p.key in remembered and not any(x.speaker for x in p.dialogue.lines)}
    cast, replaced = Cast(memory.people), {programme.key for programme in programmes} - kept
    for source in memory.scales:
        if video_of(source) in replaced:
            cast.withdraw(source)
    seen = {source: scales for source, scales in memory.scales.items() if video_of(source) not in replaced}
    elsewhere = list(seen.values())
    sections = {
        source: Section(tracks, programme.dialogue, elsewhere)
        for programme in programmes
        for source, tracks in _sections_of(programme)
    }
    seen = {source: section.scales for source, section in sections.items()} | seen
    scales = settle_scales(seen.values())

    labels: dict[str, list[TrackLabel]] = {}
    for _ in range(2 if len(sections) > 1 else 1):  # The second time, the first has heard from the last.
        for source, section in sections.items():
            learning = Cast(cast.people.values()) if video_of(source) in kept else cast
            if learning is cast:
                cast.withdraw(source)
            labels[source] = _name_section(source, section, learning, scales)

    named = []
    for programme in programmes:
        tracks = [label for source, _ in _sections_of(programme) for label in labels[source]]
        lines = programme.dialogue.lines
        sightings = find_sightings(programme.tracks, lines)
        line_tracks = speaking_tracks(sightings, lines, [label.name for label in tracks])
        named.append(Labels(tracks=tracks, line_tracks=line_tracks))
    return named, Memory(people=list(cast.people.values()), scales=seen)


def video_of(source: str) -> str:
    """The programme's key, from that of one of its sections."""
    return source.rpartition("#")[0]


def _sections_of(programme: Programme) -> Iterator[tuple[str, Sequence[Track]]]:
    total = len(programme.tracks)
    count = -(-total // _SECTION_TRACKS)
    for index in range(count):
        yield (
            f"{programme.key}#{index}",
            programme.tracks[total * index // count : total * (index + 1) // count],
        )


def _name_section(source: str, section: Section, cast: Cast, scales: dict[str, Scale]) -> list[TrackLabel]:
    numbers = list(cast.people)
    numbers = [numbers[index] for index in section.candidates([cast.whole(number) for number in numbers])]
    known = [cast.whole(number) for number in numbers]
    units = section.units(known, scales)
    groups = gather(units)
    belongs = belonging(units, groups)
    names, beliefs = decide(units, groups, belongs, section, known)

    people: dict[int, int | None] = dict(zip(groups[section.count :].tolist(), numbers, strict=True))
    # A look that could as well be someone else stands alone, and stays out of the person's portrait.
    looks = np.arange(section.count)
    groups = np.where(belongs[looks, groups[looks]] > 0.5, groups[looks], len(groups) + looks)
    for group in dict.fromkeys(groups[section.look_of].tolist()):  # In order of first appearance.
        people[group] = cast.add(people.get(group), source, section.portrait(np.flatnonzero(groups == group)))
    labels = []
    for look in section.look_of.tolist():
        label = TrackLabel(person=people[int(groups[look])] or 0)
        if names:
            best = int(beliefs[look].argmax())
            label.guess, label.confidence = names[best], min(float(beliefs[look, best]), _MAX_CONFIDENCE)
            label.accepted = label.confidence >= ACCEPTED_CONFIDENCE
        labels.append(label)
    return labels
