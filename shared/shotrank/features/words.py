"""Bags of visual words, counted over the whole view and over horizontal bands."""

from collections.abc import Collection, Sequence

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.features.kmeans import closeness, learn_words
from shotrank.features.local import BANDS, LocalEncoder
from shotrank.features.patches import Sample
from shotrank.features.pca import principal_axes, project
from shotrank.features.softmax import softmax

PCA_POINTS = 20_000
SIGMA = 0.08
PUBLISHED_SIGMA = 90 / 512


def learn(sample: Sample, encoder: LocalEncoder, rng: np.random.Generator) -> Arrays:
    if encoder.dimensions is None:
        return {"words": learn_words(sample.descriptors, encoder.words, rng)}
    step = len(sample.descriptors) // PCA_POINTS + 1
    axes = principal_axes(sample.descriptors[::step], encoder.dimensions)
    return {"axes": axes, "words": learn_words(sample.descriptors @ axes, encoder.words, rng)}


def encode(
    blocks: Sequence[Floats], positions: Floats, vocabulary: Arrays, encodings: Collection[str]
) -> dict[str, Floats]:
    """Square-rooted histograms, or plain ones of the papers' own descriptors."""
    words, heights = vocabulary["words"], positions[:, 0]
    if "axes" not in vocabulary:
        return count_words(np.hstack(blocks), heights, words, encodings, PUBLISHED_SIGMA)
    counts = count_words(project(blocks, vocabulary["axes"]), heights, words, encodings, SIGMA)
    return {encoding: np.sqrt(counted) for encoding, counted in counts.items()}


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
    for rows, block in closeness(points, words):
        nearest = block.argmax(axis=1)
        if "hard" in counts:
            np.add.at(counts["hard"].ravel(), bands[rows] * len(words) + nearest, np.float32(1))
        if "soft" in counts:
            softmax(block, nearest, sigma**-2)
            counts["soft"] += membership[:, rows] @ block
    return {name: np.vstack([banded.sum(axis=0), banded]) for name, banded in counts.items()}
