"""The paper's methods: similarity to prototypes, mean templates, and one person's templates.

Gong, Ong and McKenna, BMVC 1998, sections 3 and 4. The two simpler models are the case of one prototype.
"""

from collections.abc import Sequence

import numpy as np

from ..protocol.records import Array
from ..protocol.records.spheres import Measure, Recipe, Templates, cell_of
from ..vision.canvas import cut_canvas
from .discriminant import nearest
from .discriminant_learning import principal_components
from .faces import FoundFace, centre_of
from .filters import SIDE_PX, aligned, filtered
from .reading import Reading

_NEAR_DEG = 26.0  # The reach of the search round the last pose.
_CONSTANCY = 0.03  # k of eq. 4, beside a match that is scaled to at most 1.
_BLEND_DEG, _BLEND_SCORE = 16.0, 0.02


def similarities(vector: Array, others: Array, measure: Measure, spread: float) -> Array:
    """h of eqs. 1 to 3, between a (d,) vector and (..., d) others. `spread` is a usual distance."""
    if measure == "pearson":
        vector, others = (
            vector - vector.mean(axis=-1, keepdims=True),
            others - others.mean(axis=-1, keepdims=True),
        )
        lengths = np.linalg.norm(others, axis=-1) * np.linalg.norm(vector, axis=-1)
        return (others * vector).sum(axis=-1) / (lengths + 1e-9)
    return _of_distance(np.linalg.norm(others - vector, axis=-1) / spread, measure)


def _of_distance(distances: Array, measure: Measure) -> Array:
    # The paper's plain inverse is infinite for a still picture, whose a_t equals a_t-1.
    return 1 / (0.1 + distances) if measure == "euclidean" else np.exp(-(distances**2) / 2)


class TemplateReader:
    continuity = 0.3

    def __init__(self, model: Templates) -> None:
        self._model = model
        self._measure: Measure = model.recipe.measure
        self._templates = model.templates.astype(np.float32)
        if self._measure == "pearson":
            self._templates -= self._templates.mean(axis=2, keepdims=True)
        self._squares = (self._templates**2).sum(axis=2)

    def read(self, face: FoundFace, last: Reading | None = None) -> Reading:
        poses = self._model.poses_deg
        views = np.arange(len(poses))
        view = int(nearest(poses, last.pose_deg if last else np.zeros(2)))
        if last:
            views = views[np.abs(poses - poses[view]).max(axis=1) < _NEAR_DEG]
        # Where to cut and what to align with depend on the view, so a first answer is refined once.
        picture = self._cut(face, view)
        if self._model.recipe.align or (face.crop_px is None and not last):
            view = int(nearest(poses, self._match(picture, views, last).pose_deg))
            picture = self._aligned(self._cut(face, view), view)
        return self._match(picture, views, last)

    def enrol(self, face: FoundFace, labelled_deg: Array) -> Reading:
        view = int(nearest(self._model.poses_deg, labelled_deg))
        return self._match(self._aligned(self._cut(face, view), view), np.array([view]), None)

    def likeness(self, signature: Array, others: Array) -> Array:
        prototypes = self._templates.shape[1]
        if prototypes == 1:
            return similarities(signature, others, self._measure, self._model.spread)
        # Similarities differ by about a tenth of their size from one person to the next.
        spread = 0.1 * float(np.linalg.norm(signature)) + 1e-9
        alike = similarities(signature, others, self._measure, spread)
        return alike / 10 if self._measure == "euclidean" else alike

    def remembered(self, earlier: Array | None, seen: Array, recognised: Array) -> Array:
        return recognised

    def own_zero(self, front_deg: Array) -> Array:
        return np.zeros(2)

    def reported(self, pose_deg: Array) -> Array:
        return np.clip(pose_deg, self._model.poses_deg.min(axis=0), self._model.poses_deg.max(axis=0))

    def _match(self, picture: Array, views: Array, last: Reading | None) -> Reading:
        vector = _vector(picture, self._model.recipe, self._model.basis)
        vectors = self._similarity_vectors(vector, views)
        scores = np.linalg.norm(np.maximum(vectors, 0), axis=1)
        scores /= scores.max() + 1e-9
        alone = vectors.shape[1] == 1  # One similarity says nothing of identity, so the picture must.
        if last and not alone:
            scores += _CONSTANCY * self.likeness(last.signature, vectors)  # Eq. 4
        best, poses = scores.argmax(), self._model.poses_deg[views]
        # The paper stops at the best view. Its neighbours' scores say where the head is between them.
        weights = np.exp((scores - scores[best]) / _BLEND_SCORE)
        weights *= np.abs(poses - poses[best]).max(axis=1) < _BLEND_DEG
        return Reading(weights @ poses / weights.sum(), vector if alone else vectors[best])

    def _similarity_vectors(self, vector: Array, views: Array) -> Array:
        """Eq. 1 at each of the views. It is `similarities`, with the templates' lengths worked out before."""
        if self._measure == "pearson":
            vector = vector - vector.mean()
        first, end = views[0], views[-1] + 1
        products = (self._templates[first:end] @ vector)[views - first]
        squares, square = self._squares[views], vector @ vector
        if self._measure == "pearson":
            return products / (np.sqrt(squares * square) + 1e-9)
        distances = np.sqrt(np.maximum(squares + square - 2 * products, 0))
        return _of_distance(distances / self._model.spread, self._measure)

    def _cut(self, face: FoundFace, view: int) -> Array:
        if face.crop_px is not None:
            return _small(face.picture, face.crop_px)
        window = self._model.windows[view] * face.box_px[3]
        return _small(face.picture, np.concatenate([window[:2] + centre_of(face.box_px), window[2:]]))

    def _aligned(self, picture: Array, view: int) -> Array:
        return aligned(picture, self._model.mean_pictures[view]) if self._model.recipe.align else picture


