"""How far a measure would move on other footage: the bootstrap, by group.

Shots of one group resemble each other, so whole groups are drawn. Methods measured on the same
resamples can be compared in pairs. scipy's bootstrap draws single rows, and is far slower.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from shotrank.arrays import Floats, Integers

RESAMPLES = 1000
BATCH_VALUES = 2**21


def resample(groups: Integers, seed: int = 0) -> Iterator[Integers]:
    """Yield batches of how often each shot counts, shape (n_resamples, n_shots).

    The very first row is the sample itself, and `RESAMPLES` more follow.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(seed)
    yield np.ones((1, len(groups)), int)
    batch = max(BATCH_VALUES // len(groups), 1)
    for start in range(0, RESAMPLES, batch):
        draws = rng.integers(len(names), size=(min(batch, RESAMPLES - start), len(names)))
        yield np.array([np.bincount(draw, minlength=len(names))[group_of] for draw in draws])


@dataclass(frozen=True, eq=False)
class Estimate:
    """A measure on each row that `resample` yields; NaN where it is undefined."""

    values: Floats

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        """The middle 95% of the resamples."""
        low, high = np.nanpercentile(self.values[1:], [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.values - other.values)

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0. On a difference, this is the paired test."""
        resampled = self.values[1:][~np.isnan(self.values[1:])]
        rarer = min(np.sum(resampled <= 0), np.sum(resampled >= 0))
        return min(2 * (int(rarer) + 1) / (len(resampled) + 1), 1.0)
