"""Measures of a ranking or of yes/no decisions, under complete judgements."""

from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Flags, Floats, Integers

GEOMETRIC_FLOOR = 1e-5


class Curve:
    """A ranking's precision and recall, with tied scores as one step, as in scikit-learn.

    Theirs is several times slower, has no depth, and takes one resample at a time.

    Args:
        copies: How often each shot counts in each of several resamples, shape (n_resamples,
            n_shots). Measures then have shape (n_resamples,).

    Attributes:
        levels: The distinct scores, descending.
        found, listed: How many positives, and how many shots, reach each level.
    """

    def __init__(self, positive: Flags, scores: Floats, copies: Integers | None = None) -> None:
        order = np.argsort(scores)[::-1]
        ranked = np.asarray(scores)[order]
        ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
        counts = np.ones(len(order), int) if copies is None else copies[:, order]
        self.levels = ranked[ends]
        self.found = np.cumsum(counts * np.asarray(positive)[order], axis=-1)[..., ends]
        self.listed = np.cumsum(counts, axis=-1)[..., ends]
        self.n_positive = self.found[..., -1]
        self._precisions = self.found / np.maximum(self.listed, 1)

    def average_precision(self, depth: int | None = None) -> Floats:
        gains, divisor = np.diff(self.found, prepend=0) * self._precisions, self.n_positive
        if depth is not None:
            sizes = np.maximum(np.diff(self.listed, prepend=0), 1)
            gains *= np.clip((depth - self.listed) / sizes + 1, 0, 1)
            divisor = np.minimum(divisor, depth)
        precision: Floats = gains.sum(axis=-1) / np.maximum(divisor, 1)
        return precision

    def interpolated_average_precision(self) -> Floats:
        """The mean of the best precision at or beyond recall 0, 0.1, ... 1. Its mean is MiAP."""
        tenths = 10 * self.found // np.maximum(self.n_positive, 1)[..., None]
        best = [self._precisions.max(-1, initial=0, where=tenths >= tenth) for tenth in range(11)]
        precision: Floats = np.mean(best, axis=0)
        return precision


def average_precision(positive: Flags, scores: Floats, depth: int | None = None) -> float:
    """AP; 0 without positives.

    With a `depth`, only that many ranks count and the sum is divided by at most `depth`. A tie
    that straddles the depth counts in proportion.
    """
    return float(Curve(positive, scores).average_precision(depth)) if len(scores) else 0.0


def geometric_mean(precisions: Floats | Sequence[float]) -> Floats:
    """GMiAP, given the concepts' interpolated APs along the last axis. NaNs are left out."""
    logarithms = np.log(np.add(precisions, GEOMETRIC_FLOOR))
    mean: Floats = np.exp(np.nanmean(logarithms, axis=-1)) - GEOMETRIC_FLOOR
    return mean


def f1_variants(
    positive: Flags, decided: Flags, copies: Integers | None = None
) -> dict[str, Floats]:
    """F1, 0 where undefined, from matrices of shape (n_items, n_concepts).

    Returns:
        Its mean over "items" (ImageCLEF's F-ex), its mean over "concepts", and that of the
        "pooled" counts. `copies` is as for `Curve`, and as there, scikit-learn is much slower.
    """
    counts = np.ones(len(positive)) if copies is None else copies.astype(float)
    hits, claims = 2.0 * (positive & decided), 1.0 * positive + decided

    def ratio(above: Floats, below: Floats) -> Floats:
        return above / np.maximum(below, 1)

    return {
        "items": counts @ ratio(hits.sum(axis=1), claims.sum(axis=1)) / counts.sum(axis=-1),
        "concepts": ratio(counts @ hits, counts @ claims).mean(axis=-1),
        "pooled": ratio(counts @ hits.sum(axis=1), counts @ claims.sum(axis=1)),
    }


def best_f1_threshold(positive: Flags, scores: Floats) -> float:
    """The threshold with the best F1, midway between the scores on either side of it."""
    curve = Curve(positive, scores)
    best = np.argmax(curve.found / (curve.listed + curve.n_positive))
    return float(curve.levels[best : best + 2].mean())
