"""Learns and opens a model by any method, and gives the shipped one."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import Discriminant, Recipe, SphereModel
from .appearance import Appearance, face_canvas
from .discriminant import DiscriminantReader
from .discriminant_learning import PrototypeViews, describe_prototype, learn_discriminant
from .faces import FoundFace
from .reading import Reader
from .templates import TemplateReader, learn_templates

SHIPPED_PATH = Path(__file__).with_name("weights") / "pointing04.npz"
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


def open_reader(model: SphereModel, describe: Callable[[FoundFace], Array]) -> Reader:
    return DiscriminantReader(model, describe) if isinstance(model, Discriminant) else TemplateReader(model)


@cache
def shipped_model() -> Discriminant:
    """Learnt from Pointing'04 (Gourier, Hall and Crowley 2004) and rendered heads. See weights/README.md."""
    with np.load(SHIPPED_PATH, allow_pickle=False) as stored:
        return Discriminant(**{name: stored[name] for name in Discriminant.__struct_fields__})


class HeadPose:
    """Yaw and tilt of any detected face, by the shipped model. Built from the prepared YuNet file."""

    def __init__(self, detector_path: str) -> None:
        self._appearance = Appearance(detector_path)
        self._reader = DiscriminantReader(shipped_model(), self._appearance.of_face)

    def estimate(self, picture: Array, box_px: Array) -> tuple[float, float]:
        """For a grey or BGR picture, and YuNet's x, y, w, h of the face in its pixels."""
        descriptor = self._appearance.describe(face_canvas(picture, box_px))
        yaw_deg, tilt_deg = self._reader.reported(self._reader.pose(descriptor)).tolist()
        return yaw_deg, tilt_deg
