"""Measures of a ranking or of yes/no decisions, under complete judgements."""

from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Flags, Floats, Integers

GEOMETRIC_FLOOR = 1e-5


def average_precision(positive: Flags, scores: Floats, depth: int | None = None) -> float:
    """AP with tied scores as one step, as scikit-learn has it; 0 without positives.

    With a `depth`, only that many ranks count and the sum is divided by at most `depth`. A tie
    that straddles the depth counts in proportion.
    """
    n_positive = np.count_nonzero(positive)
    if not n_positive:
        return 0.0
    depth = len(scores) if depth is None else depth
    _, found, listed = _steps(positive, scores)
    sizes = np.diff(listed, prepend=0)
    inside = np.clip((depth - listed) / sizes + 1, 0, 1)
    total = np.sum(np.diff(found, prepend=0) * inside * found / listed)
    return float(total / min(n_positive, depth))


def interpolated_average_precision(positive: Flags, scores: Floats) -> float:
    """The mean of the best precision at or beyond recall 0, 0.1, ... 1. Its mean is MiAP."""
    if not np.any(positive):
        return 0.0
    _, found, listed = _steps(positive, scores)
    best_beyond = np.maximum.accumulate((found / listed)[::-1])[::-1]
    return float(best_beyond[np.searchsorted(10 * found, np.arange(11) * found[-1])].mean())


def geometric_mean(precisions: Floats | Sequence[float]) -> float:
    """GMiAP, given the concepts' interpolated APs."""
    return float(np.exp(np.log(np.add(precisions, GEOMETRIC_FLOOR)).mean()) - GEOMETRIC_FLOOR)


def f1(positive: Flags, decided: Flags, axis: int | None = None) -> float:
    """F1, taken as 0 where undefined.

    For matrices of shape (n_items, n_concepts), `axis` None pools the counts, 0 gives the mean
    over concepts and 1 the mean over items (ImageCLEF's F-ex).
    """
    both = np.sum(positive & decided, axis)
    return float(np.mean(2 * both / np.maximum(positive.sum(axis) + decided.sum(axis), 1)))


def best_f1_threshold(positive: Flags, scores: Floats) -> float:
    """The threshold with the best F1, midway between the scores on either side of it."""
    levels, found, listed = _steps(positive, scores)
    best = np.argmax(found / (listed + found[-1]))
    return float(levels[best : best + 2].mean())


def _steps(positive: Flags, scores: Floats) -> tuple[Floats, Integers, Integers]:
    """Each distinct score, descending, and how many positives and how many shots reach it."""
    order = np.argsort(scores)[::-1]
    ranked = np.asarray(scores)[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    return ranked[ends], np.cumsum(np.asarray(positive)[order])[ends], ends + 1
