"""Algorithm 2 of Sidiropoulos et al. (2014): keep the detectors of the highest quality."""

from collections.abc import Callable, Iterable

import numpy as np

from shotrank.arrays import Flags, Floats
from shotrank.learning.candidates import Candidates
from shotrank.learning.fitness import Subsets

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
    """The `keep` best detectors or, given None, as many of the best as validate best."""
    fitness = candidates.fitness
    alone = fitness(np.eye(fitness.n_detectors, dtype=bool))
    ranks = np.argsort(np.lexsort((-alone, -quality(candidates))))
    nested = ranks <= np.arange(len(ranks))[:, None]
    if keep is None:
        keep = np.lexsort((fitness.separation(nested), fitness(nested)))[-1] + 1
    chosen: Flags = ranks < keep
    return chosen


def best_subset_size(candidates: Candidates) -> int:
    return int(candidates.best.overall[0].sum())


def mean_subset_size(concepts: Iterable[Candidates]) -> int:
    """The paper's M: the mean size of the concepts' best subsets, rounded."""
    return int(np.mean([best_subset_size(candidates) for candidates in concepts]) + 0.5)
