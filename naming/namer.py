"""The default method: groups tracks into people and names them, in one decision over all videos.

Each video is named against what the others showed, so the cost grows with their number, not its square.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from ..protocol.errors import InputError
from ..protocol.records.identities import Gallery, Labels, Programme, TrackLabel
from .appearance import ScoreCalibration, calibrate
from .assignment import ACCEPTED_CONFIDENCE, decide
from .chunk import Chunk, chunk_slices
from .clustering import agglomerate, membership
from .gallery_update import teach, unteach
from .identities import Identities
from .paper.recipes import METHODS, RECIPES
from .terms.lips import associate, speaking_tracks

_MAX_CONFIDENCE = 0.999  # A track can be wrong in ways that nothing here sees.


def name_jointly(
    programmes: Sequence[Programme], memory: Gallery | None = None
) -> tuple[list[Labels], Gallery]:
    """Labels for each programme, and the memory with what they added. `person` numbers are the memory's.

    The memory, and so the other programmes, learn each programme as it was corrected. Its own labels
    are left for `corrections.Corrector`, which serves every method and lets a correction be undone.
    """
    labels, _, memory = _name(programmes, memory or Gallery(), afresh=False)
    return labels, memory


def relearn(programme: Programme, memory: Gallery) -> tuple[list[TrackLabel], Gallery]:
    """The programme's corrected labels, and the memory with that in place of what it showed before."""
    _, (taught,), memory = _name([programme], memory, afresh=True)
    return taught, memory


def _name(
    programmes: Sequence[Programme], memory: Gallery, *, afresh: bool
) -> tuple[list[Labels], list[list[TrackLabel]], Gallery]:
    """The automatic labels, the corrected ones, and the memory. With `afresh`, all count as corrected."""
    # Seeing a video again replaces what it said, unless that would swap its names for none.
    remembered = {video_of(source) for source in memory.scales}
    textless = remembered & {p.key for p in programmes if not any(x.speaker for x in p.dialogue.lines)}
    corrected = {programme.key for programme in programmes if afresh or programme.corrections.concern_faces}
    cast, replaced = Identities(memory.people), {programme.key for programme in programmes} - textless
    for source in memory.scales:
        if video_of(source) in replaced:
            cast.withdraw(source)
        elif video_of(source) in corrected:
            unteach(cast, source)
    shown = {source: scales for source, scales in memory.scales.items() if video_of(source) not in replaced}
    elsewhere = list(shown.values())
    sightings = {p.key: associate(p.tracks, p.dialogue.lines) for p in programmes}
    sections = {
        source: Chunk(p.tracks[part], p.dialogue, sightings[p.key].of_tracks(part), elsewhere)
        for p in programmes
        for source, part in _sections_of(p)
    }
    shown = {source: section.scales for source, section in sections.items()} | shown
    scales = calibrate(shown.values())

    labels: dict[str, list[TrackLabel]] = {}
    taught: dict[str, list[TrackLabel]] = {}
    for _ in range(2 if len(sections) > 1 else 1):  # The second time, the first has heard from the last.
        for programme in programmes:
            own = {source: sections[source] for source, _ in _sections_of(programme)}
            tracks = labels[programme.key] = []
            for source, section in own.items():
                if programme.key in textless:
                    learning = Identities(cast.people.values())  # A copy, so that the memory stays as it is.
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
    return (
        named,
        [taught[p.key] for p in programmes],
        Gallery(people=list(cast.people.values()), scales=shown),
    )


def video_of(source: str) -> str:
    """The programme's key, from that of one of its sections."""
    return source.rpartition("#")[0]


def _sections_of(programme: Programme) -> Iterator[tuple[str, slice]]:
    """Each section's key in the memory, where it is called a source, and which tracks it has."""
    for index, part in enumerate(chunk_slices(len(programme.tracks))):
        yield f"{programme.key}#{index}", part


def _name_section(
    source: str, section: Chunk, cast: Identities, scales: dict[str, ScoreCalibration]
) -> list[TrackLabel]:
    numbers = list(cast.people)
    numbers = [numbers[index] for index in section.candidates([cast.whole(number) for number in numbers])]
    known = [cast.whole(number) for number in numbers]
    units = section.units(known, scales)
    groups = agglomerate(units)
    belongs = membership(units, groups)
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


logger = logging.getLogger(__name__)


def name_programmes(
    programmes: Sequence[Programme], method: str = "joint", memory: Gallery | None = None
) -> tuple[list[Labels], Gallery]:
    """Labels for each programme, from the evidence of all, and the memory with what they added.

    The paper's methods neither read the memory nor add to it, and number their people after its own.
    """
    if method not in METHODS:
        raise InputError(method, f"no such method: choose from {', '.join(METHODS)}")
    if method == "joint":
        return name_jointly(programmes, memory)
    from .paper.labelling import name_by_exemplars  # scikit-learn takes a second to load.

    memory = memory or Gallery()
    if memory.people:
        logger.warning(
            "The method %s learns from these videos alone, and leaves the gallery as it is.", method
        )
    first_person = max((person.id for person in memory.people), default=0) + 1
    return name_by_exemplars(programmes, RECIPES[method], first_person), memory
