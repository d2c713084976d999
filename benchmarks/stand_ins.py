"""Photos that stand in for the faces of an episode whose pictures are not available."""

import csv
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from onscreen.protocol.messages import Crop
from onscreen.vision.crops import cut_head, face_quality
from onscreen.vision.resampling import resized
from onscreen.vision.yunet import YuNet

_DETECT_HEIGHT_PX = 96
_BORDER = 0.25


class StandIns:
    """A folder of people whose labels.csv has `path,subject,view`."""

    def __init__(self, folder: Path, detector_path: str) -> None:
        self._detector = YuNet(detector_path)
        self.photos: dict[tuple[str, str], list[Path]] = defaultdict(list)
        with (folder / "labels.csv").open() as file:
            for row in csv.DictReader(file):
                self.photos[row["subject"], row["view"]].append(folder / row["path"])
        self.people = sorted({subject for subject, _ in self.photos})

    def film(
        self, photo: Path, height_px: float, time_s: float, seed: list[int], frame_number: int
    ) -> list[Crop]:
        """The photo in one frame of a track, if it is found there. Only its light holds for the track."""
        random = np.random.default_rng(seed)
        picture = cv2.imread(str(photo))
        scale = min(height_px, 160) / len(picture)
        picture = resized(picture, round(picture.shape[1] * scale), round(len(picture) * scale))
        height, width = picture.shape[:2]
        side_light = 1 + random.uniform(-0.3, 0.3) * np.linspace(-1, 1, width)[None, :, None]
        light = random.uniform(0.6, 1.1) * random.uniform(0.92, 1.08, 3) * side_light
        lit = (255 * light * (picture / 255) ** random.uniform(0.8, 1.3)).clip(0, 255).astype(np.uint8)
        random = np.random.default_rng([*seed, frame_number])
        angle_deg, zoom = random.uniform(-8, 8), random.uniform(0.92, 1.08)
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, zoom)
        frame = cv2.warpAffine(lit, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.GaussianBlur(frame, (0, 0), random.uniform(0.3, 1.0) * max(height / 100, 0.6))
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 90))]
        return self._heads(cv2.imdecode(cv2.imencode(".jpg", frame, quality)[1], cv2.IMREAD_COLOR), time_s)

    def _heads(self, frame: np.ndarray, time_s: float) -> list[Crop]:
        small = resized(frame, round(frame.shape[1] * _DETECT_HEIGHT_PX / len(frame)), _DETECT_HEIGHT_PX)
        size, border = np.array(small.shape[1::-1]), round(_BORDER * _DETECT_HEIGHT_PX)
        found = self._detector.detect(
            cv2.copyMakeBorder(small, *[border] * 4, cv2.BORDER_CONSTANT, value=(90,) * 3)
        )
        if len(found.scores) == 0:
            return []
        best, padded = found.scores.argmax(), size + 2 * border
        box = (found.boxes[best] * np.tile(padded, 2) - (border, border, 0, 0)) / np.tile(size, 2)
        quality = face_quality(found.scores[best], box[3] * len(frame), found.yaw_deg[best])
        return [cut_head(frame, box, (found.points[best] * padded - border) / size, time_s, quality)]
