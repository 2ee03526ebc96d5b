"""The validation AP of thousands of subsets of detectors.

AP needs only the number of negatives between each two neighbouring positives. So the positives
alone are sorted, and each negative finds its place among them through a look-up table.
"""

import numba
import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.compiled import kernel

BLOCK_SHOTS = 2048
"""The terms of this many shots stay in the processor's cache while a batch of subsets uses them."""

BATCH_VALUES = 2**20
"""How many sums are held at once."""

Subsets = Flags
"""Shape (n_subsets, n_detectors). No subset is empty."""


class Fitness:
    """Judges subsets by the AP of their mean term, with tied shots counted as one step.

    Args:
        terms: Shape (n_shots, n_detectors); NaN where a shot lacks a detector's view.
        unseen: The mean of a shot that lacks all of a subset's views.
    """

    def __init__(self, terms: Floats, positive: Flags, unseen: float = 0.0) -> None:
        self.n_detectors = terms.shape[1]
        any_missing = bool(np.isnan(terms).any())
        self._positives = _Shots(terms[positive], unseen, any_missing)
        self._negatives = _Shots(terms[~positive], unseen, any_missing)
        self._batch = max(BATCH_VALUES // len(terms), 8)
        n_cells = min(16 * self._positives.count, max(self._negatives.count, self._positives.count))
        self._table = np.empty(n_cells + 2, np.uint32)

        known = np.where(np.isnan(terms), unseen, terms)
        ranks = np.stack([np.searchsorted(np.sort(column), column) for column in known.T], axis=1)
        gaps = ranks[positive].mean(axis=0) - ranks[~positive].mean(axis=0)
        residuals = ranks - np.outer(positive, gaps)
        residuals -= residuals.mean(axis=0)
        self._gaps, self._covariance = gaps, residuals.T @ residuals / len(terms)

    def __call__(self, subsets: Subsets) -> Floats:
        precisions = np.empty(len(subsets))
        for start in range(0, len(subsets), self._batch):
            batch = np.ascontiguousarray(subsets[start : start + self._batch])
            positives = self._positives.fuse(batch)
            positives.sort(axis=1)
            negatives = self._negatives.fuse(batch)
            _average_precisions(
                positives.view(np.int32), negatives.view(np.int32), self._table, precisions[start:]
            )
        return precisions

    def separation(self, subsets: Subsets) -> Floats:
        """Fisher's distance between the classes' mean ranks, which tells equal APs apart.

        With few labels many subsets reach an AP of 1. This prefers those whose detectors are
        each good and err on different shots.
        """
        members = subsets.astype(float)
        variances = np.vecdot(members @ self._covariance, members)
        distances: Floats = members @ self._gaps / np.sqrt(np.maximum(variances, 1e-9))
        return distances


class _Shots:
    """The shots of one class, laid out for summing over detectors."""

    def __init__(self, terms: Floats, unseen: float, any_missing: bool) -> None:
        self.count = len(terms)
        terms = np.pad(terms, [(0, 0), (0, 1)], constant_values=np.nan)
        self._terms = np.ascontiguousarray(np.nan_to_num(terms.T), np.float32)
        self._present = (
            np.ascontiguousarray(~np.isnan(terms.T), np.float32) if any_missing else None
        )
        self._unseen = unseen

    def fuse(self, subsets: Subsets) -> Floats:
        """Values that order the shots as their mean terms do, shape (n_subsets, n_shots)."""
        sums: Floats = _sum_subsets(self._terms, subsets)
        if self._present is None:
            return sums
        counts = _sum_subsets(self._present, subsets)
        means: Floats = np.divide(sums, counts, np.full_like(sums, self._unseen), where=counts > 0)
        return means


@numba.njit(cache=True, nogil=True)
def _sum_subsets(terms: Floats, subsets: Subsets) -> Floats:
    """Add four detectors at a time, filling up with the last row of `terms`, which is zero.

    A matrix product or a `kernel` may add in another order for some shots, and so break ties.
    """
    sums = np.empty((len(subsets), terms.shape[1]), np.float32)
    members = np.empty(len(terms) + 3, np.int64)
    for start in range(0, terms.shape[1], BLOCK_SHOTS):
        block = slice(start, start + BLOCK_SHOTS)
        for subset in range(len(subsets)):
            count = 0
            for detector in range(subsets.shape[1]):
                members[count] = detector
                count += subsets[subset, detector]
            members[count] = members[count + 1] = members[count + 2] = len(terms) - 1
            total = sums[subset, block]
            for shot in range(len(total)):
                total[shot] = 0
            for at in range(0, count, 4):
                a, b = terms[members[at], block], terms[members[at + 1], block]
                c, d = terms[members[at + 2], block], terms[members[at + 3], block]
                for shot in range(len(total)):
                    total[shot] += (a[shot] + b[shot]) + (c[shot] + d[shot])
    return sums


@kernel
def _key(bits: int) -> int:
    """An integer that sorts as the float32 with these bits does."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel
def _average_precisions(
    positives: Integers, negatives: Integers, table: Integers, precisions: Floats
) -> None:
    """Both classes come as the bits of float32 values, a row a subset; positives ascending.

    `negatives` and `table` are overwritten.
    """
    n_positive = positives.shape[1]
    keys = np.empty(n_positive + 1, np.int64)
    keys[n_positive] = 2**31
    places = np.empty(n_positive + 1, np.int32)
    for subset in range(len(positives)):
        for index in range(n_positive):
            keys[index] = _key(positives[subset, index])
        below, above = keys[0] - 1, keys[n_positive - 1] + 1
        shift = 0
        while (above - below) >> shift >= len(table) - 1:
            shift += 1

        # table[cell] counts the positives in earlier cells.
        n_cells = ((above - below) >> shift) + 2
        for cell in range(n_cells):
            table[cell] = 0
        for index in range(n_positive):
            table[((keys[index] - below) >> shift) + 1] = index + 1
        running = table[0]
        for cell in range(n_cells):
            running = max(running, table[cell])
            table[cell] = running

        # places[n] counts the negatives that tie with or beat exactly n positives.
        for index in range(n_positive + 1):
            places[index] = 0
        one = np.uint64(1)  # Unsigned indices spare the check for negative ones.
        row = negatives[subset]
        for shot in range(len(row)):
            row[shot] = min(max(_key(row[shot]), below), above)
        for key in row:
            place = np.uint64(table[np.uint64(key - below) >> np.uint64(shift & 63)])
            place += np.uint64(keys[place] <= key)  # Most need one step at most, without a branch.
            while keys[place] <= key:
                place += one
            places[place] += 1

        total, false, tied = 0.0, 0, 0
        for index in range(n_positive - 1, -1, -1):
            false += places[index + 1]
            tied += 1
            if index == 0 or keys[index - 1] != keys[index]:
                true = n_positive - index
                total += tied * true / (true + false)
                tied = 0
        precisions[subset] = total / n_positive
