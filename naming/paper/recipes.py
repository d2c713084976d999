"""What each of the paper's methods compares, and with which settings (Sivic et al. 2009, section 6)."""

from typing import NamedTuple

_VIEWS = ("hog_frontal", "hog_profile")
# Section 7 leaves hair and clothes for later. With the embedding, they are what the default method sees too.
FURTHER_KINDS = ("embedding", "hair", "clothes")
_BLOCKS = dict.fromkeys(_VIEWS, 81) | dict.fromkeys(FURTHER_KINDS, 1)


class Recipe(NamedTuple):
    kinds: dict[str, int]  # Into how many parts each descriptor is cut, each with a base kernel.
    nearest: bool = False  # The nearest exemplar names a track, with no SVM.
    sparsity: float | None = None  # The L1 weight on the kernels' weights. None keeps them equal.
    cost: float = 10.0  # The SVM's C.
    # A kernel is exp(-sharpness) at the mean distance. None takes the paper's gamma: that distance over 5.
    sharpness: float | None = None
    embedding_height: float = 1.0  # How many other kernels the embedding's is worth.
    # Confidences are a softmax of `steepness` times the scores, among which nobody scores `nobody`.
    steepness: float = 3.0
    nobody: float = -0.7


AS_PUBLISHED = {
    "mkl": Recipe(_BLOCKS, sparsity=1e-6),
    "sum": Recipe(_BLOCKS),
    "cat": Recipe(dict.fromkeys(_VIEWS, 1)),
    "patch": Recipe({"patch": 1}),
    "nn": Recipe({"patch": 1, "hog_profile": 1}, nearest=True),
}
RECIPES = dict(AS_PUBLISHED)
