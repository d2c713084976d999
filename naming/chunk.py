"""A stretch of one video, reduced to its looks, and the people whom they turn out to be."""

from collections import Counter
from collections.abc import Sequence
from copy import copy

import numpy as np
from msgspec.structs import replace

from ..protocol.records import Array
from ..protocol.records.analysis import Track
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import DistanceStatistics, Prototype, Subcluster
from .appearance import (
    Described,
    ScoreCalibration,
    Support,
    both_dressed,
    calibrate,
    closeness,
    describe_tracks,
    find_looks,
    in_other_clothes,
    on_screen_together,
    pooled,
    spread_of,
    squared_distances,
    stacked,
)
from .clustering import Pair, Units, indicator
from .terms.lips import Associations
from .terms.presence import LipEvidence, name_beliefs, presence_evidence

ESTABLISHED_EVIDENCE = 15.0  # For a name: about ten lines spoken in view.

_SECTION_TRACKS = 2500  # A section compares all its tracks with each other.
_CAST_ODDS = 4.0  # That a person is one of the speakers, before any evidence.
_SCENE_S = 25.0  # Tracks this near in time are taken to be in one scene,
_COSTUME_S = 90.0  # and a person's clothes to last about this long.
_HAS_NAME = 3.0  # Evidence from which a known person is taken to have a name.
_OTHER_NAME_ODDS = 1e-3  # That a new face owns a name which is not heard here.
_CANDIDATES = 100  # This many of the most seen known people are always compared.
_KEPT_LOOKS = 8  # In a portrait.
_RECALL_FROM = 0.55  # The closeness at which a look begins to recall a known one,
_RECALL = 20.0  # and the log-likelihood ratio for each unit beyond.
_RECALLED_CLOTHES = 0.1  # The least closeness of their clothes. Light differs between videos.
_BARE_DOUBT = 0.15  # How much closer looks must be with neither clothes nor an embedding to compare.


def is_established(person: Prototype) -> bool:
    return max(person.evidence.values(), default=0) >= ESTABLISHED_EVIDENCE


