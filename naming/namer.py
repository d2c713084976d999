"""The namer, which serves a file, a season and a live window alike.

Each programme is cut into chunks, and each chunk is named against the gallery: all that the other chunks,
and earlier runs, have shown. So the cost grows with the number of videos, and not with its square.

    chunk.py        groups tracks into sub-clusters, and asks each term for its evidence
    clustering.py   agglomerates those, together with the gallery's people, into persons
    assignment.py   gives each name to one person, with a confidence for each track

What the chunk showed of each person then goes into the gallery as a prototype, in place of whatever that
chunk showed before. With several chunks this is done twice, so that the first has heard from the last.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from ..dialogue.cast import names_nobody
from ..protocol.errors import InputError
from ..protocol.records import Array
from ..protocol.records.identities import (
    DistanceStatistics,
    Gallery,
    Labels,
    Programme,
    TrackLabel,
    TurnLabel,
)
from .appearance import Scales, calibrate
from .assignment import assign
from .association import speaking_tracks
from .chunk import Chunk, Model, chunk_slices
from .clustering import agglomerate, membership
from .identities import Identities, video_of
from .known_straps import role_of, spelt_as_known
from .paper.recipes import METHODS, RECIPES
from .parameters import Grouping
from .speakers import find_speakers, voices_source
from .straps import offers_names
from .voices import voice_pieces

_MAX_CONFIDENCE = 0.999  # A track can be wrong in ways that nothing here sees.
_MANY_PIECES = 20
_LEAST_DOUBT_KEPT = 0.15
_SURELY_OWNED = 0.9
_MAX_OFFERED = 0.45  # So that an offer never keeps a name on air.


class Named(NamedTuple):
    labels: list[Labels]  # For each programme. Its corrections are left for `corrections.Corrector`.
    gallery: Gallery  # With what the programmes added. It numbers the people.


class Namer(Model):
    def name(
        self, programmes: Sequence[Programme], gallery: Gallery | None = None, method: str = "joint"
    ) -> Named:
        """Labels for each programme, from the evidence of all. The paper's methods use no gallery."""
        gallery = gallery or Gallery()
        if method not in METHODS:
            raise InputError(method, f"no such method: choose from {', '.join(METHODS)}")
        if method == "joint":
            return self._name_jointly(programmes, gallery)
        from .paper.labelling import name_by_exemplars  # scikit-learn takes a second to load.

        first_person = max((person.id for person in gallery.people), default=0) + 1
        labels = name_by_exemplars(programmes, RECIPES[method], self, first_person)
        return Named(labels, gallery)

    def _name_jointly(self, programmes: Sequence[Programme], gallery: Gallery) -> Named:
        # Seeing a video again replaces what it said, unless that would swap its names for none.
        remembered = {video_of(source) for source in gallery.scales}
        textless = remembered & {programme.key for programme in programmes if not offers_names(programme)}
        people, replaced = Identities(gallery.people), {programme.key for programme in programmes} - textless
        for source in gallery.scales:
            if video_of(source) in replaced:
                people.withdraw(source)
        shown = {source: each for source, each in gallery.scales.items() if video_of(source) not in replaced}
        associations = {programme.key: self.associate(programme) for programme in programmes}
        chunks = {
            source: Chunk(programme, part, associations[programme.key], self, list(shown.values()))
            for programme in programmes
            for source, part in _sources_of(programme)
        }
        shown = {source: chunk.scales for source, chunk in chunks.items()} | shown
        scales = calibrate(shown.values(), self.parameters)

        labels: dict[str, list[TrackLabel]] = {}
        speakers: dict[str, list[TurnLabel]] = {}
        for _ in range(2 if len(chunks) > 1 else 1):
            for programme in programmes:
                own = {source: chunks[source] for source, _ in _sources_of(programme)}
                tracks = labels[programme.key] = []
                teaches = programme.key not in textless
                learning = people if teaches else Identities(people.people.values())
                if teaches:
                    people.withdraw(voices_source(programme.key))
                for source, chunk in own.items():
                    if teaches:
                        people.withdraw(source)
                    tracks += _name_chunk(source, chunk, learning, scales)
                speakers[programme.key] = find_speakers(
                    programme, associations[programme.key], tracks, learning, self.parameters
                )
                if voice_pieces(programme):
                    shown.setdefault(voices_source(programme.key), DistanceStatistics())

        named = []
        for programme in programmes:
            names = [label.name for label in labels[programme.key]]
            line_tracks = speaking_tracks(associations[programme.key], programme.dialogue.lines, names)
            named.append(
                Labels(
                    tracks=labels[programme.key], line_tracks=line_tracks, speakers=speakers[programme.key]
                )
            )
        learnt = Gallery(people=list(people.people.values()), scales=shown)
        return Named(named, learnt)


