"""Two reconstructed baselines that weigh every detector's score instead of selecting."""

import numpy as np

from shotrank.arrays import Floats
from shotrank.learning.candidates import Candidates
from shotrank.learning.measures import average_precision

FIRST_STEP = 0.25
LAST_STEP = 0.002


def regress(candidates: Candidates, keep: int | None) -> Floats:
    """Least squares on the 0/1 labels, with an intercept and no class balancing."""
    from sklearn.linear_model import LinearRegression

    scores = np.nan_to_num(candidates.scores - np.nanmean(candidates.scores, axis=0))
    weights: Floats = LinearRegression().fit(scores, candidates.pool.positive).coef_
    return weights if weights.any() else np.ones_like(weights)


def ascend(candidates: Candidates, keep: int | None) -> Floats:
    """Climb the AP from equal weights, by finite differences as wide as the step."""
    scores, present = np.nan_to_num(candidates.scores), ~np.isnan(candidates.scores) * 1.0

    def precision(weights: Floats) -> float:
        fused = scores @ weights / np.maximum(present @ weights, 1e-12)
        return average_precision(candidates.pool.positive, fused)

    axes = np.eye(scores.shape[1])
    weights: Floats = axes.mean(axis=0)
    reached, step = precision(weights), FIRST_STEP
    while step > LAST_STEP:
        slopes = np.array([precision(weights + step * axis) for axis in axes]) - reached
        slopes -= slopes.mean()
        trial = np.maximum(weights + step * slopes / max(np.linalg.norm(slopes), 1e-12), 0)
        trial /= trial.sum()
        if (found := precision(trial)) > reached:
            weights, reached = trial, found
        else:
            step /= 2
    return weights
