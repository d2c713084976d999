"""Makes the shipped model's two files. viewsphere/weights/README.md describes them.

onscreen sphere import pointing04/labels.csv pointing04.db
python -m onscreen.app.spheres.shipping pointing04.db cfp/labels.csv
"""

import csv
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import asdict, replace

from ...actors.engines.threads import one_thread
from ...drivers.rendering.backdrops import backdrop
from ...drivers.rendering.camera import PinholeCamera
from ...drivers.rendering.head import RenderedHead
from ...drivers.rendering.reliefs import MarkedPhoto, reliefs
from ...protocol.records import Array
from ...protocol.records.poses import RigidPose, angles_from_rotation, rotation_from_angles
from ...protocol.records.spheres import Discriminant
from ...store.spheres import SphereDatabase
from ...viewsphere.discriminant_learning import learn_discriminant
from ...viewsphere.faces import FoundFace
from ...viewsphere.methods import NETWORK_PATH, SHIPPED_PATH, SHIPPED_VERSION, PosedFaces
from ...viewsphere.network import learn_network, mirrored_rotation
from ...viewsphere.variants import cropped, loosely_boxed, varied
from .people import Eyes, load_people

# Pointing'04's labels say where people were asked to look, and their eyes did part of that. Against
# rendered heads, whose pose is exact, the head's own tilt is this gain and offset of the label.
_TILT_GAIN, _TILT_OFFSET_DEG = 0.72, -5.0
_RENDERED_SEEDS = range(9000, 9012)  # No test or benchmark draws these people.
_RENDERED_VIEWS = 70
_NETWORK_SEEDS, _SIZE = range(9000, 9102), (160, 160)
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


def network_from(database: SphereDatabase, photos: Path, eyes: Eyes) -> list[Array]:
    random, descriptors, rotations = np.random.default_rng(0), [], []
    sources = (_asked(database, eyes), 20), (_drawn(eyes, random), 6), (_turned(photos, eyes, random), 6)
    for faces, variants in sources:
        for face, rotation in faces:
            for mirrored in (False, True) * (variants // 2):
                shown = cropped(face, random) if random.random() < 0.5 else face
                leaning = random.random() < 0.3
                shown = loosely_boxed(shown, random) if leaning and random.random() < 0.6 else shown
                canvas, roll_deg = varied(shown, mirrored, random, 26 if leaning else 6)
                descriptors.append(eyes.appearance.describe(canvas).astype(np.float16))
                seen = mirrored_rotation(rotation) if mirrored else rotation
                rotations.append(rotation_from_angles(0, 0, roll_deg) @ seen)
    return learn_network(np.array(descriptors), np.array(rotations))


def _asked(database: SphereDatabase, eyes: Eyes) -> Iterator[tuple[FoundFace, Array]]:
    """Real heads, with rough labels."""
    for person in load_people(database, None, eyes, 2).values():
        for face, (yaw_deg, tilt_deg) in zip(person.faces, person.poses_deg, strict=True):
            yield face, rotation_from_angles(yaw_deg, _TILT_GAIN * tilt_deg)


def _drawn(eyes: Eyes, random: np.random.Generator) -> Iterator[tuple[FoundFace, Array]]:
    """Exact labels, with rolls and with yaws past the profile."""
    camera, rooms = PinholeCamera.centred(_SIZE, 300), [backdrop((400, 225), n, n) for n in range(24)]
    for head in map(RenderedHead, _NETWORK_SEEDS):
        for _ in range(45):
            yaw_deg, tilt_deg = random.uniform((-108, -45), (108, 45))
            pose = RigidPose.from_angles(yaw_deg, tilt_deg, random.normal(0, 17))
            left, top = random.integers((240, 65))
            picture = rooms[random.integers(len(rooms))][top:, left:][: _SIZE[1], : _SIZE[0]].copy()
            light = (random.uniform(-0.7, 0.7), random.uniform(-0.7, 0.1), -0.8)
            head.draw(picture, camera, pose, mouth=random.choice([0, 0, 0.5]), light=light)
            if face := eyes.finder.near(picture, np.array(head.truth(camera, pose).box_px)):
                yield face, pose.rotation


def _turned(labels: Path, eyes: Eyes, random: np.random.Generator) -> Iterator[tuple[FoundFace, Array]]:
    """Many real people in many lights, each turned only as far as one photograph allows."""
    photos = []
    for row in csv.DictReader(labels.read_text().splitlines()):
        picture = cv2.imread(str(labels.parent / row["path"]), cv2.IMREAD_GRAYSCALE)
        assert picture is not None, row["path"]
        points_px = np.array([[float(row[f"{axis}{n}"]) for axis in "xy"] for n in range(1, 31)])
        photos.append(MarkedPhoto.of(row["subject"], picture, points_px, row["view"] == "profile"))
    for relief in reliefs(photos):
        own_deg = np.array(angles_from_rotation(relief.rotation))
        if relief.photo.profile:  # Its tilt is a turn of the picture, so any will do.
            others = own_deg * (1, 0, 1) + random.uniform((-18, -42, -14), (22, 42, 14), (7, 3))
        else:
            others = own_deg + random.uniform((-50, -36, -14), (50, 36, 14), (3, 3))
        for rotation in (rotation_from_angles(*angles) for angles in (own_deg, *others)):
            picture = relief.turned(rotation, random if random.random() < 0.3 else None)
            if face := eyes.finder.near(picture, np.array([45.0, 40, 70, 80])):
                yield face, rotation


if __name__ == "__main__":
    with one_thread(), SphereDatabase(sys.argv[1]) as opened:
        layers = network_from(opened, Path(sys.argv[2]), Eyes())
        np.savez_compressed(NETWORK_PATH, *layers)
        arrays = asdict(shipped_from(opened, Eyes()))
    np.savez_compressed(SHIPPED_PATH, allow_pickle=False, version=SHIPPED_VERSION, **arrays)
