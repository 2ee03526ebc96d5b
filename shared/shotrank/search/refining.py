"""Move a search towards some shots and away from others (after Rocchio, 1971)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.features.describe import quantise
from shotrank.features.sketch import sketch
from shotrank.learning.svm import Plane
from shotrank.search.blocks import units

type Example = Mapping[str, Codes]
"""The features of some windows, by key."""

PULL = 8.0
"""In logits: what a text's score gains at the liked shots, and loses at the unliked ones."""

AGAINST = 0.5
"""The weight of the unliked shots against that of an example and the liked ones."""


class Taste(NamedTuple):
    liked: Sequence[Example]
    unliked: Sequence[Example]

    def lean(self, centre: Floats) -> Plane:
        """Logits to add for a sketch. They are zero at the `centre` of the collection."""
        weights = np.zeros_like(centre)
        for gain, examples in (PULL, self.liked), (-PULL, self.unliked):
            if examples:
                way = _mean([sketch(it) for it in examples]) - centre
                weights = weights + gain * way / max(float(way @ way), 1e-4)
        return Plane(weights, -float(weights @ centre))

    def applied_to(self, example: Example) -> Example:
        """An example that has moved."""
        moved = {}
        for key, rows in example.items():
            aim = _mean([rows, *(it[key] for it in self.liked)])
            if self.unliked and aim.any():
                aim = aim - AGAINST * _mean([it[key] for it in self.unliked])
            moved[key] = quantise(aim[None])
        return moved


def _mean(examples: Sequence[Codes]) -> Floats:
    """Each has the same say, however many windows it has."""
    mean: Floats = np.mean([units(rows).mean(axis=0) for rows in examples], axis=0)
    return mean
