"""Whether scores are chances: of the shots that score about 0.7, are seven in ten positive?"""

from typing import NamedTuple

import numpy as np

from shotrank.arrays import Flags, Floats

BINS = 10


class Bin(NamedTuple):
    """The scores from `low` up to `high`, with a shot counted once for each concept."""

    low: float
    high: float
    shots: int
    positives: int
    mean_score: float

    @property
    def share(self) -> float:
        return self.positives / self.shots


def reliability(positive: Flags, scores: Floats) -> list[Bin]:
    """Bins of equal width, less the empty ones. The last includes a score of 1."""
    numbers = np.minimum(scores * BINS, BINS - 1).astype(int)
    bins = []
    for at in np.unique(numbers).tolist():
        own = numbers == at
        counts = int(own.sum()), int(positive[own].sum())
        bins.append(Bin(at / BINS, (at + 1) / BINS, *counts, float(scores[own].mean())))
    return bins


def calibration_error(bins: list[Bin]) -> float:
    """The gap between a bin's mean score and its share of positives, averaged over the shots."""
    gaps = [abs(own.mean_score - own.share) for own in bins]
    return float(np.average(gaps, weights=[own.shots for own in bins]))