def learn_templates(people: Sequence[tuple[Sequence[FoundFace], Array]], recipe: Recipe) -> Templates:
    """From each person's faces and their (n, 2) poses. Someone's nearest view stands in for a missing one."""
    holders: dict[tuple[int, int], list[Array]] = {}
    for _, poses in people:
        for cell, pose in {cell_of(*pose): pose for pose in poses[::-1]}.items():
            if cell is not None:
                holders.setdefault((cell[1], cell[0]), []).append(pose)
    usual = max(map(len, holders.values())) / 2
    views = np.array([np.mean(held, axis=0) for _, held in sorted(holders.items()) if len(held) >= usual])
    chosen = list(zip(*([faces[i] for i in nearest(poses, views)] for faces, poses in people), strict=True))

    pictures = np.array([[_small(face.picture, _crop_of(face)) for face in view] for view in chosen])
    means = pictures.mean(axis=1)
    if recipe.align:
        pictures = [[aligned(one, mean) for one in view] for view, mean in zip(pictures, means, strict=True)]
    templates = np.array([[filtered(one, recipe.filters) for one in view] for view in pictures])
    basis = None
    if recipe.components:  # The global PCA of section 6.
        centre, components = principal_components(templates, recipe.components)
        templates, basis = (templates - centre) @ components, np.vstack([centre, components.T])
    others = np.roll(templates, 1, axis=1 if len(people) > 1 else 0)
    return Templates(
        recipe=recipe,
        poses_deg=views.astype(np.float32),
        templates=(templates.mean(axis=1, keepdims=True) if recipe.method == "mean" else templates).astype(
            "f2"
        ),
        basis=basis,
        mean_pictures=means.astype(np.float16),
        windows=np.array(
            [np.median([_window(face) for face in view], axis=0) for view in chosen], np.float32
        ),
        spread=float(np.linalg.norm(templates - others, axis=2).mean()) + 1e-6,
    )


def _crop_of(face: FoundFace) -> Array:
    return face.box_px if face.crop_px is None else face.crop_px


def _window(face: FoundFace) -> Array:
    crop = _crop_of(face)
    return np.concatenate([crop[:2] - centre_of(face.box_px), crop[2:]]) / face.box_px[3]


def _small(picture: Array, crop_px: Array) -> Array:
    x, y, width, height = crop_px / (1, 1, SIDE_PX, SIDE_PX)
    return cut_canvas(picture, np.array([[width, 0, x + width / 2], [0, height, y + height / 2]]), SIDE_PX)


def _vector(picture: Array, recipe: Recipe, basis: Array | None) -> Array:
    vector = filtered(picture, recipe.filters)
    return vector if basis is None else basis[1:] @ (vector - basis[0])
