from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from sklearn.cluster import KMeans

from shotrank.features import fisher
from shotrank.features.catalogue import encoder_of
from shotrank.features.kmeans import learn_words
from shotrank.features.patches import Sample
from shotrank.features.words import count_words


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_hard_and_soft_counts_equal_their_definitions(rng):
    points, words = (rng.normal(size=(n, 8)).astype(np.float32) for n in (900, 500))
    heights = rng.random(900)
    squares = cdist(points, words, "sqeuclidean")
    shares = {"hard": np.eye(500)[squares.argmin(1)], "soft": softmax(-squares / 2 / 0.7**2, 1)}
    regions = np.array([heights >= 0] + [heights * 3 // 1 == band for band in range(3)])

    counts = count_words(points, heights, words, ["hard", "soft"], sigma=0.7)

    np.testing.assert_array_equal(counts["hard"], regions @ shares["hard"])
    np.testing.assert_allclose(counts["soft"], regions @ shares["soft"], atol=2e-3)


def test_words_fit_about_as_well_as_scikit_learns(rng):
    points = rng.normal(size=(6000, 8)).astype(np.float32)

    error = cdist(points, learn_words(points, 50, rng), "sqeuclidean").min(axis=1).sum()

    assert error < 1.05 * KMeans(50, n_init=1, random_state=0).fit(points).inertia_


def test_fewer_points_than_words_all_become_words(rng):
    points = rng.normal(size=(3, 4)).astype(np.float32)

    words = learn_words(points, 10, rng)

    assert words.shape == (10, 4)
    assert cdist(points, words).min(axis=1).max() < 1e-6


def test_a_fisher_vector_equals_its_definition(rng):
    descriptors, positions = rng.normal(size=(3000, 6)).astype(np.float32), rng.random((3000, 2))
    recipe = replace(encoder_of("ch-sift-dense-fisher"), words=5, dimensions=4, layout=(1, 0.5))
    learned = fisher.learn(Sample(descriptors, positions, np.arange(6)), recipe, rng)
    descriptors += 0.3
    reduced = descriptors @ learned["axes"] - learned["centre"]
    points = np.hstack([reduced, (positions - 0.5) * (1, 0.5)])[:, None]
    weights, means, deviations = learned["weights"], learned["means"], learned["variances"] ** 0.5
    shares = softmax(np.log(weights.T) + norm.logpdf(points, means, deviations).sum(2), axis=1)
    scores = (points - means) / deviations
    terms = np.concatenate([scores, (scores**2 - 1) / np.sqrt(2)], axis=2)
    expected = (shares[..., None] * terms).sum(axis=0) / np.sqrt(weights)

    vector = fisher.encode([descriptors], positions, learned, ["fisher"])["fisher"]

    np.testing.assert_allclose(vector * np.abs(vector), expected, atol=2e-3 * np.ptp(expected))
