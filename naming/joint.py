"""The default method: groups tracks into people and names them, in one decision over all videos.

Each video is named against what the others showed, so the cost grows with their number, not its square.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..protocol.labels import Labels, TrackLabel
from ..protocol.people import Memory
from ..protocol.programme import Programme
from .cast import Cast
from .deciding import ACCEPTED_CONFIDENCE, decide
from .grouping import belonging, gather
from .likeness import Scale, settle_scales
from .section import Section, section_slices
from .sightings import find_sightings, speaking_tracks
from .teaching import teach, unteach

_MAX_CONFIDENCE = 0.999  # A track can be wrong in ways that nothing here sees.


def name_jointly(
    programmes: Sequence[Programme], memory: Memory | None = None
) -> tuple[list[Labels], Memory]:
    """Labels for each programme, and the memory with what they added. `person` numbers are the memory's.

    The memory, and so the other programmes, learn each programme as it was corrected. Its own labels
    are left for `corrections.Corrector`, which serves every method and lets a correction be undone.
    """
    labels, _, memory = _name(programmes, memory or Memory(), afresh=False)
    return labels, memory


def relearn(programme: Programme, memory: Memory) -> tuple[list[TrackLabel], Memory]:
    """The programme's corrected labels, and the memory with that in place of what it showed before."""
    _, (taught,), memory = _name([programme], memory, afresh=True)
    return taught, memory


def _name(
    programmes: Sequence[Programme], memory: Memory, *, afresh: bool
) -> tuple[list[Labels], list[list[TrackLabel]], Memory]:
    """The automatic labels, the corrected ones, and the memory. With `afresh`, all count as corrected."""
    # Seeing a video again replaces what it said, unless that would swap its names for none.
    remembered = {video_of(source) for source in memory.scales}
    textless = remembered & {p.key for p in programmes if not any(x.speaker for x in p.dialogue.lines)}
    corrected = {programme.key for programme in programmes if afresh or programme.corrections.concern_faces}
    cast, replaced = Cast(memory.people), {programme.key for programme in programmes} - textless
    for source in memory.scales:
        if video_of(source) in replaced:
            cast.withdraw(source)
        elif video_of(source) in corrected:
            unteach(cast, source)
    shown = {source: scales for source, scales in memory.scales.items() if video_of(source) not in replaced}
    elsewhere = list(shown.values())
    sightings = {p.key: find_sightings(p.tracks, p.dialogue.lines) for p in programmes}
    sections = {
        source: Section(p.tracks[part], p.dialogue, sightings[p.key].of_tracks(part), elsewhere)
        for p in programmes
        for source, part in _sections_of(p)
    }
    shown = {source: section.scales for source, section in sections.items()} | shown
    scales = settle_scales(shown.values())

    labels: dict[str, list[TrackLabel]] = {}
    taught: dict[str, list[TrackLabel]] = {}
    for _ in range(2 if len(sections) > 1 else 1):  # The second time, the first has heard from the last.
        for programme in programmes:
            own = {source: sections[source] for source, _ in _sections_of(programme)}
            tracks = labels[programme.key] = []
            for source, section in own.items():
                if programme.key in textless:
                    learning = Cast(cast.people.values())  # A copy, so that the memory stays as it is.
                else:
                    learning = cast
                    cast.withdraw(source)
                tracks += _name_section(source, section, learning, scales)
            taught[programme.key] = (
                teach(cast, programme, own, tracks) if programme.key in corrected else tracks
            )

    named = []
    for programme in programmes:
        tracks = labels[programme.key]
        names = [label.name for label in tracks]
        line_tracks = speaking_tracks(sightings[programme.key], programme.dialogue.lines, names)
        named.append(Labels(tracks=tracks, line_tracks=line_tracks))
    return named, [taught[p.key] for p in programmes], Memory(people=list(cast.people.values()), scales=shown)


def video_of(source: str) -> str:
    """The programme's key, from that of one of its sections."""
    return source.rpartition("#")[0]


def _sections_of(programme: Programme) -> Iterator[tuple[str, slice]]:
    """Each section's key in the memory, where it is called a source, and which tracks it has."""
    for index, part in enumerate(section_slices(len(programme.tracks))):
        yield f"{programme.key}#{index}", part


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
