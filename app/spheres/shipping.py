"""Makes the shipped model.

onscreen sphere import pointing04/labels.csv pointing04.db
python -m onscreen.app.spheres.shipping pointing04.db
"""

import dataclasses
import sys

import numpy as np
from msgspec.structs import asdict, replace

from ...actors.engines.threads import one_thread
from ...drivers.rendering.backdrops import backdrop
from ...drivers.rendering.camera import PinholeCamera
from ...drivers.rendering.head import RenderedHead
from ...protocol.records.poses import RigidPose
from ...protocol.records.spheres import Discriminant
from ...store.spheres import SphereDatabase
from ...viewsphere.discriminant_learning import learn_discriminant
from ...viewsphere.methods import SHIPPED_PATH, SHIPPED_VERSION, PosedFaces
from .people import Eyes, load_people

# Pointing'04's labels say where people were asked to look, and their eyes did part of that. Against
# rendered heads, whose pose is exact, the head's own tilt is this gain and offset of the label.
_TILT_GAIN, _TILT_OFFSET_DEG = 0.72, -5.0
_RENDERED_SEEDS = range(9000, 9012)  # No test or benchmark draws these people.
_RENDERED_VIEWS = 70
_ZERO_SPREAD_DEG = (6, 10)  # Webcams sit above or beside the screen that people face.


def shipped_from(database: SphereDatabase, eyes: Eyes) -> Discriminant:
    people = list(load_people(database, None, eyes, 2).values())
    for person in people:
        person.poses_deg = person.poses_deg * (1, _TILT_GAIN) + (0, _TILT_OFFSET_DEG)
    rendered = [dataclasses.replace(_rendered(seed, eyes).prototype, exact=True) for seed in _RENDERED_SEEDS]
    model = learn_discriminant([*(person.prototype for person in people), *rendered])
    # Any camera may use it, so its zero is a head that is square to the lens.
    limits_deg = np.array([[-90, -40], [90, 40]], np.float32)
    zero_deg, spread_deg = np.array([[0, 0], _ZERO_SPREAD_DEG], np.float32)
    return replace(model, zero_deg=zero_deg, zero_spread_deg=spread_deg, limits_deg=limits_deg)


def _rendered(seed: int, eyes: Eyes) -> PosedFaces:
    """Rendered people add what Pointing'04 lacks: exact poses, open mouths, blinks and other lights."""
    random, head, size = np.random.default_rng(seed), RenderedHead(seed), (256, 256)
    poses_deg = random.uniform((-92, -36), (92, 36), (_RENDERED_VIEWS, 2))
    rolls_deg, faces = random.normal(0, 4, _RENDERED_VIEWS), []
    for view, (yaw_deg, tilt_deg) in enumerate(poses_deg):
        picture = backdrop(size, seed + view, view)
        pose = RigidPose.from_angles(yaw_deg, tilt_deg, rolls_deg[view], (0, 0, random.uniform(55, 90)))
        light = (random.uniform(-0.6, 0.6), random.uniform(-0.6, 0), -0.8)
        mouth, blink = np.clip(random.normal((0, -0.5), 0.5), 0, 1)
        head.draw(picture, PinholeCamera.centred(size, 400), pose, mouth=mouth, blink=blink, light=light)
        faces.append(eyes.finder.in_picture(picture))
    return PosedFaces(faces, poses_deg, eyes.appearance, 1)


if __name__ == "__main__":
    with one_thread(), SphereDatabase(sys.argv[1]) as opened:
        arrays = asdict(shipped_from(opened, Eyes()))
    np.savez_compressed(SHIPPED_PATH, allow_pickle=False, version=SHIPPED_VERSION, **arrays)
