"""A model from a description, from a few labels, or from both.

Calibrating and selecting detectors takes more positives than there are at first. Until then, one
ridge regression over all the features at once corrects what the description alone would say. It
aims at 1 for positives and 0 for the rest. Each feature's part of it is stored as a detector.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shotrank.arrays import Codes, Flags, Floats
from shotrank.learning.model import Model
from shotrank.learning.pool import round_weights
from shotrank.learning.scoring import unit_rows
from shotrank.learning.svm import Plane
from shotrank.learning.text import Description

ENOUGH_GROUPS = 10
"""With positives in this many groups, selection takes over."""

ENOUGH_TO_DROP_TEXT = 100
"""Selection cannot use a text, which is worth keeping until there are this many positives."""

MOST_EXAMPLES = 1000
"""Of the positives, and again of the rest. The cost grows with the square of their number."""

RIDGE, BORROWED_RIDGE = 0.2, 2.0
SUSPECT_SHARE = 0.05
"""This share of the borrowed negatives, those that look most like positives, are left out."""

TEXT_GAIN = 4.0
"""What a description says of a shot is this times their cosine, less the mean of that."""

MOST_TEXT_SPREAD = 0.2
"""A text that varies more over the shots is toned down, so that labels can overrule it."""

SLOPE, MIDDLE = 6.0, 0.35
"""The score is the sigmoid of slope * (regression - middle)."""


def train_from_few(
    codes: Mapping[str, Codes],
    positive: Flags,
    borrowed: Flags,
    description: Description | None = None,
    emphasis: Mapping[str, float] = {},
) -> Model:
    """Train on at least one positive and one other shot.

    Args:
        borrowed: Unlabelled shots that stand in as negatives, though some may not be.
        emphasis: How many times as much say a feature has as the others.
    """
    centres, centred, scales = {}, {}, {}
    for name, values in codes.items():
        present = np.count_nonzero(values, axis=1) > 0
        if present[positive].any():  # Example photos say nothing about motion.
            units = unit_rows(values)
            centres[name] = centre = units[present].mean(axis=0)
            units[present] -= centre
            centred[name] = units
            scales[name] = emphasis.get(name, 1) / max(1 - float(centre @ centre), 1e-4)
    total_say = sum(emphasis.get(name, 1) for name in centred)
    products = sum(scales[name] / total_say * (rows @ rows.T) for name, rows in centred.items())

    weights = {name: np.zeros_like(centre) for name, centre in centres.items()}
    if description:
        spread = TEXT_GAIN * float((centred[description.feature] @ description.vector).std())
        gain = TEXT_GAIN / max(spread / MOST_TEXT_SPREAD, 1)
        weights[description.feature] += gain * description.vector
    said = sum(centred[name] @ own for name, own in weights.items())
    duals = _regress(np.asarray(products, float), np.asarray(said), positive, borrowed)
    for name, rows in centred.items():
        weights[name] += scales[name] / total_say * (duals.astype(np.float32) @ rows)

    # Shares that follow each part's spread keep every detector's scores clear of 0 and 1.
    shares = {name: float((centred[name] @ own).std()) + 1e-6 for name, own in weights.items()}
    return _assemble(weights, centres, shares, float(duals.sum()), float(positive.mean()))


def _regress(products: Floats, said: Floats, positive: Flags, borrowed: Flags) -> Floats:
    """Each example's weight in the correction to what has been `said` of it."""
    # scikit-learn's KernelRidge gives no leave-one-out predictions, which find the suspects.
    ridges = np.where(borrowed, BORROWED_RIDGE, RIDGE)
    ridges[positive] *= np.sqrt(positive.sum() / (~positive).sum())
    system = products + 1 + np.diag(ridges)  # Adding 1 gives the regression an intercept.
    # Borrowed shots only keep the correction small. They are no evidence against the text.
    targets = np.where(borrowed, said, positive)
    errors = targets - said

    inverse = np.linalg.inv(system)
    left_out = targets - inverse @ errors / inverse.diagonal()  # What the others say of each.
    suspects = np.argsort(np.where(borrowed, -left_out, np.inf))
    kept = np.sort(suspects[int(SUSPECT_SHARE * borrowed.sum()) :])
    duals = np.zeros(len(positive))
    duals[kept] = np.linalg.solve(system[np.ix_(kept, kept)], errors[kept])
    return duals


def _assemble(
    weights: Mapping[str, Floats],
    centres: Mapping[str, Floats],
    shares: Mapping[str, float],
    intercept: float,
    base_rate: float,
) -> Model:
    """Detectors whose mean logit, weighted by their shares, is the regression's."""
    detectors = []
    for name in sorted(weights):
        share = shares[name] / sum(shares.values())
        own = weights[name] / share
        plane = Plane(own, intercept - MIDDLE - float(own @ centres[name]))
        detector = round_weights(name, plane, centres[name])
        detectors.append(replace(detector, slope=SLOPE, share=share))
    return Model(tuple(detectors), "platt", "odds", 0.0, threshold=0.5, base_rate=base_rate)
