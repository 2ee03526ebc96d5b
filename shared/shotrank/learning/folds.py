"""Cross-validation folds that keep groups whole and share out both classes."""

import numpy as np

from shotrank.arrays import Flags, Integers
from shotrank.errors import ShotrankError

MOST_FOLDS = 4


def assign_folds(
    positive: Flags, groups: Integers, seed: int, taught: Flags | bool = True
) -> Integers:
    """Each shot's fold, from 0. Whichever is left out, taught shots of both classes remain."""
    # scikit-learn's StratifiedGroupKFold does not promise that, and takes many times as long.
    names, group_of = np.unique(groups, return_inverse=True)
    classes = positive & taught, ~positive & taught
    counts = np.stack([np.bincount(group_of[rows], minlength=len(names)) for rows in classes], 1)
    n_positive, n_negative = np.count_nonzero(counts, axis=0)
    if min(n_positive, n_negative) < 2:
        raise ShotrankError(
            "Training needs positives in at least 2 groups and negatives in at least 2, but has "
            f"{n_positive} and {n_negative}. Label footage from other sources."
        )

    shares = counts / counts.sum(axis=0)
    # Groups with both classes go first: the others can then fill whichever fold lacks theirs.
    shuffled = np.random.default_rng(seed).random(len(names))
    order = np.lexsort((shuffled, -shares.sum(axis=1), ~counts.all(axis=1)))
    filled = np.zeros((min(MOST_FOLDS, n_positive, n_negative), 2))
    fold_of = np.empty(len(names), int)
    for group in order:
        fold_of[group] = np.argmin(filled @ shares[group])
        filled[fold_of[group]] += shares[group]
    return fold_of[group_of]
