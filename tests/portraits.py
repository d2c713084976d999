"""Rendered heads whose features are known."""

from functools import cache
from typing import NamedTuple

import numpy as np

from onscreen.drivers.rendering.camera import PinholeCamera
from onscreen.drivers.rendering.head import RenderedHead
from onscreen.protocol.records.poses import RigidPose


class Portrait(NamedTuple):
    picture: np.ndarray
    box_px: np.ndarray
    eyes_px: np.ndarray
    upper_lip_px: np.ndarray


head = cache(RenderedHead)


def portrait(seed, yaw_deg=0, roll_deg=0, size=(240, 200), distance_cm=130):
    camera = PinholeCamera.centred(size, 700)
    pose = RigidPose.from_angles(yaw_deg, 0, roll_deg, (0, 0, distance_cm))
    picture = np.full((size[1], size[0], 3), 120, np.uint8)
    head(seed).draw(picture, camera, pose)
    truth = head(seed).truth(camera, pose)
    return Portrait(
        picture, np.array(truth.box_px), camera.project(truth.eyes_cm), camera.project(truth.upper_lip_cm)
    )
