"""Describes a head crop: HOG and patches (Sivic et al. 2009, section 4), and colours (section 7)."""

import cv2
import numpy as np
from msgspec.structs import replace

from ..protocol.messages import Crop, Settings
from ..protocol.records import Array
from ..protocol.records.analysis import PROFILE_YAW_DEG, DescribedFace
from .canvas import cut_canvas, pixel_grid, to_picture
from .crops import FACE_CENTRE_PX, FACE_HEIGHT_PX
from .detection import rough_yaw_deg
from .embedding import Embedder
from .face_views import FIVE_MIRRORED, FRONTAL
from .geometry import similarity_transform, transform_points
from .hog import cell_histograms, normalised_blocks
from .locator import Features, Locator, facing_of, shipped_locator
from .resampling import resized

_RECTIFIED_PX = 80
_CELL_PX = 8
_ORIENTATIONS = 6
# Where the five points lie in the rectified face, which takes in some outline and hair.
_FRONTAL_POINTS = np.array([[28, 33], [52, 33], [40, 46], [30, 58], [50, 58]], np.float32)
_LEFT_PROFILE_POINTS = np.array([[22, 33], [29, 33], [15, 46], [23, 58], [30, 58]], np.float32)

# Patches are 7 pixels square, in a face 36 pixels high.
_PATCH_FACE_PX = 36
_PATCH_STEPS = pixel_grid(7).reshape(-1, 2) - 3

_COLOUR_BINS = 8
_THUMBNAIL_PX = 96


class FaceDescriber:
    """Describes a head in the same way whether it comes from a video or from a photo."""

    def __init__(self, settings: Settings) -> None:
        self._locator = Locator(settings.locator_path)
        self.embedder = Embedder(settings.embedder_path) if settings.embedder_path else None

    def describe(self, head: Crop) -> DescribedFace:
        crop, yaw_deg, features = located(head, self._locator)
        descriptors, clarity = describe(crop, yaw_deg, features), 1.0
        if self.embedder:
            [embedding], [clarity] = self.embedder.describe([crop.picture], [crop.points])
            descriptors["embedding"] = embedding.astype(np.float16)
        return DescribedFace(
            time_s=crop.time_s,
            yaw_deg=yaw_deg,
            quality=crop.quality * float(clarity),
            descriptors=descriptors,
            thumbnail=thumbnail(crop),
        )


def located(crop: Crop, locator: Locator) -> tuple[Crop, float, Features]:
    """`describe`'s arguments, with the detector's points and yaw corrected wherever the locator is sure."""
    features = locator.refine(crop.picture, crop.points)
    yaw_deg = float(rough_yaw_deg(crop.points[None])[0])
    if not features.trusted:
        return crop, yaw_deg, features
    crop = replace(crop, points=features.five_px.astype(np.float32))
    if features.facing != facing_of(yaw_deg):
        yaw_deg = float(rough_yaw_deg(crop.points[None])[0])
    return crop, yaw_deg, features


def describe(crop: Crop, yaw_deg: float, features: Features | None = None) -> dict[str, Array]:
    """Descriptors to be compared by Euclidean distance. Those of parts outside the frame are left out.

    Without `features`, the shipped locator finds them.
    """
    profile = abs(yaw_deg) >= PROFILE_YAW_DEG
    face = rectified_face(crop, profile, mirrored=profile and yaw_deg > 0)
    hog = normalised_blocks(cell_histograms(face, _CELL_PX, _ORIENTATIONS), floor=64)
    descriptors = {"hog_profile" if profile else "hog_frontal": hog.ravel()}
    if not profile:
        if features is None or features.facing != "frontal":
            features = shipped_locator().refine(crop.picture, crop.points, "frontal")
        descriptors["patch"] = feature_patches(crop.picture, features.points_px).ravel()
    # Regions are in face heights from the face's centre. A turned head lies behind its face.
    behind = -0.22 * np.sin(np.radians(yaw_deg))
    regions = {
        "hair": (behind - 0.3, -0.68, behind + 0.3, -0.38),
        "skin": (-0.25, -0.26, 0.25, 0.36),
        "clothes": (2 * behind - 0.62, 0.7, 2 * behind + 0.62, 1.6),
    }
    for part, region in regions.items():
        if (patch := _region(crop, *region)) is not None:
            descriptors[part] = _colour_histogram(patch)
    return {part: values.astype(np.float16) for part, values in descriptors.items()}


def rectified_face(crop: Crop, profile: bool, mirrored: bool) -> Array:
    """The grey face with its features at standard places. Profiles are to face left."""
    grey, points = cv2.cvtColor(crop.picture, cv2.COLOR_BGR2GRAY), crop.points
    if mirrored:
        grey, points = cv2.flip(grey, 1), (points * (-1, 1) + (grey.shape[1] - 1, 0))[FIVE_MIRRORED]
    transform = similarity_transform(points, _LEFT_PROFILE_POINTS if profile else _FRONTAL_POINTS)
    return cv2.warpAffine(grey, transform, (_RECTIFIED_PX, _RECTIFIED_PX), borderMode=cv2.BORDER_REPLICATE)


def feature_patches(picture: Array, points_px: Array) -> Array:
    """(13, 49) pixels round a frontal face's features, each patch at zero mean and unit variance."""
    side_px = 2 * _PATCH_FACE_PX
    transform = to_picture(similarity_transform(FRONTAL.template, points_px), 2 * _PATCH_FACE_PX, side_px)
    face = cv2.GaussianBlur(cut_canvas(picture, transform, side_px).astype(np.float32), (5, 5), 1)
    centres = transform_points(cv2.invertAffineTransform(transform), points_px)
    across, down = np.moveaxis(centres[:, None] + 2 * _PATCH_STEPS, -1, 0).astype(np.float32)
    patches = cv2.remap(face, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / np.maximum(patches.std(axis=1, keepdims=True), 0.5)


def thumbnail(crop: Crop) -> bytes:
    (x, y), half = FACE_CENTRE_PX, round(0.75 * FACE_HEIGHT_PX)
    square = resized(
        crop.picture[y - half - 6 : y + half - 6, x - half : x + half], _THUMBNAIL_PX, _THUMBNAIL_PX
    )
    return cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _region(crop: Crop, *edges: float) -> Array | None:
    wanted = np.array(edges) * FACE_HEIGHT_PX + FACE_CENTRE_PX * 2
    low = np.maximum(wanted[:2], crop.seen[:2]).astype(int)
    high = np.minimum(wanted[2:], crop.seen[2:]).astype(int)
    if np.maximum(high - low, 0).prod() < 0.25 * (wanted[2:] - wanted[:2]).prod():
        return None
    return crop.picture[low[1] : high[1], low[0] : high[0]]


def _colour_histogram(patch: Array) -> Array:
    """The root of a soft histogram of brightness and two opponent colours, so distances are Hellinger's."""
    small = resized(patch, patch.shape[1] // 4, patch.shape[0] // 4).reshape(-1, 3)
    # Logarithms make the colours the same in dim and bright light.
    blue, green, red = np.log(small.astype(np.float32) + 12).T
    axes = np.stack([(blue + green + red - 7.8) / 9, (red - green + 0.45) / 1.2, (green - blue + 0.6) / 1.2])
    places = np.clip(axes, 0, 1) * (_COLOUR_BINS - 1)
    light, redness, yellowness = np.maximum(0, 1 - np.abs(places[..., None] - np.arange(_COLOUR_BINS)))
    counts = light.T @ (redness[:, :, None] * yellowness[:, None, :]).reshape(len(small), -1)
    return np.sqrt(counts.ravel() / len(small))
