"""What the lines say about whose each face is.

Evidence for a name is a log-likelihood ratio, against someone who has no lines. It adds up over a person's
looks and episodes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ...protocol.records import Array
from ...protocol.records.dialogue import Dialogue, Line
from .lips import Associations

_MISHAP = 0.15  # A wrong speaker, a mistimed cue or hidden lips.
_EXCUSED = 0.9  # How far a face that has another name stops being a rival for a line.
_SCENE_S = 30.0

# How likely someone is to be in view: 1 during their line, fading over this time,
_NEAR_S = 16.0
_LISTED = 0.3  # plus this in a scene where the script has them speak,
_SILENT = 0.06  # plus this anywhere.
_PRESENCE_WEIGHT = 0.6  # Beside the lips.
_BIT_PART_LINES = 4


def name_beliefs(evidence: Array, name_odds: Array) -> Array:
    """Probabilities of each name and, last, of none, for each row taken alone."""
    return softmax(np.column_stack([evidence + np.log(name_odds), np.zeros(len(evidence))]), axis=1)


class LipEvidence:
    """From who seems to speak each line. `look_of` gives each track's look."""

    def __init__(
        self, sightings: Associations, lines: Sequence[Line], names: Sequence[str], look_of: Array
    ) -> None:
        columns = {name: column for column, name in enumerate(names)}
        speakers = np.array([columns.get(line.speaker or "", -1) for line in lines], int)
        self._sightings, self._shape = sightings, (look_of.max() + 1, len(names))
        self._looks, self._speakers = look_of[sightings.track], speakers[sightings.line]
        self._shown = sightings.weight * np.array([not line.off_screen for line in lines])[sightings.line]
        self._trust = np.array([line.confidence for line in lines])[sightings.line]
        # A face that speaks is only as telling as its line's speaker is rare, here in this scene.
        self._chance = _local_shares(lines, speakers)[sightings.line]

    def alone(self) -> Array:
        """(looks, names) evidence, when nothing is known of the other faces."""
        return self._evidence(self._sightings.speaks)

    def given(self, beliefs: Array) -> Array:
        """The same, given each look's `name_beliefs`. Whoever has another name is not this line's speaker.

        That leaves the line to a face whose own lips say little, such as one seen over the shoulder.
        """
        another_name = 1 - beliefs[self._looks, -1] - beliefs[self._looks, self._speakers]
        return self._evidence(self._sightings.speaks_without(_EXCUSED * another_name.clip(0)))

    def lines_in_view(self) -> Array:
        """(looks, names) for how many of the name's lines the look is on screen."""
        return self._summed(self._shown)

    def _evidence(self, speaks: Array) -> Array:
        ratios = np.log((speaks / self._chance + _MISHAP) / (1 - speaks + _MISHAP))
        return self._summed(ratios * self._shown * self._trust)

    def _summed(self, values: Array) -> Array:
        sums, named = np.zeros(self._shape), self._speakers >= 0
        np.add.at(sums, (self._looks[named], self._speakers[named]), values[named])
        return sums


def _local_shares(lines: Sequence[Line], speakers: Array) -> Array:
    """For each line, the share of the lines round it that have the same speaker."""
    times_s = np.array([line.start_s for line in lines])
    shares = np.ones(len(lines))
    everyone_s = np.sort(times_s[speakers >= 0])
    for speaker in np.unique(speakers[speakers >= 0]):
        own_s = times_s[speakers == speaker]
        own, everyone = (
            pool.searchsorted(own_s + _SCENE_S) - pool.searchsorted(own_s - _SCENE_S)
            for pool in (np.sort(own_s), everyone_s)
        )
        shares[speakers == speaker] = (own + 1) / (everyone + 3)
    return shares


def presence_evidence(
    starts_s: Array, ends_s: Array, look_of: Array, dialogue: Dialogue, names: Sequence[str]
) -> Array:
    """(looks, names) evidence: whoever is seen in a scene probably speaks in it, at some point.

    The times are the tracks'. A look counts once for each scene's length that it is seen in.
    """
    lines = [line for line in dialogue.lines if line.speaker and not line.off_screen]
    evidence = np.zeros((look_of.max() + 1, len(names)))
    if not lines:
        return evidence
    line_starts_s, line_ends_s = np.array([(line.start_s, line.end_s) for line in lines], np.float32).T
    gaps_s = np.maximum(line_starts_s - ends_s[:, None], starts_s[:, None] - line_ends_s).clip(0)
    speakers = np.array([line.speaker for line in lines])
    heard = np.exp(
        -np.array([gaps_s[:, speakers == name].min(axis=1, initial=1e4) for name in names]).T / _NEAR_S
    )
    casts = [dialogue.scene_casts[line.scene] if line.scene is not None else () for line in lines]
    listed = np.array([[name in cast for name in names] for cast in casts])[gaps_s.argmin(axis=1)]
    present = heard + _LISTED * listed + _SILENT
    ratios = np.log(present / present.mean(axis=0))
    # A bit part is seen in one scene only, but so is every extra there.
    part = np.minimum(1, np.array([(speakers == name).sum() for name in names]) / _BIT_PART_LINES)
    ratios = np.minimum(ratios, ratios * part)
    scenes = (starts_s // _SCENE_S).astype(int) * len(evidence) + look_of
    _, scene_of, repeats = np.unique(scenes, return_inverse=True, return_counts=True)
    np.add.at(evidence, look_of, _PRESENCE_WEIGHT * ratios / repeats[scene_of, None])
    return evidence
