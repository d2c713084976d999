"""The records that are stored, and that messages carry."""

from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
