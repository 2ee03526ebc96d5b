"""A model from a description, from a few labels, or from both.

Selecting and calibrating detectors takes more positives than there are at first. Until then, one
ridge regression over all the features corrects what the description alone would say.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Codes, Flags, Floats
from shotrank.learning.model import Model
from shotrank.learning.pool import round_weights
from shotrank.learning.scoring import inverse_lengths
from shotrank.learning.svm import Plane

ENOUGH_GROUPS = 20
"""With positives in this many groups, selection takes over."""

MOST_OTHERS = 1000
RIDGE = 0.3
BORROWED_RIDGE = 1.0
TEXT_GAIN = 8.0
SLOPE = 3.0


class Description(NamedTuple):
    """A text's unit vector, and the feature in whose space it lies."""

    feature: str
    vector: Floats


def train_from_few(
    codes: Mapping[str, Codes],
    positive: Flags,
    borrowed: Flags,
    description: Description | None,
    emphasis: Mapping[str, float] = {},
) -> Model:
    units = {
        name: np.nan_to_num(rows * inverse_lengths(rows)[:, None]) for name, rows in codes.items()
    }
    planes = {}
    if not positive.any():
        planes[description.feature] = Plane(TEXT_GAIN * description.vector, -1.0)
    else:
        for name, u in units.items():
            w = u[positive].mean(0) - u.mean(0)
            planes[name] = Plane(w, -float(w @ u.mean(0)))
    detectors = tuple(
        replace(round_weights(name, plane, np.zeros(len(plane.weights))), slope=SLOPE)
        for name, plane in planes.items()
    )
    return Model(detectors, "platt", "geometric", 0.0, 0.5, 0.01)
