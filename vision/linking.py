"""The life cycle of a track, which is the same in files and live (Sivic et al. 2009, section 2.2).

    begun --- one clear detection, or two fair ones ---> a face
      |                                                    |
      +--- a cut, or out of sight for `max_gap_s` ---------+---> ended, as a face or as false

Runs share their boundary frame, and a tracklet continues the track that it meets there. Failing that,
it takes up a track that was lost in the same place a moment ago, or else it begins a new one. Nothing
here looks ahead, so every tracklet has its track's final number at once.
"""

from dataclasses import dataclass, field

import numpy as np

from ..protocol.messages import Findings, Tracklet
from ..protocol.records import Array
from .detection import FAIR_SCORE
from .geometry import box_overlaps
from .point_tracks import best_joins, overlap_score

_GAP_OVERLAP = 0.5
# One clear detection makes a track. Without one it takes several fair ones.
CLEAR_SCORE = 0.8
_FAIR_COUNT = 2
# A false alarm can fool the detector again and again, but its features never fit well for long.
LEAST_FEATURE_CONFIDENCE = 0.75


@dataclass
class _Track:
    number: int
    start_s: float
    end_s: float
    last_box: Array
    last_points: Array
    piece: int = 0
    scores: list[float] = field(default_factory=list)  # Only the best few matter.
    confidence_sum: float = 0
    confidence_count: int = 0

    def extend(self, tracklet: Tracklet, end_s: float, scores: Array) -> None:
        self.end_s, self.last_box, self.last_points = end_s, tracklet.boxes[-1], tracklet.last_points
        self.scores = sorted(self.scores + scores.tolist())[-_FAIR_COUNT:]
        self.confidence_sum += sum(tracklet.feature_confidences)
        self.confidence_count += len(tracklet.feature_confidences)
        tracklet.track, tracklet.piece, tracklet.is_face = self.number, self.piece, self.is_face

    @property
    def is_face(self) -> bool:
        if self.confidence_sum < LEAST_FEATURE_CONFIDENCE * self.confidence_count:
            return False
        return self.scores[-1] >= CLEAR_SCORE or sum(s >= FAIR_SCORE for s in self.scores) >= _FAIR_COUNT


class Linker:
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_s = max_gap_s
        self._open: list[_Track] = []
        self._count = 0

    def link(self, findings: Findings) -> None:
        """Takes the next run, gives each tracklet its track, and notes which tracks have ended."""
        times_s, tracklets = findings.info.times_s, findings.tracklets
        if findings.info.starts_shot:
            self._end(findings, np.inf)
        chained = self._chain(findings)
        for index in sorted(range(len(tracklets)), key=lambda at: (at not in chained, tracklets[at].first)):
            tracklet = tracklets[index]
            start_s, end_s = times_s[tracklet.frames][[0, -1]]
            if index in chained:  # The frame that two runs share counts once.
                chained[index].extend(tracklet, end_s, tracklet.scores[1:])
            else:
                self._take_up_or_begin(tracklet, start_s).extend(tracklet, end_s, tracklet.scores)
        tracklets.sort(key=lambda tracklet: tracklet.piece)  # Later stages meet a track's pieces in order.
        self._end(findings, np.inf if findings.info.ends_span else times_s[-1] - self._max_gap_s)

    def _chain(self, findings: Findings) -> dict[int, _Track]:
        """Matches tracks with the tracklets that they meet on the frame that two runs share."""
        starting = [index for index, tracklet in enumerate(findings.tracklets) if tracklet.first == 0]
        ending = [track for track in self._open if starting and track.end_s == findings.info.times_s[0]]
        scores = [
            [_meeting_score(track, findings.tracklets[index]) for index in starting] for track in ending
        ]
        joins = best_joins(np.array(scores).reshape(len(ending), len(starting)))
        return {starting[column]: ending[row] for row, column in joins}

    def _take_up_or_begin(self, tracklet: Tracklet, start_s: float) -> _Track:
        lost = [
            track
            for track in self._open
            if track.start_s < start_s
            # Followed from both sides over missed detections, the two may meet on one frame.
            and 0 <= start_s - track.end_s <= self._max_gap_s
            and box_overlaps(track.last_box[None], tracklet.boxes[:1])[0, 0] > _GAP_OVERLAP
        ]
        if len(lost) == 1:
            lost[0].piece += 1
            return lost[0]
        self._count += 1
        self._open.append(_Track(self._count, start_s, start_s, tracklet.boxes[0], tracklet.last_points))
        return self._open[-1]

    def _end(self, findings: Findings, before_s: float) -> None:
        ended = [track for track in self._open if track.end_s < before_s]
        findings.ended += [track.number for track in ended]
        findings.false += [track.number for track in ended if not track.is_face]
        self._open = [track for track in self._open if track.end_s >= before_s]


def _meeting_score(track: _Track, tracklet: Tracklet) -> float:
    box = tracklet.boxes[0]
    if not 0.5 < box[3] / track.last_box[3] < 2:
        return 0
    # The boxes' own overlap decides for a face with too little texture to hold points.
    overlap = float(box_overlaps(track.last_box[None], box[None])[0, 0])
    return overlap_score((track.last_points, box), (tracklet.first_points, track.last_box)) + overlap
