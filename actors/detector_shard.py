"""The detector shard: all the work that needs whole frames. Any shard may take any run."""

from collections.abc import Iterator
from itertools import pairwise
from math import sqrt
from pkgutil import resolve_name

import numpy as np

from ..drivers.picture import GREY_AREA_PX
from ..protocol.live_messages import LiveInfo
from ..protocol.messages import Crop, Findings, Message, Run, Settings, TextBand, Tracklet
from ..protocol.records import Array
from ..protocol.records.analysis import PROFILE_YAW_DEG
from ..viewsphere.methods import HeadPose
from ..vision.crops import cut_head, cut_mouths, face_quality
from ..vision.detection import FAIR_SCORE, Detector
from ..vision.face_search import FaceSearch, Looks, Recent
from ..vision.following import BOX, POINTS, YAW, Path, follow_faces
from ..vision.geometry import box_overlaps
from ..vision.hog_detector import HogDetector
from ..vision.locator import Locator
from ..vision.point_tracks import Pyramids
from ..vision.resampling import resized
from ..vision.strips import cut_band
from ..vision.yunet import YuNet

_SAME_POSE = 0.025  # In face heights: no point has moved further against the others.
_TEXT_EVERY_S, _LIVE_TEXT_EVERY_S = 1.0, 0.33


def open_detector(settings: Settings) -> Detector:
    if settings.detector == "hog":
        return HogDetector(settings.detector_path, Locator(settings.locator_path))
    return YuNet(settings.detector_path)


class _Poses:
    """Remembers its estimates, since a run starts on the frame that the last one ended on."""

    def __init__(self, detector_path: str) -> None:
        self._model, self._known = HeadPose(detector_path), Recent()

    def estimate(self, run: Run, frame: int, box: Array) -> tuple[float, float]:
        face = run.info.span, float(run.info.times_s[frame]), box.tobytes()
        if face not in self._known:
            picture = run.pictures.colour[run.pictures.keys.index(frame)]
            self._known[face] = self._model.estimate(picture, box * (picture.shape[1::-1] * 2))
        return self._known[face]


class DetectorShard:
    def __init__(self, settings: Settings) -> None:
        self._search = FaceSearch(open_detector(settings))
        # The pose model reads the inner layers of YuNet.
        self._pose = _Poses(settings.detector_path) if settings.detector == "yunet" else None
        self._cuts_bands = settings.needs("text")
        self._guests = [
            resolve_name(k.stage)(settings) for k in settings.evidence if k.stage and k.needs == "frames"
        ]

    def feed(self, message: Message) -> Iterator[Message]:
        if not isinstance(message, Run):
            yield message
            return
        tracklets = []
        if message.pictures.grey:
            pyramids = Pyramids(message.pictures.grey)
            detections = self._search.looks(message)
            paths = follow_faces(pyramids, detections)
            tracklets = [_tracklet(message, pyramids, path, detections, self._pose) for path in paths]
        findings = Findings(info=message.info, tracklets=tracklets, pictures=message.pictures)
        observations = [each for stage in self._guests for each in stage.observe(findings, None)]
        bands = list(_text_bands(message, tracklets)) if self._cuts_bands else []
        yield Findings(info=message.info, tracklets=tracklets, observations=observations, bands=bands)


def _text_bands(run: Run, tracklets: list[Tracklet]) -> Iterator[TextBand]:
    """Looks for text on the first key frame after each tick of a clock, from the highest eyes down."""
    every_s = _LIVE_TEXT_EVERY_S if isinstance(run.info, LiveInfo) else _TEXT_EVERY_S
    times_s, pictures = run.info.times_s, run.pictures
    for (earlier, key), colour in zip(pairwise(pictures.keys), pictures.colour[1:], strict=True):
        if times_s[earlier] // every_s < times_s[key] // every_s:
            boxes = [t.boxes[key - t.first] for t in tracklets if t.first <= key < t.frames.stop]
            top = min((y + h / 3 for _, y, _, h in boxes), default=1)
            grey, before = (_for_text(pictures.grey[at]) for at in (key, earlier))
            if band := cut_band(float(times_s[key]), grey, before, colour, top):
                yield band


