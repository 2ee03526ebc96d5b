"""From an SVM's margin to a score in (0, 1]: a straight line, then a squashing curve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Flags, Floats

LEAST_SCORE = 1e-6
"""The harmonic and geometric means need scores above zero."""

LEAST_SLOPE = 0.05
"""A detector that looks worse than chance on few labels is muted, never turned upside down."""

SOFT_LOGIT = 7.0
"""Beyond this, logits grow logarithmically, so that the best shots differ within 9 decimals."""


class Calibration(NamedTuple):
    fit: Callable[[Floats, Flags], tuple[float, float]]
    """The line's slope and offset, from out-of-fold margins and their labels."""

    squash: Callable[[Floats], Floats]
    middle: float
    """What squashes to one half. The curve is symmetric about it."""


class Belief(NamedTuple):
    """The line that is expected before any label is looked at.

    Attributes:
        spread: By how many logits it may well be off, at a `low` margin and at a `high` one.
    """

    slope: float
    offset: float
    low: float
    high: float
    spread: float


def fit_line(
    margins: Floats, positive: Flags, belief: Belief | None = None, weights: Floats | None = None
) -> tuple[float, float]:
    """Logistic regression on Platt's softened targets, which stay finite on separable data."""
    if belief and not (positive.any() and not positive.all()):
        return belief.slope, belief.offset
    # Twice as fast as scikit-learn's, whose import alone takes longer than a small training.
    weights = np.ones(len(margins)) if weights is None else weights
    n_positive, n_negative = weights @ positive, weights @ ~positive
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    design = np.stack([margins, np.ones_like(margins)], axis=1)
    prior_logit = np.log((weights @ targets) / (weights @ (1 - targets)))

    believed, firmness = np.array([0.0, prior_logit]), np.zeros((2, 2))
    if belief:
        ends = np.array([[belief.low, 1], [belief.high, 1]])
        believed, firmness = np.array(belief[:2]), ends.T @ ends / belief.spread**2

    def loss(line: Floats) -> float:
        logits, change = design @ line, line - believed
        misfit = weights @ (np.logaddexp(0, logits) - targets * logits)
        return float(misfit + change @ firmness @ change / 2)

    line, weighed = np.array([0.0, prior_logit]), design.T * weights
    for _ in range(50):
        fitted = 0.5 + 0.5 * np.tanh(design @ line / 2)
        curvature = (weighed * (fitted * (1 - fitted))) @ design + firmness + 1e-9 * np.eye(2)
        gradient = weighed @ (fitted - targets) + firmness @ (line - believed)
        step = np.linalg.solve(curvature, gradient)
        current = loss(line)
        while np.abs(step).max() > 1e-5 and loss(line - step) > current:
            step /= 2
        line -= step
        if np.abs(step).max() <= 1e-5:
            break
    if line[0] < LEAST_SLOPE:
        return LEAST_SLOPE, float(prior_logit - LEAST_SLOPE * margins.mean())
    return float(line[0]), float(line[1])


def logit(scores: Floats) -> Floats:
    logits: Floats = np.log(scores / np.maximum(1 - scores, LEAST_SCORE))
    return logits


def sigmoid(logits: Floats) -> Floats:
    inner = np.clip(logits, -SOFT_LOGIT, SOFT_LOGIT)
    softened = inner + np.copysign(np.log1p(np.abs(logits - inner)), logits)
    scores: Floats = 1 / (1 + np.exp(-softened))
    return scores


def _fit_min_max(margins: Floats, positive: Flags) -> tuple[float, float]:
    span = max(float(np.ptp(margins)), 1e-6)
    return 1 / span, -float(margins.min()) / span


def _clip(scores: Floats) -> Floats:
    return np.clip(scores, LEAST_SCORE, 1.0)


CALIBRATIONS = {
    "platt": Calibration(fit_line, sigmoid, 0.0),
    "minmax": Calibration(_fit_min_max, _clip, 0.5),
}
