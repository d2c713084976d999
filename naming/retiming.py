"""Retimes subtitles that are late or early, that drift, or that jump at advert breaks.

A correction is one rate, and a shift that may jump between lines. The likeliest is found by Viterbi's
algorithm, with odds that favour leaving the subtitles alone.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from ..protocol.records import Array
from ..protocol.records.analysis import Analysis
from ..protocol.records.dialogue import Dialogue, Line
from .speech_fit import STEP_S, SpeechFit

_FILM_FPS = 24000 / 1001
# The frame rate that the subtitles were timed for, and the video's.
_FPS = [(1, 1), (25, _FILM_FPS), (_FILM_FPS, 25), (25, 24), (24, 25), (24, _FILM_FPS), (_FILM_FPS, 24)]
_RATES = np.array([theirs / ours for theirs, ours in _FPS])
# Rates that no frame rates explain are tried on videos from this length, with shifts of so many steps.
_ODD_RATES = np.linspace(0.95, 1.05, 1001)
_ODD_RATES_FROM_S, _ODD_REACH = 300, round(12 / STEP_S)
_SLACK_S = 0.25  # Subtitlers differ by about this much,
_RIGHT_S = 0.5  # so no less than this is corrected.
_REACH_S, _MAX_REACH_S = 90, 1500  # The largest shift: as a rule, and with advert breaks.

# In units of log-likelihood, against subtitles that are right.
_RATE_COST = 3.0
_ODD_RATE_COST = 15.0
_SHIFT_COST = 5.0
_JUMP_COST = 8.0
_OVERLAP_COST = 10.0  # For a jump back over lines, as when the video lacks a scene.
_USUAL_SHIFT_S = 4.0
_LEAST_FIT = 0.08  # For each line. Over a long video, a beat that drowns the speech can give this much.
# Right lines give about 1 each, and another programme's -0.3 to -0.8.
_MISFIT, _MISFIT_PER_LINE = 2.5, 0.25
_LINES_TO_JUDGE, _SILENT_LINES_TO_JUDGE = 6, 60
_MARKED_SHARE = 0.4


class _Piece(NamedTuple):
    first: int  # Among the spoken lines. It lasts until the next piece.
    shift_s: float


def retime(dialogue: Dialogue, analysis: Analysis) -> Dialogue:
    """The dialogue at the video's times, with a note of the correction; or itself, if it needs none.

    Lines that fit the video at no timing lose their speakers, so that they name nobody.
    """
    spoken = [line for line in dialogue.lines if line.spoken and line.end_s > line.start_s]
    if not spoken or analysis.video.duration_s <= 0:
        return dialogue
    search = _Search(spoken, analysis)
    choice, pieces, cost = search.best()
    rate = float(search.rates[choice])
    if choice == 0:
        pieces = [p if abs(p.shift_s) > _RIGHT_S else p._replace(shift_s=0.0) for p in pieces]
    moves_s = _shifts_s(pieces, len(spoken)) + (rate - 1) * search.starts_s
    seen = search.starts_s < analysis.video.duration_s + _REACH_S
    # To fit less badly than before is not enough: the subtitles may be another programme's.
    if search.evidence(choice, pieces) < cost:
        return _set_aside(dialogue) if search.misfits(analysis) else dialogue
    if np.abs(moves_s[seen]).max(initial=0) <= _RIGHT_S:
        return dialogue

    # The parts of a cue, and the sounds and signs between lines, go with the nearest piece.
    borders_s = [
        (min(spoken[piece.first - 1].end_s, spoken[piece.first].start_s) + spoken[piece.first].start_s) / 2
        for piece in pieces[1:]
    ]
    lines = []
    for line in dialogue.lines:
        shift_s = pieces[int(np.searchsorted(borders_s, line.start_s, "right"))].shift_s
        if rate != 1 or shift_s:
            start_s, end_s = (max(round(rate * t + shift_s, 3), 0.0) for t in (line.start_s, line.end_s))
            line = replace(line, start_s=start_s, end_s=end_s)
        lines.append(line)
    lines.sort(key=lambda line: line.start_s)
    return replace(dialogue, lines=lines, notes=[*dialogue.notes, _note(rate, pieces, spoken)])


def _set_aside(dialogue: Dialogue) -> Dialogue:
    note = (
        "The subtitles fit neither the sound nor the lips at any timing, so they name nobody. "
        "They may be another programme's. If they are right, --no-retime uses them as they are."
    )
    lines = [replace(line, speaker=None, confidence=0.0, scene=None) for line in dialogue.lines]
    return replace(dialogue, lines=lines, scene_casts=[], notes=[*dialogue.notes, note])


class _Search:
    def __init__(self, lines: Sequence[Line], analysis: Analysis) -> None:
        self._lines, self._fit = lines, SpeechFit(lines, analysis)
        self.starts_s, ends_s = np.array([line.spoken_s for line in lines]).T
        self._gaps_s = (self.starts_s - np.append(self.starts_s[0], ends_s[:-1])).clip(0)
        # Adverts make one of the two longer. A mere clip must not be searched for all through its subtitles.
        duration_s, last_s = analysis.video.duration_s, float(np.quantile(ends_s, 0.99))
        self._is_clip = last_s > 2 * duration_s
        reach_s = _REACH_S + (0 if self._is_clip else abs(last_s - duration_s))
        self._reach = round(min(reach_s, _MAX_REACH_S) / STEP_S)
        self.rates, self._rate_costs = _RATES, _RATE_COST * (_RATES != 1)
        if not self._is_clip and duration_s > _ODD_RATES_FROM_S:
            self.rates = np.append(_RATES, self._odd_rate())
            self._rate_costs = np.append(self._rate_costs, _ODD_RATE_COST)
        self._places = np.rint(np.outer(self.starts_s, self.rates) / STEP_S).astype(int)

    def best(self) -> tuple[int, list[_Piece], float]:
        """Which rate, the pieces, and the evidence that so unlikely a correction calls for."""
        width, rates = 2 * self._reach + 1, np.arange(len(self.rates))
        shifts_s = np.arange(-self._reach, self._reach + 1) * STEP_S
        start_costs = np.minimum((shifts_s / _SLACK_S) ** 2 / 2, _SHIFT_COST + _size_cost(shifts_s))
        start_costs = (start_costs + self._rate_costs[:, None]).astype(np.float32)
        jump_costs = (_JUMP_COST + _size_cost(np.arange(1 - width, width) * STEP_S)).astype(np.float32)
        # Breaks fall in the gaps between lines.
        chances = self._gaps_s.clip(0.2, 10)
        place_costs = np.log(chances.sum() / chances).tolist()

        scores, since = -start_costs, np.zeros((len(rates), width), np.int32)
        before: dict[int, tuple[Array, Array]] = {}  # The best state ahead of each line, and since when.
        for line in np.flatnonzero(self._places.min(axis=1) - self._reach < self._fit.steps).tolist():
            if line and self._lines[line].start_s > self._lines[line - 1].start_s:
                best = scores.argmax(axis=1)
                before[line] = best, since[rates, best]
                for rate, state in enumerate(best.tolist()):
                    jumped = scores[rate, state] - place_costs[line] - jump_costs[width - 1 - state :][:width]
                    overlapping = max(state - round((self._gaps_s[line] + 2) / STEP_S), 0)
                    jumped[:overlapping] -= np.inf if self._is_clip else _OVERLAP_COST
                    since[rate, jumped > scores[rate]] = line
                    np.maximum(scores[rate], jumped, out=scores[rate])
            ratios, first = self._ratios(line)
            for rate, place in enumerate(self._places[line].tolist()):
                scores[rate] += ratios[place - self._reach - first :][:width]

        rate, state = divmod(int(scores.argmax()), width)
        pieces, cost = [_Piece(int(since[rate, state]), float(shifts_s[state]))], 0.0
        while line := pieces[0].first:
            earlier, first = (int(values[rate]) for values in before[line])
            cost += place_costs[line] + jump_costs[width - 1 + state - earlier]
            pieces.insert(0, _Piece(first, float(shifts_s[state := earlier])))
        return rate, pieces, float(cost + start_costs[rate, state])

    def evidence(self, rate: int, pieces: Sequence[_Piece]) -> float:
        """The log-likelihood ratio of this timing, against lines that have nothing to do with the video."""
        places = self._places[:, rate] + np.rint(_shifts_s(pieces, len(self._lines)) / STEP_S).astype(int)
        total = 0.0
        for line in np.flatnonzero((places >= 0) & (places < self._fit.steps)).tolist():
            ratios, first = self._ratios(line)
            total += float(ratios[places[line] - first]) - _LEAST_FIT
        return total

    def misfits(self, analysis: Analysis) -> bool:
        """Whether the lines, at their own times, are clearly worse than merely hard to hear."""
        count = int(np.count_nonzero(self.starts_s < analysis.video.duration_s))
        if count < (_LINES_TO_JUDGE if analysis.video.has_sound else _SILENT_LINES_TO_JUDGE):
            return False
        # Unbroken talk fits anywhere about as badly. It takes pauses and changes of speaker to tell.
        speakers = [line.speaker for line in self._lines[:count]]
        marked = (self._gaps_s[1:count] > _RIGHT_S) | [a != b for a, b in pairwise(speakers)]
        if not any(speakers) or not analysis.tracks or marked.mean() < _MARKED_SHARE:
            return False
        return self.evidence(0, [_Piece(0, 0.0)]) < -max(_MISFIT, _MISFIT_PER_LINE * count)

    def _odd_rate(self) -> float:
        """The best rate of all, whether or not frame rates explain it, for a small shift and no jump."""
        scores = np.zeros((len(_ODD_RATES), 2 * _ODD_REACH + 1), np.float32)
        for line, start_s in enumerate(self.starts_s.tolist()):
            places = np.rint(start_s / STEP_S * _ODD_RATES).astype(int)
            ratios = self._fit.at(line, places[0] - _ODD_REACH, places[-1] + _ODD_REACH + 1)
            scores += sliding_window_view(ratios, scores.shape[1])[places - places[0]]
        return float(_ODD_RATES[scores.max(axis=1).argmax()])

    def _ratios(self, line: int) -> tuple[Array, int]:
        """The line's fit wherever any rate and shift could put it, and the step of the first value."""
        first = int(self._places[line].min()) - self._reach
        return self._fit.at(line, first, int(self._places[line].max()) + self._reach + 1), first


