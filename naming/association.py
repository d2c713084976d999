"""Speaker-face association: which faces are in view during each line, and how likely each is to speak it.

At most one of them does. Each face has odds from its lips, its size and its turn, and competes with the
others for the time that they share, and with an unseen speaker. The lips decide only softly, since reaction
shots and voice-overs are common.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ..protocol.evidence import MOTION, MOUTH, SPEAKING
from ..protocol.records import Array
from ..protocol.records.analysis import Track, series_by_frame
from ..protocol.records.dialogue import Line
from ..protocol.records.identities import Programme
from .parameters import Parameters
from .voices import trimmed, voice_pieces

_OVERRULES_MARK = 0.2  # A face this likely to speak is given its line in spite of a mark of "off screen".
_SURELY_SPEAKS = 0.5
_STILL_MOTION, _STILL_FOR_S, _STILL_LOG_ODDS = 0.9, 2.0, 3.0


@dataclass(frozen=True)
class Associations:
    """A row for each track that is in view during each line."""

    line: Array
    track: Array
    weight: Array  # How much of the line it is in view for, 0 to 1.
    speaks: Array  # The probability, from the picture and sound alone, that it is the one speaking.
    lips: Array  # The log-odds, from its own lips alone, that it speaks.
    rivals: csr_array  # (rows, rows) the odds that another face speaks in its place, against its own.

    def speaks_without(self, excused: Array) -> Array:
        """`speaks`, when each row is, with the given probability, no rival to the others."""
        return 1 / (1 / self.speaks - self.rivals @ excused)

    def of_tracks(self, part: slice) -> "Associations":
        """The rows of these tracks, which are numbered from 0 again."""
        rows = np.flatnonzero((self.track >= part.start) & (self.track < part.stop))
        line, track, *rest = (of[rows] for of in (self.line, self.track, self.weight, self.speaks, self.lips))
        weight, speaks, lips = rest
        return Associations(line, track - part.start, weight, speaks, lips, self.rivals[rows][:, rows])


def associate(programme: Programme, parameters: Parameters) -> Associations:
    tracks, lines = programme.tracks, trimmed(programme.dialogue.lines, voice_pieces(programme))
    speaking = series_by_frame(tracks, programme.observations, MOUTH, SPEAKING)
    starts_s, ends_s = np.array([track.times_s[[0, -1]] for track in tracks]).reshape(-1, 2).T
    motions = series_by_frame(tracks, programme.observations, MOUTH, MOTION, np.nan)
    still = np.array([_never_moves(each) for each in motions], bool) & (ends_s - starts_s >= _STILL_FOR_S)
    rows: list[Array] = [np.empty((5, 0))]
    rivalries: list[Array] = [np.empty((3, 0))]
    count = 0
    for number, line in enumerate(lines):
        start_s, end_s = line.spoken_s
        in_view = np.flatnonzero((starts_s < end_s) & (ends_s > start_s))
        if not line.spoken or end_s <= start_s or len(in_view) == 0:
            continue
        lows_s, highs_s = np.maximum(starts_s[in_view], start_s), np.minimum(ends_s[in_view], end_s)
        seen_s = highs_s - lows_s
        shown = [tracks[index] for index in in_view.tolist()]
        lips = np.array([_mean(speaking[at], tracks[at], start_s, end_s) for at in in_view.tolist()])
        lips *= parameters.lips_scale * np.sqrt(np.minimum(1, seen_s / parameters.sure_after_s))
        odds = np.exp(lips - _STILL_LOG_ODDS * still[in_view])
        odds *= _prominence(shown, lows_s, highs_s, parameters.profile_odds)
        # Faces compete only for the time that they share.
        shared_s = (np.minimum.outer(highs_s, highs_s) - np.maximum.outer(lows_s, lows_s)).clip(0)
        np.fill_diagonal(shared_s, 0)
        rivals = shared_s * odds / (np.maximum(seen_s, 1e-6) * odds)[:, None]
        off_screen = (parameters.voice_over_odds if line.off_screen else parameters.off_screen_odds) / odds
        speaks = 1 / (1 + rivals.sum(axis=1) + off_screen)
        weight = seen_s / (end_s - start_s)
        rows.append(np.array([np.full(len(in_view), number), in_view, weight, speaks, lips]))
        own, other = rivals.nonzero()
        rivalries.append(np.array([count + own, count + other, rivals[own, other]]))
        count += len(in_view)
    line_numbers, track_numbers, weight, speaks, lips = np.hstack(rows)
    own, other, odds = np.hstack(rivalries)
    rivals = csr_array((odds, (own.astype(int), other.astype(int))), (count, count))
    return Associations(line_numbers.astype(int), track_numbers.astype(int), weight, speaks, lips, rivals)


def speaking_tracks(
    associations: Associations, lines: Sequence[Line], names: Sequence[str | None]
) -> list[int | None]:
    """For each line, the track that is seen to speak it, given each track's name."""
    tracks: list[int | None] = [None] * len(lines)
    for row in np.argsort(associations.weight * associations.speaks, kind="stable").tolist():
        line, track = int(associations.line[row]), int(associations.track[row])
        heard = lines[line].speaker and not (
            lines[line].off_screen and associations.speaks[row] < _OVERRULES_MARK
        )
        if heard and names[track] == lines[line].speaker:
            tracks[line] = track
    return tracks


def speakers_seen(
    associations: Associations, lines: Sequence[Line], names: Sequence[str | None]
) -> list[int | None]:
    """The same, and for the lines that leaves, a face that has no other name and whose lips say so."""
    found = speaking_tracks(associations, lines, names)
    for row in (-associations.weight * associations.speaks).argsort().tolist():
        line, track = int(associations.line[row]), int(associations.track[row])
        could_be = names[track] is None or lines[line].speaker is None
        if found[line] is None and could_be and associations.speaks[row] > _SURELY_SPEAKS:
            found[line] = track
    return found


def _never_moves(motion: Array) -> bool:
    """As in a photograph. Where the mouth was not measured, it may have moved."""
    return bool(np.count_nonzero(motion < _STILL_MOTION) > 0.9 * len(motion))


def _mean(by_frame: Array, track: Track, start_s: float, end_s: float) -> float:
    first, stop = track.times_s.searchsorted((start_s, end_s))
    return float(by_frame[first:stop].sum() / max(stop - first, 1))


def _prominence(tracks: Sequence[Track], lows_s: Array, highs_s: Array, profile_odds: float) -> Array:
    """The camera favours the speaker: a small face in the background, or one turned away, seldom is."""
    middles = [
        min(int(track.times_s.searchsorted(time_s)), len(track.times_s) - 1)
        for track, time_s in zip(tracks, (lows_s + highs_s) / 2, strict=True)
    ]
    heights = np.array([track.boxes[at, 3] for track, at in zip(tracks, middles, strict=True)])
    turns = np.array([abs(track.yaw_deg[at]) for track, at in zip(tracks, middles, strict=True)])
    salience = heights * np.interp(turns, (45, 80), (1, profile_odds))
    together = np.minimum.outer(highs_s, highs_s) >= np.maximum.outer(lows_s, lows_s)
    return salience / (together * salience).max(axis=1)
