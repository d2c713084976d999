"""A programme whose faces somebody has labelled, and how well a set of names agrees with them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..protocol.records.analysis import DescribedFace
from ..protocol.records.dialogue import Dialogue
from ..protocol.records.identities import Programme, TrackLabel
from .appearance import EMBEDDING

_EXTRA = re.compile(r"person ?\d+")


def is_extra(person: str) -> bool:
    """Whether this label is for someone whose name the programme gives no way to know."""
    return bool(_EXTRA.fullmatch(person))


class Labelled(NamedTuple):
    programme: Programme
    truth: list[Counter[str]]  # For each track, how many of its labelled faces are each person, case-folded.
    missed: Counter[str]  # The labelled faces that no track has.

    @property
    def is_embedded(self) -> bool:
        return any(EMBEDDING in face.descriptors for track in self.programme.tracks for face in track.faces)

    def without_embedding(self) -> "Labelled":
        def bare(face: DescribedFace) -> DescribedFace:
            return replace(face, descriptors={k: v for k, v in face.descriptors.items() if k != EMBEDDING})

        tracks = [replace(track, faces=list(map(bare, track.faces))) for track in self.programme.tracks]
        return self._replace(programme=replace(self.programme, tracks=tracks))

    def without_text(self) -> "Labelled":
        nameless = [each for each in self.programme.observations if not each.name]
        return self._replace(programme=replace(self.programme, dialogue=Dialogue(), observations=nameless))

    def halves(self) -> tuple["Labelled", "Labelled"]:
        """As two videos, each with half of the tracks."""
        whole, middle = self.programme, len(self.truth) // 2
        cut_s = float(whole.tracks[middle].times_s[0])

        def half(part: slice, later: bool) -> Labelled:
            ids = {track.id for track in whole.tracks[part]}
            observations = [
                each
                for each in whole.observations
                if each.track in ids or (each.track is None and (each.start_s >= cut_s) == later)
            ]
            lines = [line for line in whole.dialogue.lines if (line.start_s >= cut_s) == later]
            dialogue = replace(whole.dialogue, lines=lines)
            programme = Programme(f"{whole.key}-{later:d}", whole.tracks[part], dialogue, observations)
            return Labelled(programme, self.truth[part], Counter())

        return half(slice(middle), False), half(slice(middle, None), True)


class Figures(NamedTuple):
    named_rightly: float  # Of the cast's labelled faces, found or not.
    precision: float  # Of the names given to labelled faces, the extras' too.
    ap: float  # The mean, over the cast's faces, of the precision down to each; 0 for one that is wrong.
    calibration_error: float  # The mean gap between confidence and the share right, in ten bands.


def figures(labelled: Labelled, labels: Sequence[TrackLabel]) -> Figures:
    rows = [
        (label.confidence, label.accepted, label.guess.casefold() == person)
        for label, truth in zip(labels, labelled.truth, strict=True)
        for person in truth.elements()
        if label.guess
    ]
    confidence, accepted, right = np.array(sorted(rows, key=lambda row: -row[0]), float).reshape(-1, 3).T
    cast = sum(
        n for each in (*labelled.truth, labelled.missed) for who, n in each.items() if not is_extra(who)
    )
    gaps = np.bincount((10 * confidence).astype(int).clip(0, 9), confidence - right)
    return Figures(
        named_rightly=float(accepted @ right / max(cast, 1)),
        precision=float(accepted @ right / accepted.sum()) if accepted.any() else 1.0,
        ap=float(right @ (right.cumsum() / np.arange(1, len(rows) + 1)) / max(cast, 1)),
        calibration_error=float(np.abs(gaps).sum() / max(len(rows), 1)),
    )
