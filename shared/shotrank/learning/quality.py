"""Algorithm 2 of Sidiropoulos et al. (2014): keep the detectors of the highest quality."""

from collections.abc import Callable, Iterable

import numpy as np

from shotrank.arrays import Flags, Floats
from shotrank.learning.candidates import Candidates
from shotrank.learning.fitness import Subsets

SLACK = 0.25
"""In standard errors of AP, how far below the best a larger M may validate and still win."""

Quality = Callable[[Candidates], Floats]


def frequency_gap(candidates: Candidates) -> Floats:
    """Equation 4."""
    gaps: Floats = frequency(candidates) - candidates.worst.overall.mean(axis=0)
    return gaps


def precision_gap(candidates: Candidates) -> Floats:
    """Equation 5."""
    return precision(candidates) - _membership_ap(candidates.worst.overall)


def frequency(candidates: Candidates) -> Floats:
    """Equation 6."""
    shares: Floats = candidates.best.overall.mean(axis=0)
    return shares


def precision(candidates: Candidates) -> Floats:
    """Equation 7."""
    return _membership_ap(candidates.best.overall)


def _membership_ap(ranked: Subsets) -> Floats:
    """For each detector, the AP of the list if the subsets that hold it are the relevant ones."""
    precisions = ranked.cumsum(axis=0) / np.arange(1, len(ranked) + 1)[:, None]
    means: Floats = (precisions * ranked).sum(axis=0) / np.maximum(ranked.sum(axis=0), 1)
    return means


def keep_best(quality: Quality, candidates: Candidates, keep: int | None) -> Flags:
    """The `keep` best detectors. Given None, M is chosen for this concept."""
    fitness = candidates.fitness
    alone = fitness(np.eye(fitness.n_detectors, dtype=bool))
    ranks = np.argsort(np.lexsort((-alone, -quality(candidates))))
    if keep is None:
        keep = _choose_size(candidates, ranks <= np.arange(len(ranks))[:, None])
    chosen: Flags = ranks < keep
    return chosen


def _choose_size(candidates: Candidates, nested: Subsets) -> int:
    """The largest of the `nested` subsets whose AP is nearly the best.

    The labels that ranked the detectors flatter the smallest subsets, the more so the fewer
    they are. So a detector is dropped only for a gain that stands out from the noise.
    """
    precisions = candidates.fitness(nested)
    best = precisions.max()
    if best == 1:
        return int(np.lexsort((candidates.fitness.separation(nested), precisions))[-1]) + 1
    standard_error = np.sqrt(best * (1 - best) / candidates.pool.positive.sum())
    return int(np.flatnonzero(precisions >= best - SLACK * standard_error)[-1]) + 1


def best_subset_size(candidates: Candidates) -> int:
    return int(candidates.best.overall[0].sum())


def mean_size(sizes: Iterable[int]) -> int:
    """The paper's M: the mean size of the concepts' best subsets, rounded."""
    return int(np.mean(list(sizes)) + 0.5)