def _for_text(grey: Array) -> Array:
    """Strokes are sought at about one size, whatever size the frames were kept at."""
    scale = sqrt(GREY_AREA_PX / grey.size)
    return grey if scale > 0.9 else resized(grey, round(grey.shape[1] * scale), round(len(grey) * scale))


def _tracklet(run: Run, pyramids: Pyramids, path: Path, detections: Looks, pose: _Poses | None) -> Tracklet:
    scores = np.zeros(len(path.states), np.float32)
    scores[[frame - path.first for frame in path.scores]] = list(path.scores.values())
    boxes = path.states[:, BOX] / np.tile(pyramids.size_px, 2)
    confidences = [
        float(found.feature_confidences[box_overlaps(boxes[None, frame - path.first], found.boxes).argmax()])
        for frame, found in detections.items()
        if frame in path.scores and found.feature_confidences is not None
    ]
    yaw_deg, tilt_deg = _angles_deg(run, path, boxes, pose) if pose else (path.states[:, YAW].copy(), None)
    return Tracklet(
        first=path.first,
        boxes=boxes,
        scores=scores,
        yaw_deg=yaw_deg,
        tilt_deg=tilt_deg,
        first_points=path.first_points_px / pyramids.size_px,
        last_points=path.last_points_px / pyramids.size_px,
        mouths=cut_mouths(pyramids, path),
        crops=_best_heads(run, pyramids, path),
        feature_confidences=confidences,
    )


def _angles_deg(run: Run, path: Path, boxes: Array, pose: _Poses) -> Array:
    """(2, n) yaw and tilt: estimated where a detection shows a new pose, and interpolated between."""
    frames = [frame for frame, score in path.scores.items() if score >= FAIR_SCORE] or list(path.scores)[:1]
    angles_deg, estimated_shape = [], np.inf
    for frame in frames:
        state = path.states[frame - path.first]
        points = state[POINTS].reshape(5, 2)
        shape = (points - points.mean(axis=0)) / state[BOX][3]
        across, down = np.abs(shape[3:].sum(axis=0) - shape[:2].sum(axis=0))
        if across > down:  # It lies on its side, beyond the model's reach.
            angles_deg.append((state[YAW], 0))
        elif np.abs(shape - estimated_shape).max() < _SAME_POSE:
            angles_deg.append(angles_deg[-1])
        else:
            estimated_shape = shape
            angles_deg.append(pose.estimate(run, frame, boxes[frame - path.first]))
    every = np.arange(path.first, path.last + 1)
    return np.array([np.interp(every, frames, angle) for angle in zip(*angles_deg, strict=True)], np.float32)


def _best_heads(run: Run, pyramids: Pyramids, path: Path) -> list[Crop]:
    """The best face, and the best of another view, or failing that the next best. None that are doubtful."""
    sightings = []
    for frame, score in path.scores.items():
        if score < FAIR_SCORE:
            continue
        state = path.states[frame - path.first]
        picture = run.pictures.colour[run.pictures.keys.index(frame)]
        quality = face_quality(score, state[BOX][3] * len(picture) / pyramids.size_px[1], state[YAW])
        sightings.append((quality, abs(state[YAW]) >= PROFILE_YAW_DEG, frame, state, picture))
    if not sightings:
        return []
    best, *rest = sorted(sightings, key=lambda sighting: -sighting[0])
    rest.sort(key=lambda sighting: sighting[1] == best[1])
    return [
        cut_head(
            picture,
            state[BOX] / np.tile(pyramids.size_px, 2),
            state[POINTS].reshape(5, 2) / pyramids.size_px,
            float(run.info.times_s[frame]),
            quality,
        )
        for quality, _, frame, state, picture in [best, *rest[:1]]
    ]
