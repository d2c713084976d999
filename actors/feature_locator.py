"""The feature locator: picks a track's best and most varied faces, and describes them by their features."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..protocol.messages import Crop, Findings, Settings
from ..protocol.records.analysis import DescribedFace, Observation
from ..vision.descriptors import describe, located, thumbnail
from ..vision.detection import rough_yaw_deg
from ..vision.embedding import Embedder
from ..vision.locator import Locator
from .stage import RunStage

# Describing is dear, so a track earns another face only by showing something new.
_FIRST_FACES = 2
_SECOND_AFTER_S = 0.7
_NEW_VIEW_DEG = 30
_BETTER_QUALITY = 1.2
_REFRESH_S = 1.5  # Doubles with each face that the track has, up to the limit.
_MAX_REFRESH_S = 20


class _Described(NamedTuple):
    time_s: float
    yaw_deg: float
    quality: float


# By track: its piece, and the faces described since. A face that was lost may have changed.
_Histories: TypeAlias = dict[int, tuple[int, list[_Described]]]


class FeatureLocator(RunStage[_Histories]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._locator = Locator(settings.locator_path)
        self._embedder = Embedder(settings.embedder_path) if settings.embedder_path else None

    def new_state(self) -> _Histories:
        return {}

    def observe(self, findings: Findings, state: _Histories) -> Iterable[Observation]:
        chosen: list[tuple[Crop, DescribedFace]] = []
        for tracklet in findings.tracklets:
            if state.get(tracklet.track, (None,))[0] != tracklet.piece:
                state[tracklet.track] = tracklet.piece, []
            history = state[tracklet.track][1]
            for crop in tracklet.crops:
                candidate = _Described(crop.time_s, float(rough_yaw_deg(crop.points[None])[0]), crop.quality)
                if _is_news(candidate, history):
                    history.append(candidate)
                    del history[:-16]
                    crop, yaw_deg, features = located(crop, self._locator)
                    face = DescribedFace(
                        time_s=crop.time_s,
                        yaw_deg=yaw_deg,
                        quality=crop.quality,
                        descriptors=describe(crop, yaw_deg, features),
                        thumbnail=thumbnail(crop),
                    )
                    tracklet.faces.append(face)
                    chosen.append((crop, face))
            tracklet.crops = tracklet.crops if self.settings.needs("crops") else []
        if self._embedder and chosen:
            crops = [crop for crop, _ in chosen]
            embeddings, clarities = self._embedder.describe(
                [crop.picture for crop in crops], [crop.points for crop in crops]
            )
            for (_, face), embedding, clarity in zip(chosen, embeddings, clarities.tolist(), strict=True):
                face.quality *= clarity
                face.descriptors["embedding"] = embedding.astype(np.float16)
        for track in findings.ended:
            del state[track]
        return ()


def _is_news(face: _Described, history: list[_Described]) -> bool:
    since_s = min((abs(face.time_s - old.time_s) for old in history), default=np.inf)
    if since_s < 0.3:
        return False
    alike = [old.quality for old in history if abs(old.yaw_deg - face.yaw_deg) < _NEW_VIEW_DEG]
    return (
        not history
        or (len(history) < _FIRST_FACES and since_s > _SECOND_AFTER_S)
        or face.quality > _BETTER_QUALITY * max(alike, default=0)
        or since_s > min(_MAX_REFRESH_S, _REFRESH_S * 2 ** (len(history) - _FIRST_FACES))
    )
