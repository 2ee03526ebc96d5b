"""Fisher vectors (Sánchez et al., 2013): how a view's patches stray from a Gaussian mixture.

A patch's position is appended to its descriptor, which does the work of a spatial pyramid
without multiplying the vector's length.
"""

from collections.abc import Collection, Sequence

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.features.kmeans import learn_words, nearest_words
from shotrank.features.local import LocalEncoder
from shotrank.features.patches import Sample
from shotrank.features.pca import principal_axes, project
from shotrank.features.softmax import softmax

EM_STEPS = 2
BLOCK_POINTS = 1024


def learn(sample: Sample, encoder: LocalEncoder, rng: np.random.Generator) -> Arrays:
    """Fit the map from patches to points, then a mixture of diagonal Gaussians to the points."""
    space = _learn_space(sample, encoder)
    points = _points([sample.descriptors], sample.positions, space)
    return {**space, **learn_mixture(points, encoder.words, rng), "coarse": np.ones(1)}


def learn_mixture(points: Floats, n_words: int, rng: np.random.Generator) -> Arrays:
    """Over ten times as fast as scikit-learn's GaussianMixture, for as many steps."""
    nearest = nearest_words(points, learn_words(points, n_words, rng))
    sums: Floats = np.eye(n_words, dtype=np.float32)[nearest].T @ _powers(points)
    least_variances = 0.05 * points.var(axis=0) + 5e-5
    for _ in range(EM_STEPS):
        sums = _sum_powers(points, _mixture(sums, least_variances))
    return _mixture(sums, least_variances)


def encode(
    blocks: Sequence[Floats], positions: Floats, vocabulary: Arrays, encodings: Collection[str]
) -> dict[str, Floats]:
    """The gradients by each Gaussian's means and variances, under a signed square root."""
    weights, means, variances = (vocabulary[key] for key in ("weights", "means", "variances"))
    counts, firsts, seconds = _split(
        _sum_powers(_points(blocks, positions, vocabulary), vocabulary)
    )
    shifts = (firsts - means * counts) / np.sqrt(variances)
    spreads = ((seconds - 2 * means * firsts + means**2 * counts) / variances - counts) / 2**0.5
    gradients = np.hstack([shifts, spreads]) / np.sqrt(weights)
    return {"fisher": np.copysign(np.sqrt(np.abs(gradients)), gradients)}


def _learn_space(sample: Sample, encoder: LocalEncoder) -> Arrays:
    """Centre descriptors and scale them to unit spread, so that `layout` means the same for all."""
    assert encoder.dimensions
    descriptors = sample.descriptors
    if encoder.mirrored:
        descriptors = np.vstack([descriptors, descriptors[:, sample.mirror]])
    axes = principal_axes(descriptors, encoder.dimensions)
    reduced = descriptors @ axes
    spread = max(float(np.linalg.norm(reduced.std(axis=0))), 0.01)
    # Every principal axis of symmetric data is either kept or negated by mirroring.
    negated = np.append((axes[sample.mirror] * axes).sum(axis=0) < 0, [False, True])
    return {
        "axes": axes / spread,
        "centre": reduced.mean(axis=0) / spread,
        "layout": np.array(encoder.layout, np.float32),
        "flip": np.where(negated & encoder.mirrored, -1, 1).astype(np.float32),
    }


def _points(blocks: Sequence[Floats], positions: Floats, space: Arrays) -> Floats:
    reduced = project(blocks, space["axes"]) - space["centre"]
    points = np.hstack([reduced, (positions - 0.5) * space["layout"]], dtype=np.float32)
    # Of a patch and its mirror image, take the one that is positive on the first negated axis.
    leading = space["flip"].argmin()
    if space["flip"][leading] < 0:
        points[points[:, leading] < 0] *= space["flip"]
    return points


def _powers(points: Floats) -> Floats:
    """1, x and x squared: both log densities and sufficient statistics are linear in these."""
    return np.hstack([np.ones((len(points), 1), np.float32), points, points * points])


def _split(sums: Floats) -> list[Floats]:
    return np.split(sums, [1, 1 + sums.shape[1] // 2], axis=1)


def _sum_powers(points: Floats, mixture: Arrays) -> Floats:
    """Each Gaussian's share of the points' powers, shape (n_words, 1 + 2 * n_values)."""
    log_density = mixture["log_density"]
    sums = np.zeros_like(log_density)
    for start in range(0, len(points), BLOCK_POINTS):
        powers = _powers(points[start : start + BLOCK_POINTS])
        shares = powers @ log_density.T
        softmax(shares, shares.argmax(axis=1), 1.0)
        sums += shares.T @ powers
    return sums


def _mixture(sums: Floats, least_variances: Floats) -> Arrays:
    counts, firsts, seconds = _split(sums)
    counts = np.maximum(counts, 1)
    weights, means = counts / counts.sum(), firsts / counts
    variances = np.maximum(seconds / counts - means**2, 0) + least_variances
    offsets = np.log(weights) - (means**2 / variances + np.log(variances)).sum(1, keepdims=True) / 2
    log_density = np.hstack([offsets, means / variances, -0.5 / variances])
    return {"weights": weights, "means": means, "variances": variances, "log_density": log_density}
