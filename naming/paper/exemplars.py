"""Tracks that take a name because their mouth moves during a line (Sivic et al. 2009, section 3)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ...protocol.evidence import MOTION, MOUTH
from ...protocol.records.analysis import series_by_frame
from ...protocol.records.identities import Programme
from ..association import Associations

MOVING_LIPS = 1.3  # The threshold on a mouth's motion.
_SPEAKS = 0.4  # The share of its frames in a line in which a speaker's mouth moves.
_MAY_SPEAK = 0.25  # Enough for a character who would otherwise have no exemplar.
_LEAST_S = 0.5  # Of speech, for a sure exemplar.
_AGREEMENT = 0.75  # Of a track's speech, the share that must be in one character's lines.
# Kernels cost the square of this.
MAX_EXEMPLARS = 600


class Exemplar(NamedTuple):
    programme: int
    track: int
    name: str
    speech_s: float


def find_exemplars(programme: Programme, associations: Associations, number: int = 0) -> list[Exemplar]:
    """The surest come first. `number` is the programme's place among several."""
    lines = programme.dialogue.lines
    motions = series_by_frame(programme.tracks, programme.observations, MOUTH, MOTION, missing=np.nan)
    # By line: each face's share of frames with a moving mouth, its track, and when it is in view.
    seen: defaultdict[int, list[tuple[float, int, float, float]]] = defaultdict(list)
    for line, index in zip(associations.line.tolist(), associations.track.tolist(), strict=True):
        track = programme.tracks[index]
        during = slice(*track.times_s.searchsorted(lines[line].spoken_s))
        lips, times_s = motions[index][during], track.times_s[during]
        if lines[line].speaker and not lines[line].off_screen and np.isfinite(lips).any():
            moving = float(np.mean(lips[np.isfinite(lips)] > MOVING_LIPS))
            seen[line].append((moving, index, float(times_s[0]), float(times_s[-1])))

    sure: defaultdict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    doubtful = []
    for line, faces in seen.items():
        name = lines[line].speaker or ""
        for moving, index, start_s, end_s in faces:
            # Of two mouths that move at once, neither is taken unless one moves far more.
            rival = max((m for m, i, s, e in faces if i != index and s < end_s and e > start_s), default=0)
            if moving >= _SPEAKS and moving >= 1.5 * rival:
                sure[index][name] += moving * (end_s - start_s)
            elif moving >= _MAY_SPEAK and moving > rival:
                doubtful.append(Exemplar(number, index, name, moving * (end_s - start_s)))
    exemplars = []
    for index, speech_s in sure.items():
        name = max(speech_s, key=speech_s.__getitem__)
        if speech_s[name] >= _AGREEMENT * sum(speech_s.values()):
            (exemplars if speech_s[name] >= _LEAST_S else doubtful).append(
                Exemplar(number, index, name, speech_s[name])
            )
    for each in _surest_first(doubtful):
        if not any(each.name == other.name or each.track == other.track for other in exemplars):
            exemplars.append(each)
    return _surest_first(exemplars)


def pool_for(number: int, exemplars: Sequence[Sequence[Exemplar]], speakers: set[str]) -> list[Exemplar]:
    """A programme's own exemplars, and as many of the others' as there is room for (section 6).

    The others lend its own speakers, and regulars who may be seen here without a line.
    """
    own = _in_turns(exemplars[number])[: MAX_EXEMPLARS * 3 // 4 if len(exemplars) > 1 else MAX_EXEMPLARS]
    others = [found for index, found in enumerate(exemplars) if index != number]
    appearances = Counter(name for found in others for name in {each.name for each in found})
    wanted = speakers | {
        name for name, count in appearances.items() if not speakers or count >= max(2, len(others) / 2)
    }
    lent = _surest_first([each for found in others for each in found if each.name in wanted])
    return own + _in_turns(lent)[: MAX_EXEMPLARS - len(own)]


def _surest_first(exemplars: Sequence[Exemplar]) -> list[Exemplar]:
    return sorted(exemplars, key=lambda each: -each.speech_s)


def _in_turns(exemplars: Sequence[Exemplar]) -> list[Exemplar]:
    """One of each character at a time, so that a limit cuts only those who have many."""
    by_name = defaultdict(list)
    for each in exemplars:
        by_name[each.name].append(each)
    return [each for turn in zip_longest(*by_name.values()) for each in turn if each]
