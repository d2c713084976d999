"""What each of the paper's methods compares, and with which settings (Sivic et al. 2009, section 6)."""

from typing import NamedTuple

from ..parameters import shipped_parameters

_VIEWS = ("hog_frontal", "hog_profile")
# Section 7 leaves hair and clothes for later. We add whatever else the default method sees.
FURTHER_KINDS = tuple(kind for kind in shipped_parameters().descriptors if kind not in _VIEWS)
_BLOCKS = dict.fromkeys(_VIEWS, 81) | dict.fromkeys(FURTHER_KINDS, 1)


class KernelRecipe(NamedTuple):
    kinds: dict[str, int]  # Into how many parts each descriptor is cut, each with a base kernel.
    nearest: bool = False  # The nearest exemplar names a track, with no SVM.
    learns_weights: bool = False
    sparsity: float | None = None  # The L1 weight on the kernels' weights. None holds their sum at 1 instead.
    cost: float = 10.0  # The SVM's C.
    balance: float = 0.0  # At 1, a class's exemplars together cost the same however few they are.
    # A kernel is exp(-sharpness) at the mean distance. None takes the paper's gamma: that distance over 5.
    sharpness: float | None = None
    # Confidences are a softmax of `steepness` times the scores, among which nobody scores `nobody`.
    steepness: float = 4.2
    nobody: float = -0.55


AS_PUBLISHED = {
    "mkl": KernelRecipe(_BLOCKS, learns_weights=True, sparsity=1e-6),
    "sum": KernelRecipe(_BLOCKS),
    "cat": KernelRecipe(dict.fromkeys(_VIEWS, 1)),
    "patch": KernelRecipe({"patch": 1}),
    "nn": KernelRecipe({"patch": 1, "hog_profile": 1}, nearest=True, steepness=5, nobody=-1),
}
# Tuned on two episodes. A softer margin matters most: at the paper's, the SVM learns every wrong exemplar.
_TUNED = {"sharpness": 1.5, "balance": 0.5, "sparsity": None}
RECIPES = {
    "mkl": AS_PUBLISHED["mkl"]._replace(**_TUNED, cost=0.3),
    "sum": AS_PUBLISHED["sum"]._replace(**_TUNED, cost=0.4),
    "cat": AS_PUBLISHED["cat"]._replace(**_TUNED, cost=0.4),
    "patch": AS_PUBLISHED["patch"]._replace(**_TUNED, cost=0.3),
    "nn": KernelRecipe(dict.fromkeys(_VIEWS, 1), nearest=True, steepness=5, nobody=-1),
}

METHODS = ("joint", *RECIPES)  # The default method needs no recipe.