def _sources_of(programme: Programme) -> Iterator[tuple[str, slice]]:
    """Each chunk's key in the gallery, and which tracks it has."""
    for index, part in enumerate(chunk_slices(len(programme.tracks))):
        yield f"{programme.key}#{index}", part


def _name_chunk(source: str, chunk: Chunk, identities: Identities, scales: Scales) -> list[TrackLabel]:
    numbers = list(identities.people)
    numbers = [numbers[index] for index in chunk.candidates(list(map(identities.whole, numbers)))]
    known = list(map(identities.whole, numbers))
    chunk = spelt_as_known(chunk, known, scales)
    units = chunk.units(known, scales)
    clusters = agglomerate(units)
    belongs, chunk = membership(units, clusters), chunk.clustered(clusters[: chunk.count])
    names, beliefs, owned, reasons = assign(units, clusters, belongs, chunk, known)
    beliefs = _calibrated(beliefs, owned, clusters, chunk, units.grouping)
    given = {person.name for person in known}
    beliefs[:, [names_nobody(name) and name not in given for name in names]] = 0

    # A sub-cluster that could as well be someone else stands alone, and stays out of the person's prototype.
    rows, alone = np.arange(chunk.count), len(clusters) + np.arange(chunk.count)
    groups = np.where(belongs[rows, clusters[rows]] > 0.5, clusters[rows], alone)
    labels = [TrackLabel(person=0) for _ in rows]
    if names:
        best, confidence = beliefs[rows].argmax(axis=1), beliefs[rows].max(axis=1)
        accepted, owners = confidence >= units.grouping.accepted, owned.argmax(axis=0)[best]
        # One person has one name: those who take it join its owner, and those in doubt leave.
        named = [*owners[accepted], *np.flatnonzero(owned.max(axis=1) > _SURELY_OWNED)]
        groups = np.where(accepted, owners, np.where(np.isin(groups, named), alone, groups))
        for row in np.flatnonzero(confidence).tolist():
            why = {term: round(float(each[owners[row], best[row]]), 2) for term, each in reasons.items()}
            labels[row] = TrackLabel(
                person=0,
                guess=names[best[row]],
                confidence=float(confidence[row]),
                accepted=bool(accepted[row]),
                reasons={term: ratio for term, ratio in why.items() if ratio},
            )
    for term in chunk.by_term:
        for row, (name, probability) in term.offers().items():
            if labels[row].confidence < (probability := min(probability, _MAX_OFFERED)):
                labels[row] = TrackLabel(person=0, guess=name, confidence=probability)

    people: dict[int, int | None] = dict(zip(clusters[chunk.count :].tolist(), numbers, strict=True))
    for group in dict.fromkeys(groups[chunk.subcluster_of].tolist()):  # In order of first appearance.
        prototype = chunk.prototype(np.flatnonzero(groups == group))
        people[group] = number = identities.add(people.get(group), source, prototype)
        for row in np.flatnonzero(groups == group).tolist():
            labels[row].role = role_of(labels[row].name, prototype, identities.whole(number))
    return [replace(labels[row], person=people[int(groups[row])]) for row in chunk.subcluster_of.tolist()]


def _calibrated(beliefs: Array, owned: Array, clusters: Array, chunk: Chunk, grouping: Grouping) -> Array:
    """The fitted calibration, held back where this chunk is unlike the programmes that it was fitted to."""
    slope, offset = grouping.calibration
    # The offset makes up for people who are left in many pieces, which a short clip's are not.
    offset *= min(len(clusters) / _MANY_PIECES, 1)
    # In a scripted drama, a face in doubt is probably one of the cast. Elsewhere it may well be a stranger.
    if not np.isfinite(chunk.line_counts).any():
        offset *= np.average(owned.sum(axis=1)[clusters[: chunk.count]], weights=chunk.seconds + 1e-6) ** 2
    calibrated = expit(slope * logit(beliefs.clip(1e-9, _MAX_CONFIDENCE)) + offset)
    # Calibration cannot make a name's owner any surer, nor a long shot sure.
    most = np.maximum(beliefs, owned[clusters[: chunk.count]].max(axis=0))
    most = np.minimum(most, 1 - (1 - beliefs) * _LEAST_DOUBT_KEPT)
    return np.minimum(calibrated, most).clip(0, _MAX_CONFIDENCE)
