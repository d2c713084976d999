"""The feature locator: picks a track's best and most varied faces, and describes them by their features."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..protocol.live_messages import LiveInfo
from ..protocol.messages import Crop, Findings, Settings
from ..protocol.records import Array
from ..protocol.records.analysis import DescribedFace, Observation
from ..vision.descriptors import FaceDescriber
from ..vision.detection import rough_yaw_deg
from .stage import RunStage

# Describing is dear, so a track earns another face only by showing something new.
_FIRST_FACES = 2
_SECOND_AFTER_S = 0.7
_NEW_VIEW_DEG = 30
_BETTER_QUALITY = 1.2
_REFRESH_S = 1.5  # Doubles with each face that the track has, up to the limit.
_MAX_REFRESH_S = 20
_PAUSE_S, _FAMILIAR_PAUSE_S = 0.3, 4.0  # The least between two faces of a track.
_REMEMBERED_FACES = 64


class _Described(NamedTuple):
    time_s: float
    yaw_deg: float
    quality: float


@dataclass
class _History:
    """Of one piece of a track, since a face that was lost may have changed."""

    piece: int
    faces: deque[_Described] = field(default_factory=lambda: deque(maxlen=16))
    familiar: bool = False  # Its last face was like another track's, so more would add little.


@dataclass
class _Span:
    histories: dict[int, _History] = field(default_factory=dict)
    # The latest embeddings, each with its track.
    embeddings: deque[tuple[int, Array]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_FACES))


class FeatureLocator(RunStage[_Span]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._describer = FaceDescriber(settings)

    def new_state(self) -> _Span:
        return _Span()

    def observe(self, findings: Findings, state: _Span) -> Iterable[Observation]:
        # On air, a track's first face is merely the first that was seen, and not the best of two seconds.
        familiar_pause_s = _PAUSE_S if isinstance(findings.info, LiveInfo) else _FAMILIAR_PAUSE_S
        for tracklet in findings.tracklets:
            history = state.histories.get(tracklet.track)
            if history is None or history.piece != tracklet.piece:
                history = state.histories[tracklet.track] = _History(tracklet.piece)
            for crop in tracklet.crops:
                candidate = _Described(crop.time_s, float(rough_yaw_deg(crop.points[None])[0]), crop.quality)
                if _is_news(candidate, history.faces, familiar_pause_s if history.familiar else _PAUSE_S):
                    history.faces.append(candidate)
                    tracklet.faces.append(self._describe(crop, tracklet.track, state))
            tracklet.crops = tracklet.crops if self.settings.needs("crops") else []
        for track in findings.ended:
            del state.histories[track]
        return ()

    def _describe(self, crop: Crop, track: int, span: _Span) -> DescribedFace:
        face = self._describer.describe(crop)
        if embedder := self._describer.embedder:
            embedding = face.descriptors["embedding"].astype(np.float32)
            others = [each for owner, each in span.embeddings if owner != track]
            span.histories[track].familiar = embedder.is_among(embedding, others)
            span.embeddings.append((track, embedding))
        return face


def _is_news(face: _Described, earlier: deque[_Described], pause_s: float) -> bool:
    since_s = min((abs(face.time_s - old.time_s) for old in earlier), default=np.inf)
    if since_s < pause_s:
        return False
    alike = [old.quality for old in earlier if abs(old.yaw_deg - face.yaw_deg) < _NEW_VIEW_DEG]
    return (
        not earlier
        or (len(earlier) < _FIRST_FACES and since_s > _SECOND_AFTER_S)
        or face.quality > _BETTER_QUALITY * max(alike, default=0)
        or since_s > min(_MAX_REFRESH_S, _REFRESH_S * 2 ** (len(earlier) - _FIRST_FACES))
    )
