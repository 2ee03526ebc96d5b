"""Cross-validation folds that keep groups whole and share out both classes."""

import numpy as np

from shotrank.arrays import Flags, Integers

MOST_FOLDS = 4
NO_FOLD = -1


def can_hold_out(rows: Flags, groups: Integers) -> bool:
    return len(np.unique(groups[rows])) > 1


def assign_folds(
    positive: Flags, groups: Integers, seed: int, taught: Flags | bool = True
) -> Integers:
    """Each shot's fold, from 0. Whichever is left out, taught shots of both classes remain.

    So the shots of a class that has only one group are in `NO_FOLD`.
    """
    # scikit-learn's StratifiedGroupKFold does not promise that, and takes many times as long.
    names, group_of = np.unique(groups, return_inverse=True)
    classes = positive & taught, ~positive & taught
    counts = np.stack([np.bincount(group_of[rows], minlength=len(names)) for rows in classes], 1)
    n_groups = np.count_nonzero(counts, axis=0)
    is_alone = n_groups < 2
    shares = counts * ~is_alone / np.maximum(counts.sum(axis=0), 1)
    # Groups with both classes go first: the others can then fill whichever fold lacks theirs.
    shuffled = np.random.default_rng(seed).random(len(names))
    order = np.lexsort((shuffled, -shares.sum(axis=1), ~counts.all(axis=1)))
    filled = np.zeros((n_groups[~is_alone].min(initial=MOST_FOLDS), 2))
    fold_of = np.empty(len(names), int)
    for group in order:
        fold_of[group] = np.argmin(filled @ shares[group])
        filled[fold_of[group]] += shares[group]
    return np.where(np.where(positive, *is_alone), NO_FOLD, fold_of[group_of])
