"""Turns the paper's exemplars and scores into labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ...protocol.records.analysis import Track
from ...protocol.records.dialogue import Dialogue
from ...protocol.records.identities import Labels, Programme, TrackLabel
from ..assignment import ACCEPTED_CONFIDENCE
from ..association import speaking_tracks
from ..namer import Namer
from .exemplars import Exemplar, find_exemplars, pool_for
from .recipes import RECIPES, KernelRecipe
from .scoring import nearest_scores, svm_scores

_EXEMPLAR_CONFIDENCE = 0.85  # The share of exemplars that are right, here as in the paper.


def name_by_exemplars(
    programmes: Sequence[Programme], recipe: KernelRecipe, namer: Namer, first_person: int = 1
) -> list[Labels]:
    """Each programme gets classifiers of its own, from a pool of bounded size, so the cost is linear."""
    labelled = guess_names(programmes, recipe, namer)
    people: dict[str | int, int] = {}
    # The paper has no notion of an unnamed person, so what it leaves is grouped as the default method would.
    unnamed = [
        Programme(
            str(number),
            [t for t, label in zip(p.tracks, own.tracks, strict=True) if not label.name],
            Dialogue(),
        )
        for number, (p, own) in enumerate(zip(programmes, labelled, strict=True))
    ]
    for labels, grouped in zip(labelled, namer.name(unnamed).labels, strict=True):
        groups = iter(grouped.tracks)
        for label in labels.tracks:
            label.person = people.setdefault(label.name or next(groups).person, first_person + len(people))
    return labelled


def guess_names(programmes: Sequence[Programme], recipe: KernelRecipe, namer: Namer) -> list[Labels]:
    """Labels that have names and confidences, but no people yet."""
    associations = [namer.associate(programme) for programme in programmes]
    exemplars = [
        find_exemplars(programme, associations[number], number) for number, programme in enumerate(programmes)
    ]
    usable = [
        [each for each in found if _is_described(programme.tracks[each.track], recipe)]
        for programme, found in zip(programmes, exemplars, strict=True)
    ]
    labelled = []
    for number, programme in enumerate(programmes):
        pool = pool_for(number, usable, {line.speaker for line in programme.dialogue.lines if line.speaker})
        labels = _classify(programme.tracks, pool, programmes, recipe)
        for each in exemplars[number]:
            labels.tracks[each.track] = TrackLabel(person=0, guess=each.name, confidence=_EXEMPLAR_CONFIDENCE)
        _accept(programme.tracks, labels.tracks)
        names = [label.name for label in labels.tracks]
        labels.line_tracks = speaking_tracks(associations[number], programme.dialogue.lines, names)
        labelled.append(labels)
    return labelled


def _is_described(track: Track, recipe: KernelRecipe) -> bool:
    return any(kind in face.descriptors for face in track.faces for kind in recipe.kinds)


def _classify(
    tracks: Sequence[Track], pool: Sequence[Exemplar], programmes: Sequence[Programme], recipe: KernelRecipe
) -> Labels:
    labels = Labels(tracks=[TrackLabel(person=0) for _ in tracks], line_tracks=[])
    names = sorted({each.name for each in pool})
    if not names or not tracks:
        return labels
    if len(names) == 1 and not recipe.nearest:  # An SVM needs somebody else to tell a character from.
        kinds = sorted(recipe.kinds, key=lambda kind: kind != "embedding")
        recipe = RECIPES["nn"]._replace(kinds=dict.fromkeys(kinds, 1))
    members = np.array([[each.name == name for each in pool] for name in names])
    exemplars = [programmes[each.programme].tracks[each.track] for each in pool]
    scores = (nearest_scores if recipe.nearest else svm_scores)(tracks, exemplars, members, recipe)
    with_nobody = np.pad(scores.values, ((0, 0), (0, 1)), constant_values=recipe.nobody)
    for label, beliefs in zip(labels.tracks, softmax(recipe.steepness * with_nobody, axis=1), strict=True):
        best = int(beliefs[:-1].argmax())
        if beliefs[best] > 0:
            label.guess, label.confidence = names[best], float(beliefs[best])
    labels.kernel_weights = dict(zip(names, scores.weights, strict=False))
    return labels


def _accept(tracks: Sequence[Track], labels: Sequence[TrackLabel]) -> None:
    """Of two faces that would have one name at one time, only the surer gets it."""
    taken = defaultdict(list)
    for track, label in sorted(zip(tracks, labels, strict=True), key=lambda pair: -pair[1].confidence):
        start_s, end_s = track.times_s[[0, -1]].tolist()
        if label.confidence >= ACCEPTED_CONFIDENCE and not any(
            start_s < other_end_s and other_start_s < end_s
            for other_start_s, other_end_s in taken[label.guess]
        ):
            label.accepted = True
            taken[label.guess].append((start_s, end_s))
