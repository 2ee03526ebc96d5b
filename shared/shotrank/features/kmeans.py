"""Words by k-means, and distances to them."""

from collections.abc import Iterator

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.compiled import kernel

ITERATIONS = 10
BLOCK_VALUES = 200_000
"""Distances are computed this many at a time, so that they are still in cache when read."""


def learn_words(points: Floats, n_words: int, rng: np.random.Generator) -> Floats:
    """Cluster float32 `points`, shape (n_points, n_values), into shape (n_words, n_values).

    Lloyd's iterations run on a sample that grows to the whole: the early ones move the words
    far, and need few points to do so. With fewer points than words, words repeat.
    That makes it over twice as fast as scikit-learn's k-means.
    """
    order = rng.permutation(len(points))
    words = points[np.resize(order, n_words)]
    for size in np.geomspace(min(10 * n_words, len(points)), len(points), ITERATIONS):
        sums, counts = np.zeros(words.shape), np.zeros(n_words)
        for chosen in np.array_split(order[: round(size)], int(size // 20_000) + 1):
            sample = points[chosen]
            _add_to_words(sample, nearest_words(sample, words), sums, counts)
        restarts = points[rng.integers(len(points), size=n_words)]
        means = sums / np.maximum(counts, 1)[:, None]
        words = np.where(counts[:, None] > 0, means, restarts).astype(np.float32)
    return words


def nearest_words(points: Floats, words: Floats) -> Integers:
    return np.concatenate([block.argmax(axis=1) for _, block in closeness(points, words)])


def closeness(points: Floats, words: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of minus half the squared distance to each word, up to a constant for each row."""
    weights = np.column_stack([words, -0.5 * np.einsum("ij,ij->i", words, words)])
    padded = np.column_stack([points, np.ones(len(points), np.float32)])
    step = BLOCK_VALUES // len(words)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, padded[rows] @ weights.T


@kernel
def _add_to_words(points: Floats, nearest: Integers, sums: Floats, counts: Floats) -> None:
    for point in range(points.shape[0]):
        word = nearest[point]
        counts[word] += 1
        for value in range(points.shape[1]):
            sums[word, value] += points[point, value]