def _size_cost(shifts_s: Array) -> Array:
    return 1.5 * np.log1p(np.abs(shifts_s) / _USUAL_SHIFT_S)


def _shifts_s(pieces: Sequence[_Piece], count: int) -> Array:
    return np.repeat(
        [piece.shift_s for piece in pieces], np.diff([*(piece.first for piece in pieces), count])
    )


def _note(rate: float, pieces: Sequence[_Piece], spoken: Sequence[Line]) -> str:
    faults = []
    if rate not in _RATES:
        faults.append(
            f"drifted {abs(1 / rate - 1) * 60:.2f} s {'earlier' if rate > 1 else 'later'} each minute"
        )
    elif rate != 1:
        theirs, ours = _FPS[_RATES.tolist().index(rate)]
        faults.append(f"drifted as if timed for {theirs:.5g} frames a second instead of {ours:.5g}")
    if abs(shift_s := pieces[0].shift_s) > _RIGHT_S:
        faults.append(f"started {abs(shift_s):.1f} s {'early' if shift_s > 0 else 'late'}")
    for earlier, piece in pairwise(pieces):
        if jump_s := earlier.shift_s - piece.shift_s:
            minutes, seconds = divmod(int(max(rate * spoken[piece.first].start_s + piece.shift_s, 0)), 60)
            faults.append(
                f"jumped {abs(jump_s):.1f} s {'later' if jump_s > 0 else 'earlier'} at {minutes}:{seconds:02}"
            )
    return f"Retimed the subtitles to the video: they {', '.join(faults)}."
