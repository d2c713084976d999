"""Turns the sensor's rotations into the head's yaw and tilt, to measure the tracker against.

That needs the camera's place (a calibration) and where the sensor sits on the head (a head model).
Whichever is missing is fitted to the tracker's own poses. A constant offset then goes unseen.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..protocol.records import Array
from ..protocol.records.poses import line_of_sight
from ..protocol.rig import Calibration, HeadModel, SensorPose

FEWEST_FRAMES = 10
_MOST_FITTED = 300
_FACE_TO_CENTRE_CM = 6.0  # From the middle of a face's box back to the middle of the head.


class PosePair(NamedTuple):
    time_s: float
    pose_deg: Array  # The tracker's.
    middle: Array  # Of the face's box, in fractions of the picture.
    sensor: SensorPose


class SensorCheck:
    def __init__(self, calibration: Calibration | None, head_model: HeadModel | None) -> None:
        self._calibration = calibration
        self._known = calibration is not None and head_model is not None
        self._camera = np.array(calibration.rotation) if calibration else np.eye(3)
        # Both in the sensor's frame.
        self._nose = -np.array(head_model.rotation)[:, 2] if head_model else np.zeros(3)
        self._centre_cm = np.array(head_model.centre_cm) if head_model else np.zeros(3)
        self.ready = self._known

    @property
    def fitted(self) -> str | None:
        """What was not given, for people to read."""
        if self._known:
            return None
        return "the zero pose" if self._calibration else "the zero pose and the camera's direction"

    def fit(self, sightings: list[PosePair]) -> None:
        if self._known or len(sightings) < FEWEST_FRAMES:
            return
        sightings = sightings[:: -(-len(sightings) // _MOST_FITTED)]
        yaw, tilt = np.radians([sighting.pose_deg for sighting in sightings]).T
        noses = np.column_stack([np.sin(yaw) * np.cos(tilt), -np.sin(tilt), -np.cos(yaw) * np.cos(tilt)])
        sensors = [sighting.sensor for sighting in sightings]
        if self._calibration:
            face_cm = _face_point(self._calibration, sightings)
            for _ in range(2):
                self._centre_cm = face_cm - _FACE_TO_CENTRE_CM * self._nose
                self._nose = _best_nose(self._to_view(sensors), noses)
        else:
            self._camera, self._nose = _best_camera(np.array([sensor.rotation for sensor in sensors]), noses)
        self.ready = True

    def angles_deg(self, sensors: list[SensorPose]) -> Array:
        """(n, 2) yaw and tilt against the line of sight, which is what a picture of the head shows."""
        right, down, away = (self._to_view(sensors) @ self._nose).T
        return np.degrees(np.column_stack([np.arctan2(right, -away), np.arcsin(np.clip(-down, -1, 1))]))

    def _to_view(self, sensors: list[SensorPose]) -> Array:
        rotations = self._camera @ np.array([sensor.rotation for sensor in sensors])
        if self._calibration is None:
            return rotations
        centres_cm = self._calibration.placement.apply(
            np.array([s.placement.apply(self._centre_cm) for s in sensors])
        )
        return np.array([line_of_sight(centre_cm).T for centre_cm in centres_cm]) @ rotations


def _best_nose(rotations: Array, noses: Array) -> Array:
    total = np.einsum("nij,ni->j", rotations, noses)
    return total / (np.linalg.norm(total) + 1e-12)


def _best_camera(rotations: Array, noses: Array) -> tuple[Array, Array]:
    """The rotation and the direction that bring `camera @ rotation @ nose` closest to the noses."""
    # For a given nose, the best agreement is the sum of singular values, so all noses are tried at once.
    tried = Rotation.random(3000, np.random.default_rng(0)).apply([1, 0, 0])
    moments = np.einsum("ni,njk->ijk", noses, rotations)
    products = np.einsum("ijk,tk->tij", moments, tried)
    values = np.linalg.svd(products, compute_uv=False)
    nose, camera = (
        tried[(values[:, :2].sum(axis=1) + values[:, 2] * np.sign(np.linalg.det(products))).argmax()],
        np.eye(3),
    )
    for _ in range(50):
        left, _, right = np.linalg.svd(moments @ nose)
        camera = left * (1, 1, np.linalg.det(left @ right)) @ right
        nose = _best_nose(camera @ rotations, noses)
    return camera, nose


def _face_point(calibration: Calibration, sightings: list[PosePair]) -> Array:
    """The point, rigid to the sensor, that stays nearest to the rays through the face's box."""
    rays = calibration.rays(np.array([sighting.middle for sighting in sightings]) * calibration.size)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    across = np.eye(3) - rays[:, :, None] * rays[:, None, :]
    sensors = [sighting.sensor.placement.then(calibration.placement) for sighting in sightings]
    system = np.concatenate(across @ np.array([sensor.rotation for sensor in sensors]))
    misses = np.einsum("nij,nj->ni", across, [sensor.position_cm for sensor in sensors]).ravel()
    return np.linalg.solve(system.T @ system + 1e-3 * len(rays) * np.eye(3), -system.T @ misses)
