"""Chains the tracklets of consecutive runs into tracks (Sivic et al. 2009, section 2.2).

A tracklet gets its track at once. Tracks are settled later: broken ones are joined, and false ones dropped.
"""

from dataclasses import dataclass

import numpy as np

from ..protocol.messages import Findings, Tracklet
from ..protocol.records import Array
from .detection import FAIR_SCORE
from .geometry import box_overlaps
from .point_tracks import best_joins, overlap_score

# A face that is lost, and found in the same place this soon, is the same face.
_MAX_GAP_S = 1.0
_GAP_OVERLAP = 0.5
# One clear detection makes a track. Without one it takes several fair ones.
CLEAR_SCORE = 0.8
_FAIR_COUNT = 2
# A false alarm can fool the detector again and again, but its features never fit well for long.
LEAST_FEATURE_CONFIDENCE = 0.75


@dataclass
class _Track:
    pieces: list[int]
    start_s: float
    first_box: Array
    end_s: float
    last_box: Array
    last_points: Array
    scores: list[float]  # Only the best few matter.
    confidence_sum: float = 0
    confidence_count: int = 0

    @property
    def is_face(self) -> bool:
        if self.confidence_sum < LEAST_FEATURE_CONFIDENCE * self.confidence_count:
            return False
        return self.scores[-1] >= CLEAR_SCORE or sum(s >= FAIR_SCORE for s in self.scores) >= _FAIR_COUNT


class Linker:
    def __init__(self) -> None:
        self._unsettled: list[_Track] = []
        self._count = 0

    def link(self, findings: Findings) -> None:
        """Takes the next run, and fills in its tracklets' tracks and what is now settled."""
        times_s = findings.info.times_s
        if findings.info.starts_shot:
            self._settle(findings, np.inf)
        chained = self._chain(findings)
        for index, tracklet in enumerate(findings.tracklets):
            start_s, end_s = times_s[tracklet.frames][[0, -1]]
            track = chained.get(index)
            scores = tracklet.scores[1:] if track else tracklet.scores  # The shared frame counts once.
            if track is None:
                self._count += 1
                box = tracklet.boxes[0]
                track = _Track([self._count], start_s, box, end_s, box, tracklet.last_points, [])
                self._unsettled.append(track)
            track.end_s, track.last_box, track.last_points = end_s, tracklet.boxes[-1], tracklet.last_points
            track.scores = sorted(track.scores + scores.tolist())[-_FAIR_COUNT:]
            track.confidence_sum += sum(tracklet.feature_confidences)
            track.confidence_count += len(tracklet.feature_confidences)
            tracklet.track = track.pieces[-1]
        self._join_broken()
        self._settle(findings, np.inf if findings.info.ends_span else times_s[-1] - _MAX_GAP_S)

    def _chain(self, findings: Findings) -> dict[int, _Track]:
        """Matches tracks with the tracklets that they meet on the frame that two runs share."""
        starting = [index for index, tracklet in enumerate(findings.tracklets) if tracklet.first == 0]
        ending = [track for track in self._unsettled if starting and track.end_s == findings.info.times_s[0]]
        scores = [
            [_meeting_score(track, findings.tracklets[index]) for index in starting] for track in ending
        ]
        joins = best_joins(np.array(scores).reshape(len(ending), len(starting)))
        return {starting[column]: ending[row] for row, column in joins}

    def _join_broken(self) -> None:
        self._unsettled.sort(key=lambda track: track.start_s)
        for later in list(self._unsettled):
            earlier = [
                track
                for track in self._unsettled
                if track.start_s < later.start_s
                # Followed from both sides over missed detections, the two may meet on one frame.
                and 0 <= later.start_s - track.end_s <= _MAX_GAP_S
                and box_overlaps(track.last_box[None], later.first_box[None])[0, 0] > _GAP_OVERLAP
            ]
            if len(earlier) == 1:
                (track,) = earlier
                track.pieces += later.pieces
                track.end_s, track.last_box, track.last_points = (
                    later.end_s,
                    later.last_box,
                    later.last_points,
                )
                track.scores = sorted(track.scores + later.scores)[-_FAIR_COUNT:]
                track.confidence_sum += later.confidence_sum
                track.confidence_count += later.confidence_count
                self._unsettled = [other for other in self._unsettled if other is not later]

    def _settle(self, findings: Findings, before_s: float) -> None:
        for track in self._unsettled:
            if track.end_s < before_s and track.is_face:
                findings.settled.append(track.pieces)
            elif track.end_s < before_s:
                findings.false += track.pieces
        self._unsettled = [track for track in self._unsettled if track.end_s >= before_s]


def _meeting_score(track: _Track, tracklet: Tracklet) -> float:
    box = tracklet.boxes[0]
    if not 0.5 < box[3] / track.last_box[3] < 2:
        return 0
    # The boxes' own overlap decides for a face with too little texture to hold points.
    overlap = float(box_overlaps(track.last_box[None], box[None])[0, 0])
    return overlap_score((track.last_points, box), (tracklet.first_points, track.last_box)) + overlap
