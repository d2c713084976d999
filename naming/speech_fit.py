"""How well a line would fit at each moment of a video, from the sound, the lips and the cuts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d, uniform_filter1d

from ..protocol.evidence import MOUTH, SPEAKING
from ..protocol.records import Array
from ..protocol.records.analysis import SOUND_RATE_HZ, Analysis, series_by_frame
from ..protocol.records.dialogue import Line

STEP_S = 0.1
_SPEECH_RANGE_DB = 30
_FASTEST_LETTERS_PER_S = 12  # A cue that is slower than this lingers after its words.
_GAP_S = 1.5  # As much of a gap between cues as is expected to be quiet.
_TURN_S = 1.2  # The lips are compared over this long, before and after a change of speaker.
_MISFIT = 0.15  # The share of lines that fit no better where they belong: whispers, songs, crowds.

# Log-odds for a unit of each clue. Those of the picture were fitted on two episodes.
_VOICE, _VOICE_IN_GAP = 1.0, -0.7
_LIPS, _LIPS_IN_GAP = 0.3, -0.6
_ONSET = _PAUSE = 0.45
_CUT = 2.0
_TURN, _TURN_WITH_ONE_SPEAKER = 3.4, -0.5


class _Said(NamedTuple):
    """A line's shape, in steps."""

    length: int
    words: int  # How long its words last.
    gap_before: int
    gap_after: int
    starts_cue: bool
    ends_cue: bool
    turn: bool | None  # Whether the speaker changes here, if that is known.


class SpeechFit:
    """`lines` are the spoken ones, in order."""

    def __init__(self, lines: Sequence[Line], analysis: Analysis) -> None:
        self._said = _shapes(lines)
        self.steps = steps = int(analysis.video.duration_s / STEP_S) + 1
        self._margin = margin = _steps(_GAP_S) + max(said.length for said in self._said) + 1
        voice, onset, pause = _sound_clues(analysis, steps)
        lips, turn = _lip_clues(analysis, steps)
        self._voice, self._lips = (np.pad(clue, margin).cumsum().astype(np.float32) for clue in (voice, lips))
        self._onset, self._pause, self._cut, self._turn = (
            np.pad(clue, margin).astype(np.float32)
            for clue in (onset, pause, _near_cuts(analysis, steps), turn)
        )

    def at(self, line: int, first: int, stop: int) -> Array:
        """Log-likelihood ratios that the line starts at each of these steps, against anywhere among them.

        Steps outside the video get the value of a typical wrong place.
        """
        low, high = max(first, 0), min(stop, self.steps)
        if low >= high:
            return np.zeros(stop - first, np.float32)
        odds = np.exp(self.log_odds(line, low, high).clip(-20, 20))
        inside = np.log(_MISFIT + (1 - _MISFIT) / odds.mean() * odds)
        ratios = np.full(stop - first, inside.mean(), np.float32)
        ratios[low - first : high - first] = inside
        return ratios

    def log_odds(self, line: int, low: int, high: int) -> Array:
        """That the line starts at each step from `low` to `high`, up to a constant."""
        said = self._said[line]

        def later(clue: Array, steps: int) -> Array:
            return clue[low + self._margin + steps : high + self._margin + steps]

        def total(sums: Array, start: int, stop: int) -> Array:
            """Neighbouring moments repeat each other, so a stretch is worth the root of its length."""
            return (later(sums, stop - 1) - later(sums, start - 1)) * (STEP_S / max(stop - start, 5)) ** 0.5

        score = _VOICE * total(self._voice, 0, said.words)
        score += _LIPS * total(self._lips, 0, said.words)
        for start, stop in ((-said.gap_before, 0), (said.length, said.length + said.gap_after)):
            if stop > start:
                score += _VOICE_IN_GAP * total(self._voice, start, stop)
                score += _LIPS_IN_GAP * total(self._lips, start, stop)
        if said.starts_cue:
            score += _ONSET * later(self._onset, 0) + _PAUSE * later(self._pause, 0)
        if said.ends_cue:
            score += _CUT * later(self._cut, said.length)
        if said.turn is not None:
            score += (_TURN if said.turn else _TURN_WITH_ONE_SPEAKER) * later(self._turn, 0)
        return score


def _steps(seconds: float) -> int:
    return round(seconds / STEP_S)


