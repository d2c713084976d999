"""Calibrates a camera from points and their pixels: Tsai's two stages, then every parameter together."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ...protocol.records import Array
from ...protocol.records.poses import RigidPose
from ...protocol.rig import Calibration

LEAST_POINTS = 8
_FLAT = 0.01  # Thickness over width, below which points are a plane or a line.
_TRIALS = 100
_MOST_BAD_SHARE = 0.3
_MOST_FOCAL_DOUBT = 0.1
_MOST_RMS_SHARE = 0.01  # Of the picture's diagonal.
# What cameras are like: the spread of the centre (in picture widths), of the aspect, and of kappa.
# Good points overrule these, and poor ones are kept from a wild fit.
_CENTRE_SPREAD, _ASPECT_SPREAD, _KAPPA_SPREAD = 0.25, 0.05, 100.0


class CannotCalibrate(Exception):
    """Its text says why, and what to do."""


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    coplanar: bool
    pixels: Array
    errors_px: Array  # (n, 2) from each pixel to where the model puts its point.
    kept: Array  # (n,) False for bad points.
    focal_doubt: float  # Its standard error, as a share.


def calibrate(points: Array, pixels: Array, size: tuple[int, int], aspect: float | None = None) -> Fit:
    """(n, 3) points and (n, 2) pixels. A plane cannot show the `aspect`, which is then 1 unless given."""
    distinct = len(np.unique(points, axis=0))
    if distinct < LEAST_POINTS:
        raise CannotCalibrate(f"{distinct} different points cannot fix a camera: give {LEAST_POINTS} or more")
    middle = np.median(points, axis=0)
    _, extents, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    if extents[1] < _FLAT * extents[0]:
        raise CannotCalibrate("the points lie on one line: spread them over the picture, near and far")
    axes[2] = np.cross(axes[0], axes[1])
    to_local = RigidPose(axes, -axes @ middle)
    local = to_local.apply(points)
    flatness = extents[2] / extents[0]
    problem = _Problem(local, pixels, size, aspect or (1.0 if flatness < _FLAT else None))

    values, kept = problem.first_guess(flatness)
    noise_px = 1.0
    for _ in range(6):
        if kept.sum() < max(LEAST_POINTS, len(kept) / 2):
            break
        values, _ = problem.refine(values, kept, noise_px, robust=True)
        misses_px = np.linalg.norm(problem.errors(values), axis=1)
        # The median of a round Gaussian's radius is 1.18 deviations. Few points fit too well.
        slack = np.sqrt(2 * kept.sum() / (2 * kept.sum() - len(values)))
        before = kept, noise_px
        noise_px = max(float(np.median(misses_px[kept])) / 1.18 * slack, 0.01)
        kept = misses_px < max(5 * noise_px, 2.0)
        if (kept == before[0]).all() and abs(noise_px / before[1] - 1) < 0.2:
            break
    if kept.sum() < max(LEAST_POINTS, (1 - _MOST_BAD_SHARE) * len(kept)):
        raise CannotCalibrate(f"only {kept.sum()} of {len(kept)} points agree on a camera: check the marks")
    values, doubt = problem.refine(values, kept, max(noise_px, 0.05), robust=False)
    errors_px = problem.errors(values)
    rms_px = _rms(errors_px[kept])
    if not rms_px < _MOST_RMS_SHARE * np.hypot(*size):
        raise CannotCalibrate(f"no camera fits these points (they miss by {rms_px:.0f} px): check the marks")
    if not doubt < _MOST_FOCAL_DOUBT:
        raise CannotCalibrate(
            "the points do not fix the focal length: they must lie at different distances from the camera "
            "(tilt a flat target by 20 degrees or more), and be spread over the picture"
        )
    camera = problem.camera(values)
    placed = to_local.then(camera.placement)
    rotation, translation = placed.rotation.tolist(), placed.position_cm.tolist()
    calibration = replace(camera, rotation=rotation, translation_cm=translation, rms_px=rms_px)
    return Fit(calibration, bool(flatness < _FLAT), pixels, errors_px, kept, doubt)


def calibrate_views(views: list[tuple[Array, Array]], size: tuple[int, int], aspect: float | None) -> Fit:
    """One camera from several placings of a target, which fix it better. The first placing is the world."""
    if len(views) == 1:
        return calibrate(*views[0], size, aspect)
    fits = []
    for place, (points, pixels) in enumerate(views, 1):
        try:
            fits.append(calibrate(points, pixels, size, aspect))
        except CannotCalibrate as reason:
            raise CannotCalibrate(f"in view {place} of {len(views)}, {reason}") from reason
    known_aspect = aspect or (1.0 if all(fit.coplanar for fit in fits) else None)
    problems = [_Problem(points, pixels, size, known_aspect) for points, pixels in views]
    kept = np.concatenate([fit.kept for fit in fits])

    def errors(values: Array) -> Array:
        """The values are the lens's five, and then each view's six of placing."""
        placings = zip(problems, values[5:].reshape(-1, 6), strict=True)
        return np.vstack([problem.errors(np.r_[placing, values[:5]]) for problem, placing in placings])

    surest = min(fits, key=lambda fit: fit.focal_doubt)
    lens = surest.calibration
    start = [np.log(lens.focal_px), lens.kappa, *lens.centre_px, lens.aspect]
    for camera in (fit.calibration for fit in fits):
        start += [*Rotation.from_matrix(camera.rotation).as_rotvec(), *camera.translation_cm]
    # A point depends on the lens and on its own view alone. Saying so keeps the time in step with the views.
    own_view = sparse.block_diag([np.ones((2 * fit.kept.sum(), 6)) for fit in fits])
    values = least_squares(
        lambda values: errors(values)[kept].ravel(),
        start,
        x_scale="jac",
        jac_sparsity=sparse.hstack([np.ones((2 * kept.sum(), 5)), own_view]),
        tr_options={"atol": 1e-10, "btol": 1e-10, "maxiter": 500},
    ).x
    errors_px = errors(values)
    camera = replace(problems[0].camera(np.r_[values[5:11], values[:5]]), rms_px=_rms(errors_px[kept]))
    pixels = np.vstack([pixels for _, pixels in views])
    return Fit(camera, fits[0].coplanar, pixels, errors_px, kept, surest.focal_doubt)


def _rms(errors_px: Array) -> float:
    return float(np.sqrt((errors_px**2).sum(axis=1).mean()))


class _Problem:
    """The values are a rotation vector, a shift, the log of the focal length, kappa, centre and aspect."""

    def __init__(self, points: Array, pixels: Array, size: tuple[int, int], aspect: float | None) -> None:
        self._points, self._pixels, self._size, self._aspect = points, pixels, size, aspect
        self._usual = np.array([0, (size[0] - 1) / 2, (size[1] - 1) / 2, aspect or 1])
        self._spreads = np.array([_KAPPA_SPREAD, *[_CENTRE_SPREAD * size[0]] * 2, _ASPECT_SPREAD])

    def camera(self, values: Array) -> Calibration:
        log_focal, kappa, x, y, aspect = values[6:].tolist()
        return Calibration(
            size=self._size,
            focal_px=float(np.exp(min(log_focal, 20))),
            aspect=self._aspect or aspect,
            centre_px=(x, y),
            kappa=kappa,
            rotation=Rotation.from_rotvec(values[:3]).as_matrix().tolist(),
            translation_cm=values[3:6].tolist(),
        )

    def errors(self, values: Array) -> Array:
        camera = self.camera(values)
        seen = camera.placement.apply(self._points)
        seen[:, 2] = np.maximum(seen[:, 2], 1e-6)
        return camera.project(seen) - self._pixels

    def first_guess(self, flatness: float) -> tuple[Array, Array]:
        """Least median of squares: the two stages on all points, and on random handfuls of them."""
        random, count = np.random.default_rng(0), len(self._points)
        centred = (self._pixels - self._usual[1:3]) / (self._usual[3], 1)
        handfuls = [random.choice(count, LEAST_POINTS, replace=False) for _ in range(_TRIALS)]
        near_px = 0.01 * self._size[0]
        best: tuple[float, Array, Array] | None = None
        for chosen in [np.arange(count), *handfuls]:
            for coplanar in [True] * int(flatness < 0.2) + [False] * int(flatness >= _FLAT):
                if found := two_stages(self._points[chosen], centred[chosen], coplanar):
                    turn = Rotation.from_matrix(found[0].rotation).as_rotvec()
                    values = np.array([*turn, *found[0].position_cm, np.log(found[1]), *self._usual])
                    misses_px = np.linalg.norm(self.errors(values), axis=1)
                    typical_px = float(np.quantile(misses_px, 0.6))
                    if best is None or typical_px < best[0]:
                        best = typical_px, values, misses_px
            if best is not None and best[2].max() < near_px:
                break  # No point is bad, so there is nothing to search for.
        if best is None:
            raise CannotCalibrate(
                "no camera fits these points: check that x, y, z are right-handed, that v counts down from "
                "the top, and that they lie at different distances from the camera"
            )
        return best[1], best[2] < max(6 * best[0], near_px)

    def refine(self, values: Array, kept: Array, noise_px: float, robust: bool) -> tuple[Array, float]:
        """Also gives the standard error of the log of the focal length."""

        def residuals(values: Array) -> Array:
            priors = (values[7:] - self._usual) / self._spreads
            return np.concatenate([self.errors(values)[kept].ravel() / noise_px, priors])

        if robust:
            found = least_squares(residuals, values, x_scale="jac", loss="soft_l1", f_scale=3, max_nfev=25)
        else:  # A long lens leaves a long, flat valley, which has to be followed to its end.
            limits = {"ftol": 1e-10, "xtol": 1e-12, "max_nfev": 80}
            found = least_squares(residuals, values, x_scale="jac", method="lm", **limits)
        scales = np.linalg.norm(found.jac, axis=0) + 1e-12
        _, strengths, directions = np.linalg.svd(found.jac / scales, full_matrices=False)
        return found.x, float(np.linalg.norm(directions[:, 6] / (strengths + 1e-15)) / scales[6])


def two_stages(points: Array, pixels: Array, coplanar: bool) -> tuple[RigidPose, float] | None:
    """The world's placement and the focal length. Coplanar points have z = 0. None if nothing fits."""
    known = np.column_stack([points[:, : 2 if coplanar else 3], np.ones(len(points))])
    constraint = np.hstack([pixels[:, 1:] * known, -pixels[:, :1] * known])
    rows = np.linalg.eigh(constraint.T @ constraint)[1][:, 0].reshape(2, -1)
    if ((known @ rows.T) * pixels).sum() < 0:  # A point lies on the same side of the axis as its picture.
        rows = -rows
    for tops, shift in _completed(rows) if coplanar else _normalised(rows):
        left, _, right = np.linalg.svd(np.vstack([tops, np.cross(*tops)]))
        rotation = left @ right
        seen = points @ rotation.T + (*shift, 0)
        terms = np.column_stack([seen[:, :2].ravel(), -pixels.ravel()])
        focal, depth = np.linalg.lstsq(terms, (pixels * seen[:, 2:]).ravel())[0]
        if focal > 0 and depth > 0:
            return RigidPose(rotation, np.array([*shift, depth])), float(focal)
    return None


def _normalised(rows: Array) -> list[tuple[Array, Array]]:
    rows = rows / np.maximum(np.linalg.norm(rows[:, :3], axis=1, keepdims=True), 1e-12)
    return [(rows[:, :3], rows[:, 3])]


def _completed(rows: Array) -> list[tuple[Array, Array]]:
    """A plane shows four elements of the rotation. They fix the rest but for a sign, which stage 2 picks."""
    directions, sizes, _ = np.linalg.svd(rows[:, :2])
    rows = rows / max(sizes[0], 1e-12)
    third = directions[:, 1] * np.sqrt(1 - (sizes[1] / max(sizes[0], 1e-12)) ** 2)
    return [(np.column_stack([rows[:, :2], sign * third]), rows[:, 2]) for sign in (1, -1)]
