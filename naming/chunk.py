"""A chunk is up to 2,500 consecutive tracks of one video, reduced to sub-clusters and their evidence.

Within a chunk every track is compared with every other. Between chunks, and between videos, only
prototypes travel. Building a chunk takes three steps: its tracks are grouped into sub-clusters by
appearance, each term gives its evidence on those, and `units` lays all that out for clustering, beside the
known people.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from math import inf
from pkgutil import resolve_name

import numpy as np
from msgspec import structs

from ..dialogue.cast import is_role
from ..protocol.evidence import EVIDENCE, EvidenceKind
from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.identities import DistanceStatistics, Programme, Prototype, Subcluster, summed
from .appearance import (
    EMBEDDING,
    HOG,
    PROFILE_HOG,
    Cosines,
    Described,
    Scales,
    calibrate,
    cosines_among,
    describe_tracks,
    find_subclusters,
    is_embedded,
    joined,
    link_odds,
    on_screen_together,
    pooled,
    squared_distances,
    stacked,
)
from .association import Associations, associate
from .clustering import Pair, Size, Units, indicator, name_beliefs
from .identities import is_established
from .parameters import Parameters, shipped_parameters
from .terms import Scope, Term

_CHUNK_TRACKS = 2500
_CANDIDATES = 100  # This many of the most seen known people are always compared.
_KEPT_SUBCLUSTERS = 8  # In a prototype.
_REPEAT_GAIN = 0.5  # Four tracks of one sub-cluster are worth two faces.
_MOST_LINK = 12.0  # No pair of faces gives greater log-odds.


class Model:
    """The terms, and the parameters. By default, the registered and the shipped ones."""

    def __init__(
        self, parameters: Parameters | None = None, evidence: Sequence[EvidenceKind] = EVIDENCE
    ) -> None:
        self.parameters = parameters or shipped_parameters()
        self.terms: list[type[Term]] = [resolve_name(kind.term) for kind in evidence if kind.term]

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
        self._model, self.parameters, self._part = model, model.parameters, part
        self.tracks = tracks = programme.tracks[part]
        self._pairs = on_screen_together(tracks)
        self.by_track, self.scales = describe_tracks(tracks, self._pairs, self.parameters)
        scales = calibrate([self.scales, *elsewhere], self.parameters)
        self.cosines = cosines_among(self.by_track, scales)
        odds = link_odds(
            self.by_track, self.by_track, scales, self.cosines, same_scene(tracks, self.parameters)
        )
        self._links = np.broadcast_to(odds, (len(tracks), len(tracks)))
        least_odds, odds = self.parameters.subcluster_odds, self._links
        if is_embedded(self.cosines):
            # A sharp embedding makes a slight likeness very telling, but two bowed heads have that too.
            cosines = self.similarity(*[np.arange(len(tracks))] * 2)
            odds = np.minimum(odds, least_odds + _MOST_LINK * (cosines - self.parameters.subcluster_cosine))
        subcluster_of = find_subclusters(odds, self._pairs, least_odds)
        own = structs.replace(programme, tracks=tracks)
        self._pool(Scope(own, subcluster_of, associations.of_tracks(part), self.parameters))

    def regrouped(self, subcluster_of: Array, programme: Programme) -> "Chunk":
        """The same tracks in other sub-clusters. The programme must be the same, but for its names."""
        other, own = copy(self), structs.replace(programme, tracks=self._scope.programme.tracks)
        other._pool(replace(self._scope, programme=own, subcluster_of=subcluster_of))
        return other

    def respelt(self, spellings: Mapping[str, str]) -> "Chunk":
        return self.regrouped(
            self.subcluster_of, self._scope.programme.respelt(lambda n: spellings.get(n, n))
        )

    def retermed(self, model: Model, programme: Programme) -> "Chunk":
        """The same sub-clusters, with the evidence that another model finds."""
        other = copy(self)
        other._model, other.parameters = model, model.parameters
        associations = model.associate(programme).of_tracks(self._part)
        other._scope = replace(self._scope, associations=associations, parameters=model.parameters)
        other._ask_terms()
        return other

    def beliefs(self) -> Array:
        """As from `name_beliefs`, for each sub-cluster alone."""
        return name_beliefs(self.evidence, self._name_odds)

    def similarity(self, first: Array, second: Array) -> Array:
        """Between two sets of tracks: about 1 for near copies, and about 0 for two people."""
        if self.cosines and is_embedded(self.cosines):
            means, weights = self.by_track[EMBEDDING]
            return self.cosines.between(*(Described(means[rows], weights[rows]) for rows in (first, second)))
        return self._links[np.ix_(first, second)].clip(None, _MOST_LINK) / _MOST_LINK

    def weight(self, term: Term) -> float:
        return self.parameters.weights.get(term.key, 1.0)

    def _pool(self, scope: Scope) -> None:
        """Sums up each sub-cluster's tracks."""
        self._scope, self.subcluster_of, self.count = scope, scope.subcluster_of, scope.count
        self._described = {
            kind: pooled(each, self.subcluster_of, self.count, _REPEAT_GAIN)
            for kind, each in self.by_track.items()
        }
        self.seconds = np.bincount(self.subcluster_of, scope.spans_s[1] - scope.spans_s[0])
        self._ask_terms()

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
        self._sum_terms()

    def _sum_terms(self) -> None:
        nothing, found = np.zeros((self.count, len(self.names))), self.by_term.items()
        self.evidence = sum((self.weight(term) * each for term, each in found), nothing)
        self.in_view = sum((term.in_view(self.names, each) for term, each in found), nothing)

    def clustered(self, cluster_of: Array) -> "Chunk":
        """With the evidence that the terms can give only of whole people."""
        other, found = copy(self), {term: term.for_clusters(self.names, cluster_of) for term in self.by_term}
        other.by_term = self.by_term | {term: each for term, each in found.items() if each is not None}
        other._sum_terms()
        return other

    def candidates(self, known: Sequence[Prototype]) -> list[int]:
        """The known people worth a full comparison: the most seen, and the nearest to each sub-cluster."""
        heard = {at for at, each in enumerate(known) if each.descriptors.keys() == {"voice"}}
        chosen = set(sorted(set(range(len(known))) - heard, key=lambda at: -known[at].seconds)[:_CANDIDATES])
        kind = EMBEDDING if EMBEDDING in self._described else HOG
        having = np.flatnonzero([kind in person.descriptors for person in known])
        if len(known) > _CANDIDATES and len(having) and kind in self._described:
            theirs = np.array([known[index].descriptors[kind] for index in having.tolist()])
            chosen.update(
                having[squared_distances(self._described[kind].means, theirs).argmin(axis=1)].tolist()
            )
        return sorted(chosen)

    def units(self, known: Sequence[Prototype], scales: Scales) -> Units:
        """These sub-clusters, followed by people known from elsewhere."""
        total = self.count + len(known)
        # The last column is any name that is not in play here. A bit part has no claim on its name, which
        # the next episode may give to someone else, but is unlikely to return under another.
        p = self.parameters
        evidence, given = np.zeros((2, total, len(self.names) + 1))
        evidence[: self.count, :-1] = self.evidence
        for row, person in enumerate(known, self.count):
            claims = person.total_evidence(p.weights)
            # An editor may have renamed someone whom this text still calls by their old name.
            renamed = any(claims.get(name, 0) > p.has_name for name in self.names)
            if person.name and (person.name in self.names or not renamed):
                given[row, self.names.index(person.name) if person.name in self.names else -1] = 1
                continue
            if is_established(person, p):
                evidence[row, :-1] = [claims.get(name, 0) for name in self.names]
            elsewhere = max((ratio for name, ratio in claims.items() if name not in self.names), default=0)
            evidence[row, -1] = max(elsewhere, 0) - np.log(p.other_name_odds) * (elsewhere > p.has_name)
        pairs, sizes, spread = self._compare(known, scales)
        for term in self.by_term:
            if (ratios := term.for_pairs(known)) is not None:
                pairs[Pair.TERMS] += self.weight(term) * ratios
        return Units(
            pairs=pairs,
            sizes=sizes,
            spread=spread,
            grouping=p.grouping(is_embedded(self.cosines)),
            evidence=evidence,
            given=given,
            parameters=p,
            name_odds=np.append(self._name_odds, p.other_name_odds if self.names else 1),
            known=np.arange(total) >= self.count,
        )

    def _compare(self, known: Sequence[Prototype], scales: Scales) -> tuple[Array, Array, float | None]:
        """The faces' part of `Units`."""
        count, total = self.count, self.count + len(known)
        pairs, sizes = (
            np.zeros((len(Pair), total, total), np.float32),
            np.zeros((len(Size), total), np.float32),
        )
        np.add.at(pairs[Pair.TOGETHER], tuple(self.subcluster_of[self._pairs]), 1)
        pairs[Pair.TOGETHER] += pairs[Pair.TOGETHER].T
        links = pairs[Pair.LINKS]
        links[:count, :count] = _odds(
            _largest(_largest(self._links, self.subcluster_of).T, self.subcluster_of)
        )
        sizes[[Size.SUBCLUSTERS, Size.HERE], :count] = 1

        # A photo, or a person whose sub-clusters were not kept, is compared by their mean.
        kept = [[each.descriptors for each in person.subclusters] or [person.descriptors] for person in known]
        sizes[Size.SUBCLUSTERS, count:] = list(map(len, kept))
        unused = (HOG, PROFILE_HOG) if is_embedded(self.cosines) else ()  # They are long, and slow to stack.
        theirs = stacked([each for own in kept for each in own], self._described.keys() - unused)
        cosines = self.cosines
        if cosines:
            faces = self._described[kind := cosines.kind]
            if kind in theirs:
                cosines = Cosines(kind, joined(self.by_track[kind], theirs[kind]), scales)
            blank = Described(np.zeros((len(known), faces.means.shape[1]), np.float32), np.zeros(len(known)))
            faces = joined(faces, stacked([each.descriptors for each in known], [kind]).get(kind, blank))
            worth = sizes[Size.WORTH]
            worth[:] = [*faces.weights[:count], *(each.weights.get(kind, 0) for each in known)]
            # The length that a sum of so many of one person's faces has.
            counts = np.array([1] * count + [max(each.counts.get(kind, 1), 1) for each in known])
            lengths = worth * np.sqrt(0.4 + 0.6 / counts)
            pairs[Pair.COSINES] = cosines.between(faces, faces) * np.outer(lengths, lengths)
        if known:
            owners = np.repeat(np.arange(len(known)), list(map(len, kept)))
            odds = np.broadcast_to(link_odds(theirs, self._described, scales, cosines), (len(owners), count))
            links[count:, :count] = indicator(owners).T @ _odds(odds)
            links[:count, count:] = links[count:, :count].T
        np.fill_diagonal(links, 0)
        pairs[Pair.LOG_LINKS] = np.log(links.clip(1e-6))
        np.fill_diagonal(pairs[Pair.LOG_LINKS], 0)
        return pairs, sizes, cosines and cosines.spread

    def prototype(self, subclusters: Array) -> Prototype:
        """The person who has these sub-clusters, as the gallery keeps them."""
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
            term.key: {
                name: ratio
                for name, ratio in zip(self.names, ratios[subclusters].sum(axis=0).tolist(), strict=True)
                if not is_role(name)  # The next video's reporter is someone else.
            }
            for term, ratios in self.by_term.items()
            if self.names
        }
        seconds = float(self.seconds[subclusters].sum())
        longest = subclusters[np.argsort(-self.seconds[subclusters], kind="stable")[:_KEPT_SUBCLUSTERS]]
        roles = [term.roles() for term in self.by_term]
        return Prototype(
            descriptors=descriptors,
            weights=weights,
            counts=counts,
            seconds=seconds,
            evidence=evidence,
            role=next((each[row] for each in roles for row in subclusters.tolist() if row in each), ""),
            subclusters=[self._subcluster(subcluster) for subcluster in longest],
        )

    def _subcluster(self, subcluster: int) -> Subcluster:
        kinds = self._described.items()
        descriptors = {
            kind: means[subcluster].astype(np.float16) for kind, (means, worth) in kinds if worth[subcluster]
        }
        return Subcluster(descriptors=descriptors, seconds=float(self.seconds[subcluster]))


def same_scene(tracks: Sequence[Track], p: Parameters) -> Array:
    """From 0 to 1, for each two tracks, by the gap between them."""
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks], np.float32).T
    gaps_s = np.maximum(starts_s[:, None] - ends_s, starts_s - ends_s[:, None]).clip(0)
    return 1 / (1 + (gaps_s / p.scene_s) ** 2)


def _largest(values: Array, groups: Array) -> Array:
    """Over each group's rows."""
    order = groups.argsort(kind="stable")
    return np.maximum.reduceat(values[order], groups[order].searchsorted(np.arange(groups.max() + 1)))


def _odds(log_odds: Array) -> Array:
    return np.exp(log_odds.clip(-30, _MOST_LINK))
