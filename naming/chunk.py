"""A chunk is up to 2,500 consecutive tracks of one video, reduced to sub-clusters and their evidence.

Within a chunk every track is compared with every other. Between chunks, and between videos, only
prototypes travel. Building a chunk takes three steps: its tracks are grouped into sub-clusters by
appearance, each term gives its evidence on those, and the sub-clusters that clearly share a name then show
how far apart one person's faces lie. `units` lays all that out for clustering, beside the known people.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from math import inf
from pkgutil import resolve_name

import numpy as np
from msgspec import structs

from ..protocol.evidence import EVIDENCE, EvidenceKind
from ..protocol.records import Array
from ..protocol.records.identities import DistanceStatistics, Programme, Prototype, Subcluster, summed
from .appearance import (
    Described,
    ScoreCalibration,
    Support,
    both_dressed,
    calibrate,
    describe_tracks,
    find_subclusters,
    in_other_clothes,
    on_screen_together,
    pooled,
    similarity,
    spread_of,
    squared_distances,
    stacked,
)
from .association import Associations, associate
from .clustering import Pair, Units, indicator, name_beliefs
from .identities import is_established
from .parameters import Parameters, shipped_parameters
from .terms import Scope, Term

_CHUNK_TRACKS = 2500
_CANDIDATES = 100  # This many of the most seen known people are always compared.
_KEPT_SUBCLUSTERS = 8  # In a prototype.


class Model:
    """The terms, and the parameters. By default, the registered and the shipped ones."""

    def __init__(
        self, parameters: Parameters | None = None, evidence: Sequence[EvidenceKind] = EVIDENCE
    ) -> None:
        self.parameters = parameters or shipped_parameters()
        self.terms: list[type[Term]] = [resolve_name(kind.term) for kind in evidence]

    def associate(self, programme: Programme) -> Associations:
        return associate(programme, self.parameters)


def chunk_slices(track_count: int) -> list[slice]:
    count = -(-track_count // _CHUNK_TRACKS)
    return [slice(track_count * index // count, track_count * (index + 1) // count) for index in range(count)]


class Chunk:
    """One `part` of a programme's tracks. `elsewhere` is what other videos showed of the distances."""

    def __init__(
        self,
        programme: Programme,
        part: slice,
        associations: Associations,
        model: Model,
        elsewhere: Sequence[DistanceStatistics] = (),
    ) -> None:
        self._model, self.parameters, tracks = model, model.parameters, programme.tracks[part]
        self._pairs = on_screen_together(tracks)
        self._by_track, self.scales = describe_tracks(tracks, self._pairs, self.parameters)
        scales = calibrate([self.scales, *elsewhere], self.parameters)
        subcluster_of = find_subclusters(self._by_track, scales, self._pairs, len(tracks), self.parameters)
        own = structs.replace(programme, tracks=tracks)
        self._pool(Scope(own, subcluster_of, associations.of_tracks(part), self.parameters))
        self._learn_scales()

    def regrouped(self, subcluster_of: Array, programme: Programme) -> "Chunk":
        """The same tracks in other sub-clusters. The programme must be the same, but for its names."""
        other, own = copy(self), structs.replace(programme, tracks=self._scope.programme.tracks)
        other._pool(replace(self._scope, programme=own, subcluster_of=subcluster_of))
        return other

    def similarity(self, first: Array, second: Array, scales: dict[str, ScoreCalibration]) -> Array:
        """Between two sets of tracks."""
        kinds = self._by_track.items()
        one, other = (
            {k: Described(d.means[rows], d.weights[rows]) for k, d in kinds} for rows in (first, second)
        )
        return similarity(one, other, scales, (len(first), len(second)))

    def weight(self, term: Term) -> float:
        return self.parameters.weights.get(term.key, 1.0)

    def _pool(self, scope: Scope) -> None:
        """Sums up each sub-cluster's tracks."""
        self._scope, self.subcluster_of, self.count, p = (
            scope,
            scope.subcluster_of,
            scope.count,
            self.parameters,
        )
        self._described = {
            k: pooled(each, scope.subcluster_of, self.count) for k, each in self._by_track.items()
        }
        self._ask_terms()

        starts_s, ends_s = scope.spans_s
        times_s = (starts_s + ends_s) / 2
        self.seconds = np.bincount(self.subcluster_of, ends_s - starts_s)
        self._together = np.zeros((self.count, self.count), np.float32)
        np.add.at(self._together, tuple(self.subcluster_of[self._pairs]), 1)
        self._together += self._together.T
        members = indicator(self.subcluster_of)
        gaps_s = np.abs(np.subtract.outer(*[times_s.astype(np.float32)] * 2))
        self._in_one_scene = members.T @ (gaps_s < p.one_scene_s).astype(np.float32) @ members
        self._one_costume = np.minimum(
            members.T @ np.exp(-((gaps_s / p.costume_s) ** 2).clip(0, 30)) @ members, 1
        )

    def _ask_terms(self) -> None:
        """Each term is asked twice: alone, and then in the light of all the first answers."""
        terms = [kind(self._scope) for kind in self._model.terms]
        lines = summed(term.candidates() for term in terms)
        self.names = names = sorted(lines)
        self.line_counts = np.array([lines.get(name, inf) for name in names], float)
        self._name_odds = np.full(len(names), self.parameters.cast_odds / max(len(names), 1))
        nothing = np.zeros((self.count, len(names)))
        self.by_term = {term: term.for_names(names) for term in terms}  # Unweighted.
        beliefs = name_beliefs(
            sum((self.weight(t) * e for t, e in self.by_term.items()), nothing), self._name_odds
        )
        self.by_term |= {term: again for term in terms if (again := term.refined(names, beliefs)) is not None}
        self.evidence = sum((self.weight(term) * each for term, each in self.by_term.items()), nothing)
        self.in_view = sum((term.in_view(names, each) for term, each in self.by_term.items()), nothing)

    def candidates(self, known: Sequence[Prototype]) -> list[int]:
        """The known people worth a full comparison: the most seen, and the nearest to each sub-cluster."""
        chosen = set(sorted(range(len(known)), key=lambda index: -known[index].seconds)[:_CANDIDATES])
        kind = "embedding" if "embedding" in self._described else "hog_frontal"
        having = np.flatnonzero([kind in person.descriptors for person in known])
        if len(known) > _CANDIDATES and len(having) and kind in self._described:
            theirs = np.array([known[index].descriptors[kind] for index in having.tolist()])
            chosen.update(
                having[squared_distances(self._described[kind].means, theirs).argmin(axis=1)].tolist()
            )
        return sorted(chosen)

    def units(self, known: Sequence[Prototype], scales: dict[str, ScoreCalibration]) -> Units:
        """These sub-clusters, followed by people known from elsewhere."""
        total = self.count + len(known)
        kinds = [kind for kind in self._described if kind in scales and kind != "clothes"]
        grams = np.zeros((len(kinds), total, total), np.float32)
        weights, counts = support = np.zeros((2, len(kinds), total), np.float32)
        for index, kind in enumerate(kinds):
            means, own_weights = self._described[kind]
            blank: Array = np.zeros(means.shape[1], np.float32)
            means = np.vstack([means, *(person.descriptors.get(kind, blank) for person in known)])
            weights[index] = [*own_weights, *(person.weights.get(kind, 0) for person in known)]
            counts[index] = [*(own_weights > 0), *(person.counts.get(kind, 0) for person in known)]
            # Distances do not depend on the origin, and rounding hurts least near the middle.
            weighted = (means - means[weights[index].argmax()]) * weights[index, :, None]
            grams[index] = weighted @ weighted.T
        # The last column is any name that is not in play here. A bit part has no claim on its name, which
        # the next episode may give to someone else, but is unlikely to return under another.
        p = self.parameters
        evidence, given = np.zeros((2, total, len(self.names) + 1))
        evidence[: self.count, :-1] = self.evidence
        for row, person in enumerate(known, self.count):
            if person.name:
                given[row, self.names.index(person.name) if person.name in self.names else -1] = 1
                continue
            claims = person.total_evidence(p.weights)
            if is_established(person, p):
                evidence[row, :-1] = [claims.get(name, 0) for name in self.names]
            elsewhere = max((ratio for name, ratio in claims.items() if name not in self.names), default=0)
            evidence[row, -1] = max(elsewhere, 0) - np.log(p.other_name_odds) * (elsewhere > p.has_name)
        pairs = np.zeros((len(Pair), total, total), np.float32)
        own = pairs[:, : self.count, : self.count]
        own[Pair.TOGETHER], own[Pair.IN_ONE_SCENE] = self._together, self._in_one_scene
        own[Pair.CLOTHES], own[Pair.CLOTHES_COUNT] = self._clothes(scales)
        pairs[Pair.RECALLED, : self.count, self.count :] = self._recalled(known, scales)
        pairs[Pair.RECALLED] += pairs[Pair.RECALLED].T
        for term in self.by_term:
            if (ratios := term.for_pairs(known)) is not None:
                pairs[Pair.TERMS] += self.weight(term) * ratios
        return Units(
            grams=grams,
            support=support,
            scales=[scales[kind] for kind in kinds],
            evidence=evidence,
            given=given,
            parameters=p,
            name_odds=np.append(self._name_odds, p.other_name_odds if self.names else 1),
            subclusters=(np.arange(total) < self.count).astype(np.float32),
            pairs=pairs,
            known=np.arange(total) >= self.count,
        )

    def prototype(self, subclusters: Array) -> Prototype:
        """The person who has these sub-clusters, as the memory keeps them."""
        descriptors, weights, counts = {}, {}, {}
        for kind, (means, worth) in self._described.items():
            if kind != "clothes" and worth[subclusters].any():
                weights[kind], counts[kind] = (
                    float(worth[subclusters].sum()),
                    np.count_nonzero(worth[subclusters]),
                )
                descriptors[kind] = (worth[subclusters] @ means[subclusters] / weights[kind]).astype(
                    np.float32
                )
        evidence = {
            term.key: dict(zip(self.names, ratios[subclusters].sum(axis=0).tolist(), strict=True))
            for term, ratios in self.by_term.items()
            if self.names
        }
        seconds = float(self.seconds[subclusters].sum())
        longest = subclusters[np.argsort(-self.seconds[subclusters], kind="stable")[:_KEPT_SUBCLUSTERS]]
        return Prototype(
            descriptors=descriptors,
            weights=weights,
            counts=counts,
            seconds=seconds,
            evidence=evidence,
            subclusters=[self._subcluster(subcluster) for subcluster in longest],
        )

    def _subcluster(self, subcluster: int) -> Subcluster:
        kinds = self._described.items()
        descriptors = {
            kind: means[subcluster].astype(np.float16) for kind, (means, worth) in kinds if worth[subcluster]
        }
        return Subcluster(descriptors=descriptors, seconds=float(self.seconds[subcluster]))

    def _recalled(self, known: Sequence[Prototype], scales: dict[str, ScoreCalibration]) -> Array:
        """(sub-clusters, known) log-likelihood ratios. A series returns to its sets, cameras and costumes."""
        p, ratios = self.parameters, np.zeros((len(known), self.count), np.float32)
        subclusters = [subcluster.descriptors for person in known for subcluster in person.subclusters]
        if subclusters:
            theirs = stacked(subclusters, self._described)
            near = similarity(theirs, self._described, scales, (len(subclusters), self.count))
            near = np.where(in_other_clothes(theirs, self._described, scales, p.recalled_clothes), 0, near)
            if "embedding" not in theirs:
                near -= p.bare_doubt * ~both_dressed(theirs, self._described)
            owners = np.repeat(np.arange(len(known)), [len(person.subclusters) for person in known])
            np.maximum.at(ratios, owners, p.recall * (near - p.recall_from))
        return ratios.T

    def _clothes(self, scales: dict[str, ScoreCalibration]) -> Array:
        """People change their clothes, so these count only between sub-clusters that are near in time."""
        if "clothes" not in self._described or "clothes" not in scales:
            return np.zeros((2, self.count, self.count))
        means, weights = self._described["clothes"]
        near = self._one_costume * np.outer(weights > 0, weights > 0)
        support = np.array([weights, weights > 0])
        distances = squared_distances(means, means)
        ratios = scales["clothes"].one_person(distances, Support(*support[..., None]), Support(*support))
        return np.array([near * ratios, near])

    def _learn_scales(self) -> None:
        """The names say which sub-clusters are one person without seeing them, so they judge each kind."""
        beliefs = name_beliefs(self.evidence, self._name_odds)[:, :-1]
        same = np.triu(beliefs @ beliefs.T > 0.8, 1)
        for kind, scale in calibrate([self.scales], self.parameters).items():
            means, weights = self._described[kind]
            wanted = same & (self._one_costume > 0.5) if kind == "clothes" else same
            first, second = (wanted & np.outer(weights > 0, weights > 0)).nonzero()
            noise = (1 / weights[first] + 1 / weights[second]) / 2
            self.scales.same[kind] = spread_of(
                squared_distances(means, means)[first, second] / noise / scale.apart
            )
