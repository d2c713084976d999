"""Learns and opens a model by any method, and gives the shipped one."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import Discriminant, Recipe, SphereModel
from ..vision.yunet import YuNet
from .appearance import Appearance
from .discriminant import DiscriminantReader
from .discriminant_learning import PrototypeViews, describe_prototype, learn_discriminant
from .faces import FaceFinder, FoundFace
from .levelling import LevelledReader, Leveller, turned, within_limits
from .network import PoseNetwork
from .reading import Reader
from .templates import TemplateReader, learn_templates

SHIPPED_PATH = Path(__file__).with_name("weights") / "pointing04.npz"
NETWORK_PATH = SHIPPED_PATH.with_name("pose_network.npz")
SHIPPED_VERSION = 1

FEWEST_PEOPLE = {"discriminant": 2, "similarity": 3, "mean": 2, "person": 1}
FEWEST_VIEWS = 9


class PosedFaces:
    """Someone's faces, with their (n, 2) measured poses. `views_in_all` counts everybody's."""

    def __init__(
        self, faces: Sequence[FoundFace], poses_deg: Array, appearance: Appearance, views_in_all: int
    ) -> None:
        self.faces, self.poses_deg = faces, poses_deg
        self._describing = appearance, views_in_all

    @cached_property
    def prototype(self) -> PrototypeViews:
        return describe_prototype(self.faces, self.poses_deg, *self._describing)


def learn(people: Sequence[PosedFaces], recipe: Recipe) -> SphereModel:
    if recipe.method == "discriminant":
        return learn_discriminant([person.prototype for person in people])
    chosen = people[:1] if recipe.method == "person" else people
    return learn_templates([(person.faces, person.poses_deg) for person in chosen], recipe)


def open_reader(model: SphereModel, describe: Callable[[FoundFace], Array], finder: FaceFinder) -> Reader:
    describe = lru_cache(1)(describe)  # The network and the model both ask.
    reader = DiscriminantReader(model, describe) if isinstance(model, Discriminant) else TemplateReader(model)
    leveller = Leveller(_shipped_network(), describe, finder)
    return LevelledReader(
        reader, leveller, by_network=model is shipped_model(), needs_crop=isinstance(reader, TemplateReader)
    )


@cache
def shipped_model() -> Discriminant:
    """It gives signatures, and `open_reader` takes its poses from the network. See weights/README.md."""
    with np.load(SHIPPED_PATH, allow_pickle=False) as stored:
        return Discriminant(**{name: stored[name] for name in Discriminant.__struct_fields__})


@cache
def _shipped_network() -> PoseNetwork:
    with np.load(NETWORK_PATH, allow_pickle=False) as stored:
        return PoseNetwork([stored[name] for name in sorted(stored)])


class HeadPose:
    """The pose of any detected face, by the shipped model. Built from the prepared YuNet file."""

    def __init__(self, detector_path: str) -> None:
        finder = FaceFinder(YuNet(detector_path))
        self._leveller = Leveller(_shipped_network(), Appearance(detector_path).of_face, finder)

    def angles(self, picture: Array, box_px: Array) -> tuple[float, float, float]:
        """Yaw, tilt and roll, for a grey or BGR picture and YuNet's x, y, w, h of the face in its pixels."""
        _, lean_deg, upright_deg = self._leveller.level(FoundFace(picture, np.asarray(box_px, float)))
        angles_deg = turned(upright_deg, lean_deg)
        yaw_deg, tilt_deg = within_limits(angles_deg[:2]).tolist()
        return yaw_deg, tilt_deg, float(angles_deg[2])

    def estimate(self, picture: Array, box_px: Array) -> tuple[float, float]:
        """Yaw and tilt alone."""
        return self.angles(picture, box_px)[:2]