def _shapes(lines: Sequence[Line]) -> list[_Said]:
    starts_s, ends_s = np.array([line.spoken_s for line in lines]).T
    gaps_s = np.concatenate([[_GAP_S], starts_s[1:] - np.maximum.accumulate(ends_s)[:-1], [_GAP_S]])
    # Of a short gap, the next line may want the other half.
    gaps = [_steps(min(gap_s / 2, _GAP_S)) if gap_s > 0.25 else 0 for gap_s in gaps_s.tolist()]
    shapes = []
    for index, line in enumerate(lines):
        length_s = min(max(ends_s[index] - starts_s[index], STEP_S), 30)
        before = lines[index - 1].speaker if index and gaps_s[index] < _TURN_S else None
        shapes.append(
            _Said(
                length=_steps(length_s),
                words=_steps(min(length_s, 0.5 + len(line.text) / _FASTEST_LETTERS_PER_S)),
                gap_before=gaps[index] if line.start_s > 0 else 0,
                gap_after=gaps[index + 1],
                starts_cue=line.share[0] == 0 and line.start_s > 0,  # Earlier times are saved as zero.
                ends_cue=line.share[1] == 1,
                turn=before != line.speaker if before and line.speaker else None,
            )
        )
    return shapes


def _standard(values: Array, known: Array, least_spread: float) -> Array:
    """At zero mean and unit variance, and 0 where unknown. A clue that hardly varies stays small."""
    if not known.any():
        return np.zeros(len(values))
    return np.where(known, values - values[known].mean(), 0) / max(values[known].std(), least_spread)


def _sound_clues(analysis: Analysis, steps: int) -> list[Array]:
    """How much each moment sounds like speech, like its start, and like a pause in it."""
    level_db = analysis.sound.level_db
    heard = np.isfinite(level_db)
    if heard.sum() < SOUND_RATE_HZ:
        return [np.zeros(steps)] * 3
    level_db = np.where(heard, level_db, np.median(level_db[heard]))
    level_db = np.maximum(level_db, np.quantile(level_db[heard], 0.95) - _SPEECH_RANGE_DB)
    level_db = gaussian_filter1d(level_db, 1)
    # Syllables rise and fall a few times a second. Music, laughter and engines are loud but steadier.
    floor_db = maximum_filter1d(minimum_filter1d(level_db, 25), 25)
    voice = np.sqrt(uniform_filter1d(level_db - floor_db, 15).clip(0))
    ahead = uniform_filter1d(voice, 21, origin=-10)
    # A cue may come up to a third of a second before its first word.
    onset = maximum_filter1d(ahead - uniform_filter1d(voice, 21, origin=10), 17, origin=-6)
    pause = uniform_filter1d(level_db, 75) - minimum_filter1d(uniform_filter1d(level_db, 7), 13)
    places = np.arange(steps) * STEP_S * SOUND_RATE_HZ - analysis.sound.first - 0.5
    known = np.interp(places, np.arange(len(heard)), heard, 0, 0) > 0.5
    return [
        _standard(np.interp(places, np.arange(len(clue)), clue), known, least_spread).clip(-2.5, 2.5)
        for clue, least_spread in ((voice, 0.7), (onset, 0.6), (pause, 3))
    ]


def _lip_clues(analysis: Analysis, steps: int) -> tuple[Array, Array]:
    """How much the busiest mouth speaks; and from 0 to 1, how surely the speech passes to another face."""
    reach = _steps(_TURN_S)
    busiest, odds_total, faces = np.full(steps, -np.inf), np.full(steps, 0.3), []
    mouths = series_by_frame(analysis.tracks, analysis.observations, MOUTH, SPEAKING)
    for track, by_frame in zip(analysis.tracks, mouths, strict=True):
        places = np.rint(track.times_s / STEP_S).astype(int).clip(0, steps - 1)
        span, places = slice(places[0], places[-1] + 1), places - places[0]
        speaking = np.bincount(places, by_frame) / np.maximum(np.bincount(places), 1)
        speaking = uniform_filter1d(speaking, 5).clip(-4, 4)
        busiest[span] = np.maximum(busiest[span], speaking)
        odds_total[span] += np.exp(speaking)
        faces.append((span, np.exp(speaking)))
    both, before_total, after_total = np.zeros((3, steps + 2 * reach))
    for span, odds in faces:
        sums = np.pad(odds / odds_total[span], (2 * reach + 1, 2 * reach - 1)).cumsum() / reach
        before, after = sums[reach:-reach] - sums[: -2 * reach], sums[2 * reach :] - sums[reach:-reach]
        wide = slice(span.start, span.stop + 2 * reach)
        both[wide] += before * after
        before_total[wide] += before**2
        after_total[wide] += after**2
    turn = (np.sqrt(before_total * after_total) - both)[reach:-reach]
    return _standard(busiest, np.isfinite(busiest), 0.5), turn


def _near_cuts(analysis: Analysis, steps: int) -> Array:
    """Subtitlers move a cue's end onto a cut that is near it."""
    cuts = np.rint(analysis.shot_starts_s[1:] / STEP_S).astype(int)
    marks = np.bincount(cuts[(cuts >= 0) & (cuts < steps)], minlength=steps + 5)
    return np.convolve(marks, (0.25, 0.85, 1, 0.85, 0.25), "same")[:steps].clip(0, 1)
