"""The naming methods as contestants, and how their labels are scored on whole episodes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from episodes import Episode
from msgspec.structs import replace

from onscreen.naming.namer import Namer
from onscreen.naming.paper.exemplars import find_exemplars
from onscreen.naming.paper.labelling import guess_names, name_by_exemplars
from onscreen.naming.paper.recipes import AS_PUBLISHED, FURTHER_KINDS, RECIPES
from onscreen.protocol.records.analysis import Track
from onscreen.protocol.records.identities import Labels, Programme

# The descriptors that each choice withholds.
WITHHELD = {"with embedding": (), "no embedding": ("embedding",), "HOG only": FURTHER_KINDS, "its own": ()}


class Contestant(NamedTuple):
    method: str
    descriptors: str
    settings: str

    def name(self, programme: Programme, people: bool = True) -> Labels:
        """Without `people`, the paper's methods save the time of grouping the unnamed."""
        programme = replace(programme, tracks=without(programme.tracks, WITHHELD[self.descriptors]))
        if self.method == "joint":
            return Namer().name([programme])[0][0]
        recipes = RECIPES if self.settings == "tuned" else AS_PUBLISHED
        return (name_by_exemplars if people else guess_names)([programme], recipes[self.method], Namer())[0]


def contestants(embedding: bool) -> Iterator[Contestant]:
    choices = ["with embedding"] * embedding + ["no embedding"]
    yield from (Contestant("joint", descriptors, "tuned") for descriptors in choices)
    for method in RECIPES:
        for descriptors in [*choices, "HOG only"] if method in ("mkl", "sum") else ["its own"]:
            yield from (Contestant(method, descriptors, settings) for settings in ("paper's", "tuned"))


def without(tracks: Sequence[Track], kinds: Sequence[str]) -> list[Track]:
    return [
        replace(
            track,
            faces=[
                replace(face, descriptors={k: v for k, v in face.descriptors.items() if k not in kinds})
                for face in track.faces
            ],
        )
        for track in tracks
    ]


def programme_of(episode: Episode) -> Programme:
    return Programme.of(episode.analysis, episode.dialogue, episode.title)


def outcomes(episode: Episode, labels: Labels) -> np.recarray:
    """A row for each track. The main cast are those who have lines and whom the true labels name."""
    sightings = Namer().associate(Programme.of(episode.analysis, episode.dialogue))
    exemplars = {each.track for each in find_exemplars(programme_of(episode), sightings)}
    rows = []
    for track, label, person in zip(episode.analysis.tracks, labels.tracks, episode.people, strict=True):
        names = episode.names[person]
        main = bool(names) and person in episode.credited
        tested = main and track.id not in exemplars and len(track.times_s) > 10
        rows.append((label.confidence, label.guess in names, label.accepted, main, not names, tested))
    return np.rec.fromrecords(rows, names="confidence,right,named,main,extra,tested")


def curve(tracks: np.recarray) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision on the test tracks (Sivic et al. 2009, section 6). Ties enter together."""
    tested = tracks[tracks.tested]
    guessed = tested[tested.confidence > 0]
    _, level, counts = np.unique(-guessed.confidence, return_inverse=True, return_counts=True)
    return counts.cumsum() / len(tested), np.bincount(level, guessed.right).cumsum() / counts.cumsum()


def average_precision(tracks: np.recarray) -> float:
    recall, precision = curve(tracks)
    return float(np.diff(recall, prepend=0) @ precision)


def calibration_error(tracks: np.recarray) -> float:
    """The mean gap between confidence and the share that is right, over ten equal bands of confidence."""
    guessed = tracks[tracks.confidence > 0]
    bands = (10 * guessed.confidence).astype(int).clip(0, 9)
    return float(np.abs(np.bincount(bands, guessed.confidence - guessed.right)).sum() / max(len(guessed), 1))


def joined(episodes: Sequence[np.recarray]) -> np.recarray:
    return np.concatenate(episodes).view(np.recarray)


def share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%}" if len(flags) else "-"