def chunk_slices(track_count: int) -> list[slice]:
    count = -(-track_count // _SECTION_TRACKS)
    return [slice(track_count * index // count, track_count * (index + 1) // count) for index in range(count)]


class Chunk:
    """`sightings` are those of these tracks. `elsewhere` is what other videos showed of the scales."""

    def __init__(
        self,
        tracks: Sequence[Track],
        dialogue: Dialogue,
        sightings: Associations,
        elsewhere: list[DistanceStatistics],
    ) -> None:
        self._sightings = sightings
        self._spans_s = np.array([track.times_s[[0, -1]] for track in tracks]).T
        self._pairs = on_screen_together(tracks)
        self._by_track, self.scales = describe_tracks(tracks, self._pairs)
        scales = calibrate([self.scales, *elsewhere])
        self._pool(find_looks(self._by_track, scales, self._pairs, len(tracks)), dialogue)
        self._learn_scales()

    def regrouped(self, look_of: Array, dialogue: Dialogue) -> "Chunk":
        """The same tracks in other looks. The lines must be the same too, but for their speakers' names."""
        other = copy(self)
        other._pool(look_of, dialogue)
        return other

    def closeness(self, first: Array, second: Array, scales: dict[str, ScoreCalibration]) -> Array:
        """Between two sets of tracks."""
        kinds = self._by_track.items()
        one, other = (
            {k: Described(d.means[rows], d.weights[rows]) for k, d in kinds} for rows in (first, second)
        )
        return closeness(one, other, scales, (len(first), len(second)))

    def _pool(self, look_of: Array, dialogue: Dialogue) -> None:
        """Sums up each look's tracks."""
        self.look_of = look_of
        self.count = count = int(look_of.max()) + 1
        self._described = {name: pooled(each, look_of, count) for name, each in self._by_track.items()}
        self._weigh_lines(dialogue)

        starts_s, ends_s = self._spans_s
        times_s = (starts_s + ends_s) / 2
        self.seconds = np.bincount(look_of, ends_s - starts_s)
        self._together = np.zeros((count, count), np.float32)
        np.add.at(self._together, tuple(look_of[self._pairs]), 1)
        self._together += self._together.T
        members = indicator(look_of)
        gaps_s = np.abs(np.subtract.outer(*[times_s.astype(np.float32)] * 2))
        self._in_one_scene = members.T @ (gaps_s < _SCENE_S).astype(np.float32) @ members
        self._one_costume = np.minimum(
            members.T @ np.exp(-((gaps_s / _COSTUME_S) ** 2).clip(0, 30)) @ members, 1
        )

    def _weigh_lines(self, dialogue: Dialogue) -> None:
        starts_s, ends_s = self._spans_s
        low_s, high_s = starts_s.min() - _COSTUME_S, ends_s.max() + _COSTUME_S
        heard = replace(dialogue, lines=[line for line in dialogue.lines if low_s < line.start_s < high_s])
        self.names = sorted({line.speaker for line in heard.lines if line.speaker})
        counts = Counter(line.speaker for line in heard.lines)
        self.line_counts = np.array([counts[name] for name in self.names], float)
        self._name_odds = np.full(len(self.names), _CAST_ODDS / max(len(self.names), 1))
        presence = presence_evidence(starts_s, ends_s, self.look_of, heard, self.names)
        lips = LipEvidence(self._sightings, dialogue.lines, self.names, self.look_of)
        self.lip_evidence = lips.given(name_beliefs(presence + lips.alone(), self._name_odds))
        self.evidence = presence + self.lip_evidence
        self.lines_in_view = lips.lines_in_view()

    def candidates(self, known: Sequence[Prototype]) -> list[int]:
        """The known people worth a full comparison: the most seen, and the nearest to each look."""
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
        """These looks, followed by people known from elsewhere."""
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
        # The last column is any name that is not heard here. A bit part has no claim on its name, which
        # the next episode may give to someone else, but is unlikely to return under another.
        evidence = np.zeros((total, len(self.names) + 1))
        evidence[: self.count] = np.pad(self.evidence, ((0, 0), (0, 1)))
        for row, person in zip(evidence[self.count :], known, strict=True):
            if is_established(person):
                row[:-1] = [person.evidence.get(name, 0) for name in self.names]
            elsewhere = max((e for name, e in person.evidence.items() if name not in self.names), default=0)
            row[-1] = max(elsewhere, 0) - np.log(_OTHER_NAME_ODDS) * (elsewhere > _HAS_NAME)
        pairs = np.zeros((len(Pair), total, total), np.float32)
        own = pairs[:, : self.count, : self.count]
        own[Pair.TOGETHER], own[Pair.IN_ONE_SCENE] = self._together, self._in_one_scene
        own[Pair.CLOTHES], own[Pair.CLOTHES_COUNT] = self._clothes(scales)
        pairs[Pair.RECALLED, : self.count, self.count :] = self._recalled(known, scales)
        pairs[Pair.RECALLED] += pairs[Pair.RECALLED].T
        return Units(
            grams=grams,
            support=support,
            scales=[scales[kind] for kind in kinds],
            evidence=evidence,
            name_odds=np.append(self._name_odds, _OTHER_NAME_ODDS if self.names else 1),
            looks=(np.arange(total) < self.count).astype(np.float32),
            pairs=pairs,
            known=np.arange(total) >= self.count,
        )

    def portrait(self, looks: Array) -> Prototype:
        """The person who has these looks, as the memory keeps them."""
        descriptors, weights, counts = {}, {}, {}
        for kind, (means, worth) in self._described.items():
            if kind != "clothes" and worth[looks].any():
                weights[kind], counts[kind] = float(worth[looks].sum()), np.count_nonzero(worth[looks])
                descriptors[kind] = (worth[looks] @ means[looks] / weights[kind]).astype(np.float32)
        evidence = dict(zip(self.names, self.evidence[looks].sum(axis=0).tolist(), strict=True))
        seconds = float(self.seconds[looks].sum())
        longest = looks[np.argsort(-self.seconds[looks], kind="stable")[:_KEPT_LOOKS]]
        return Prototype(
            descriptors=descriptors,
            weights=weights,
            counts=counts,
            seconds=seconds,
            evidence=evidence,
            looks=[self._look(look) for look in longest],
        )

    def _look(self, look: int) -> Subcluster:
        kinds = self._described.items()
        descriptors = {kind: means[look].astype(np.float16) for kind, (means, worth) in kinds if worth[look]}
        return Subcluster(descriptors=descriptors, seconds=float(self.seconds[look]))

    def _recalled(self, known: Sequence[Prototype], scales: dict[str, ScoreCalibration]) -> Array:
        """(looks, known) log-likelihood ratios. A series returns to its sets, cameras and costumes."""
        ratios = np.zeros((len(known), self.count), np.float32)
        looks = [look.descriptors for person in known for look in person.looks]
        if looks:
            theirs = stacked(looks, self._described)
            near = closeness(theirs, self._described, scales, (len(looks), self.count))
            near = np.where(in_other_clothes(theirs, self._described, scales, _RECALLED_CLOTHES), 0, near)
            if "embedding" not in theirs:
                near -= _BARE_DOUBT * ~both_dressed(theirs, self._described)
            owners = np.repeat(np.arange(len(known)), [len(person.looks) for person in known])
            np.maximum.at(ratios, owners, _RECALL * (near - _RECALL_FROM))
        return ratios.T

    def _clothes(self, scales: dict[str, ScoreCalibration]) -> Array:
        """People change their clothes, so these count only between looks that are near in time."""
        if "clothes" not in self._described or "clothes" not in scales:
            return np.zeros((2, self.count, self.count))
        means, weights = self._described["clothes"]
        near = self._one_costume * np.outer(weights > 0, weights > 0)
        support = np.array([weights, weights > 0])
        distances = squared_distances(means, means)
        ratios = scales["clothes"].one_person(distances, Support(*support[..., None]), Support(*support))
        return np.array([near * ratios, near])

    def _learn_scales(self) -> None:
        """The lines say which looks are one person without seeing them, so they can judge each kind."""
        beliefs = name_beliefs(self.evidence, self._name_odds)[:, :-1]
        same = np.triu(beliefs @ beliefs.T > 0.8, 1)
        for kind, scale in calibrate([self.scales]).items():
            means, weights = self._described[kind]
            wanted = same & (self._one_costume > 0.5) if kind == "clothes" else same
            first, second = (wanted & np.outer(weights > 0, weights > 0)).nonzero()
            noise = (1 / weights[first] + 1 / weights[second]) / 2
            self.scales.same[kind] = spread_of(
                squared_distances(means, means)[first, second] / noise / scale.apart
            )
