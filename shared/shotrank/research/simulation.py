"""Figure 3 of Sidiropoulos et al. (2014): when does averaging two detectors beat the better one?

A detector's scores are Gaussian for each class, those of negatives centred on 0. The paper does
not say from what range it draws their standard deviations; `DEVIATIONS` is our choice.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from shotrank.arrays import Floats

PRIORS = (0.01, 0.05, 1 / 6, 1 / 3, 0.5, 2 / 3)
DETECTOR_APS = np.linspace(0.2, 0.95, 16)
DEVIATIONS = (0.1, 1.0)
_RECALLS = (np.arange(64) + 0.5) / 64


def gaussian_ap(gap: float, deviations: Floats, prior: float) -> Floats:
    """The AP on endless shots, when positives score `gap` higher on average.

    Args:
        deviations: Those of the positives, then of the negatives, shape (2, n_detectors).
    """
    thresholds = gap - deviations[0, :, None] * ndtri(_RECALLS)
    true, false = prior * _RECALLS, (1 - prior) * ndtr(-thresholds / deviations[1, :, None])
    precisions: Floats = (true / (true + false)).mean(axis=1)
    return precisions


def chance_of_gain(prior: float, trials: int = 400, seed: int = 0) -> Floats:
    """The paper's P0 for each pair of `DETECTOR_APS`; NaN for an AP below that of chance."""
    first, second = np.random.default_rng(seed).uniform(*DEVIATIONS, size=(2, 2, trials))
    tried = np.linspace(0, 5, 51)
    mean_aps = [gaussian_ap(gap, first, prior).mean() for gap in tried]
    gaps = np.interp(DETECTOR_APS, mean_aps, tried, left=np.nan)

    chances = np.full((len(gaps), len(gaps)), np.nan)
    possible = np.flatnonzero(~np.isnan(gaps))
    alone = {at: [gaussian_ap(gaps[at], own, prior) for own in (first, second)] for at in possible}
    for row in possible:
        for column in possible[possible >= row]:
            fused = gaussian_ap(gaps[row] + gaps[column], np.hypot(first, second), prior)
            better = np.maximum(alone[row][0], alone[column][1])
            chances[row, column] = chances[column, row] = np.mean(fused > better)
    return chances
