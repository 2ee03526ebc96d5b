"""Names for the kinds of array that pass between the packages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Upright RGB with square pixels, shape (height_px, width_px, 3)."""

Views = Mapping[str, Image]
"""One shot's views by name. A photo has only a keyframe."""

Codes = NDArray[np.int8]
"""One feature of many shots, shape (n_shots, n_values).

Only a row's direction has meaning: the feature is the row scaled to unit length. A row of
zeros says that the shot lacks the feature's view. Coarse codes have only -3, -1, 1 and 3.
"""

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Arrays = Mapping[str, NDArray[Any]]
"""The stored form of a vocabulary or a model: plain arrays by name, never pickles."""
