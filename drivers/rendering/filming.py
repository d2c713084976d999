"""Plays a scene in front of the camera, a frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...protocol.records.poses import RigidPose, rotation_from_angles
from .backdrops import backdrop
from .camera import PinholeCamera
from .head import RenderedHead
from .screenplay import Placement, Scene, StagedStrap, Track
from .voices import Soundtrack

_HEAD_HEIGHT_CM = 23.0
_BLINK_S = 0.2


@dataclass(frozen=True)
class FilmedFace:
    name: str
    box: tuple[float, float, float, float]
    """Left, top, width and height as fractions of the picture, not clipped to it."""
    yaw_deg: float
    """From the line of sight, so that 0 is frontal anywhere in the picture."""
    mouth: float


@dataclass(frozen=True, eq=False)
class FilmedFrame:
    time_s: float
    picture: np.ndarray
    faces: list[FilmedFace]
    """From the farthest to the nearest."""


class _Player:
    """A head with its own small, slow movements."""

    def __init__(self, head: RenderedHead, random: np.random.Generator) -> None:
        self.head = head
        self._sway_hz = random.uniform(0.12, 0.4, 5)
        self._sway_phases = random.uniform(0, 2 * np.pi, 5)
        self._blink_period_s = random.uniform(2.6, 4.2)
        self._first_blink_s = random.uniform(0.5, 2.5)

    def blink(self, time_s: float) -> float:
        since_s = (time_s - self._first_blink_s) % self._blink_period_s
        return float(np.sin(np.pi * min(since_s / _BLINK_S, 1)))

    def pose(
        self, scene: Scene, camera: PinholeCamera, place: Placement, along: float, time_s: float
    ) -> tuple[RigidPose, float]:
        """The pose, and its yaw from the line of sight, when the fraction `along` of the shot has passed."""
        sway = np.sin(2 * np.pi * self._sway_hz * time_s + self._sway_phases) * (2.5, 1.8, 1.8, 0.5, 0.2)
        pixel = np.multiply((_eased(place.x, along), _eased(place.y, along)), scene.size)
        ray = np.append((pixel - camera.centre_px) / camera.focal_px, 1)
        distance_cm = camera.focal_px * _HEAD_HEIGHT_CM / (_eased(place.height, along) * scene.size[1])
        yaw_deg = _eased(place.yaw_deg, along) + float(sway[0])
        rotation = rotation_from_angles(yaw_deg, _eased(place.tilt_deg, along) + sway[1], sway[2])
        toward_lens = rotation_from_angles(-np.degrees(np.arctan(ray[0])))
        return RigidPose(toward_lens @ rotation, ray * distance_cm + (sway[3], sway[4], 0)), yaw_deg


def film(scene: Scene, sound: Soundtrack) -> Iterator[FilmedFrame]:
    width, height = scene.size
    camera = PinholeCamera.centred(scene.size, focal_px=3.0 * height)
    random = np.random.default_rng(scene.seed)
    players = {character.name: _Player(RenderedHead(character.looks), random) for character in scene.cast}
    for number, (shot, frames) in enumerate(zip(scene.shots, scene.shot_frames, strict=True)):
        room = backdrop(scene.size, number if shot.backdrop is None else shot.backdrop, scene.seed)
        for frame in frames:
            time_s, along = frame / scene.frames_per_s, (frame - frames.start) / len(frames)
            picture, faces = room.copy(), []
            for place in sorted(shot.placements, key=lambda place: _eased(place.height, along)):
                player = players[place.name]
                pose, yaw_deg = player.pose(scene, camera, place, along, time_s)
                mouth = sound.mouth(place.name, time_s)
                player.head.draw(picture, camera, pose, mouth=mouth, blink=player.blink(time_s))
                x, y, w, h = player.head.truth(camera, pose).box_px
                box = ((x + 0.5) / width, (y + 0.5) / height, w / width, h / height)
                faces.append(FilmedFace(place.name, box, yaw_deg, mouth))
            for strap in scene.straps:
                if strap.start_s <= time_s < strap.end_s:
                    picture = _with_strap(picture, strap)
            yield FilmedFrame(time_s, picture, faces)


def _with_strap(picture: np.ndarray, strap: StagedStrap) -> np.ndarray:
    image, unit_px = Image.fromarray(picture), len(picture) / 100
    pen, left, top = ImageDraw.Draw(image), strap.x * image.width, strap.y * image.height
    for number, row in enumerate(strap.rows):
        font = ImageFont.load_default((4.4 if number else 6) * unit_px)
        bottom = top + (6.5 if number else 8.5) * unit_px
        if strap.plate:
            right = left + pen.textlength(row, font) + 5 * unit_px
            pen.rectangle((left, top, right, bottom), (40, 32, 28) if number else (120, 62, 20))
        pen.text((left + 2.5 * unit_px, (top + bottom) / 2), row, (255, 255, 255), font, "lm")
        top = bottom
    return np.array(image)


def _eased(track: Track, along: float) -> float:
    values = np.atleast_1d(track)
    step, part = divmod(along * (len(values) - 1), 1)
    return float(np.interp(step + part * part * (3 - 2 * part), np.arange(len(values)), values))
