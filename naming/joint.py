"""The default method: groups tracks into people and names them in one decision."""

import numpy as np
from scipy.special import expit, softmax

from ..protocol.analysis import Analysis
from ..protocol.dialogue import Dialogue
from ..protocol.labels import Labels, TrackLabel
from ..protocol.wire import Array
from .evidence import find_sightings, name_evidence
from .likeness import likeness, on_screen_together

ACCEPTED_CONFIDENCE = 0.7
_CAST_ODDS = 4.0  # That a person is one of the speakers, before any evidence.
_MERGE_PRIOR = 1.0


def name_jointly(analysis: Analysis, dialogue: Dialogue) -> Labels:
    tracks, lines = analysis.tracks, dialogue.lines
    line_tracks: list[int | None] = [None] * len(lines)
    if not tracks:
        return Labels(tracks=[], line_tracks=line_tracks)
    names = sorted({line.speaker for line in lines if line.speaker})
    sightings = find_sightings(tracks, lines)
    evidence = name_evidence(sightings, lines, names, len(tracks))
    together = on_screen_together(tracks)
    alike = likeness(tracks, together)
    people = _group(alike, together, evidence)
    members = np.eye(people.max() + 1)[people]
    beliefs = _exclusive(members.T @ evidence)
    np.fill_diagonal(alike, 0)
    others = members.sum(axis=0)[people] - 1
    own = (alike @ members)[np.arange(len(tracks)), people] / np.maximum(others, 1)
    labels = []
    for track, person in enumerate(people.tolist()):
        label = TrackLabel(person=person + 1)
        if names:
            best = int(beliefs[person].argmax())
            belongs = expit(own[track] + evidence[track, best] + 2) if others[track] else 1
            label.guess, label.confidence = names[best], float(beliefs[person, best] * belongs)
            label.accepted = label.confidence >= ACCEPTED_CONFIDENCE
        labels.append(label)
    for row in np.argsort(sightings.weight * sightings.speaks, kind="stable").tolist():
        line, track = int(sightings.line[row]), int(sightings.track[row])
        if labels[track].name and labels[track].name == lines[line].speaker and not lines[line].off_screen:
            line_tracks[line] = track
    return Labels(tracks=labels, line_tracks=line_tracks)


def _name_prior(evidence: Array) -> float:
    return float(np.log(_CAST_ODDS / max(evidence.shape[1], 1)))


def _beliefs(evidence: Array) -> Array:
    return softmax(np.column_stack([evidence + _name_prior(evidence), np.zeros(len(evidence))]), axis=1)


def _group(alike: Array, together: Array, evidence: Array) -> Array:
    """Merges the likeliest pair of groups, by looks and by lines, until no merge is likelier than not."""
    count = len(alike)
    sums, barred, evidence = alike.astype(float), together | np.eye(count, dtype=bool), evidence.copy()
    sizes, group, beliefs = np.ones(count), np.arange(count), _beliefs(evidence)
    prior = np.append(np.full(evidence.shape[1], np.exp(_name_prior(evidence))), 1)

    def gains(row: int) -> Array:
        agree = beliefs @ (beliefs[row] / prior) * prior.sum()
        clash = 1 - beliefs[:, :-1] @ beliefs[row, :-1]
        by_lines = np.log(agree.clip(1e-5) / clash.clip(1e-3))
        return np.where(
            barred[row],
            -np.inf,
            sums[row] / (sizes[row] * sizes)
            + by_lines
            + _MERGE_PRIOR * np.log(np.minimum(sizes, sizes[row])),
        )

    table = np.array([gains(row) for row in range(count)])
    while table.max() > 0:
        kept, gone = sorted(divmod(int(table.argmax()), count))
        group[group == gone] = kept
        sizes[kept] += sizes[gone]
        evidence[kept] += evidence[gone]
        beliefs[kept] = _beliefs(evidence[kept : kept + 1])[0]
        sums[kept] = sums[:, kept] = sums[kept] + sums[gone]
        barred[kept] = barred[:, kept] = barred[kept] | barred[gone]
        barred[gone] = barred[:, gone] = True
        table[gone] = table[:, gone] = -np.inf
        table[kept] = table[:, kept] = gains(kept)
    return np.unique(group, return_inverse=True)[1]


def _exclusive(evidence: Array) -> Array:
    """(people, names) probabilities when a name has one owner, by belief propagation."""
    odds = np.exp((evidence + _name_prior(evidence)).clip(-30, 25))
    free = np.ones_like(odds)
    for _ in range(20):
        wanted = odds * free
        claims = odds / (1 + wanted.sum(axis=1, keepdims=True) - wanted)
        free = 1 / (1 + claims.sum(axis=0) - claims)
    return odds * free / (1 + (odds * free).sum(axis=1, keepdims=True))
