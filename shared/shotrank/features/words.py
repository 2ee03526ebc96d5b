"""Visual words: learning them by k-means, and counting them."""

from collections.abc import Collection, Iterator

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.compiled import kernel
from shotrank.features.catalogue import BANDS

ITERATIONS = 10
BLOCK_VALUES = 200_000
"""Distances are computed this many at a time, so that they are still in cache when read."""


def learn_words(points: Floats, n_words: int, rng: np.random.Generator) -> Floats:
    """Cluster float32 `points`, shape (n_points, n_values), into shape (n_words, n_values).

    Lloyd's iterations run on a sample that grows to the whole: the early ones move the words
    far, and need few points to do so. With fewer points than words, words repeat.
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
    return np.concatenate([block.argmax(axis=1) for _, block in _closeness(points, words)])


def count_words(
    points: Floats, heights: Floats, words: Floats, encodings: Collection[str], sigma: float
) -> dict[str, Floats]:
    """Count words in the whole view and in each band, from one product for both encodings.

    Args:
        heights: Each point's distance from the top, as a fraction of the view's height.
        encodings: "hard" gives a point to its nearest word. "soft" shares it between all words
            by a Gaussian of width `sigma` (codeword uncertainty, van Gemert et al., 2010).

    Returns:
        Counts of shape (1 + BANDS, n_words) for each encoding.
    """
    bands = np.minimum((heights * BANDS).astype(np.intp), BANDS - 1)
    membership = np.eye(BANDS, dtype=np.float32)[:, bands]
    counts = {encoding: np.zeros((BANDS, len(words)), np.float32) for encoding in encodings}
    for rows, block in _closeness(points, words):
        nearest = block.argmax(axis=1)
        if "hard" in counts:
            np.add.at(counts["hard"], (bands[rows], nearest), 1)
        if "soft" in counts:
            softmax(block, nearest, sigma**-2)
            counts["soft"] += membership[:, rows] @ block
    return {name: np.vstack([banded.sum(axis=0), banded]) for name, banded in counts.items()}


def _closeness(points: Floats, words: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of minus half the squared distance to each word, up to a constant for each row."""
    weights = np.column_stack([words, -0.5 * np.einsum("ij,ij->i", words, words)])
    padded = np.column_stack([points, np.ones(len(points), np.float32)])
    step = BLOCK_VALUES // len(words)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, padded[rows] @ weights.T


@kernel
def softmax(scores: Floats, best: Integers, sharpness: float) -> None:
    """Replace each row by shares in proportion to exp(sharpness * score), given its argmax.

    A call to exp would not vectorise, so it is the 32nd power of a short series. The floor on
    the exponent keeps shares out of the slow subnormal range.
    """
    scale, floor, one = np.float32(sharpness / 32), np.float32(-25 / 32), np.float32(1)
    half, sixth = np.float32(1 / 2), np.float32(1 / 6)
    for row in range(scores.shape[0]):
        top = scores[row, best[row]]
        total = np.float32(0)
        for word in range(scores.shape[1]):
            x = max((scores[row, word] - top) * scale, floor)
            share = one + x * (one + x * (half + x * sixth))
            for _ in range(5):
                share *= share
            scores[row, word] = share
            total += share
        for word in range(scores.shape[1]):
            scores[row, word] /= total


@kernel
def _add_to_words(points: Floats, nearest: Integers, sums: Floats, counts: Floats) -> None:
    for point in range(points.shape[0]):
        word = nearest[point]
        counts[word] += 1
        for value in range(points.shape[1]):
            sums[word, value] += points[point, value]
