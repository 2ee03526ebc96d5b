"""Detector selection at the video paper's scale, beside a loop over scikit-learn's AP."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.measure import cpu_seconds, print_table
from benchmarks.planted import planted_margins, pool_of
from shotrank.learning.candidates import Candidates
from shotrank.learning.recipe import Recipe
from shotrank.learning.training import select_model

N_SHOTS, N_DETECTORS = 70_000, 37


def measure() -> Iterator[tuple[object, ...]]:
    positive = np.arange(N_SHOTS) % 100 == 0
    margins = planted_margins(positive, np.linspace(0, 0.9, N_DETECTORS).tolist())
    pool = pool_of(margins, positive)
    candidates = Candidates(pool, Recipe())
    subsets = np.random.default_rng(0).random((1560, N_DETECTORS)) < 0.5

    # The peer is handed its fused scores for nothing.
    fused = subsets[:40] @ (-1 / candidates.scores.T)
    theirs = cpu_seconds(lambda: [average_precision_score(positive, row) for row in fused])
    ours = cpu_seconds(lambda: candidates.fitness(subsets))
    theirs_ms, ours_ms = 1000 * theirs / len(fused), 1000 * ours / len(subsets)
    yield "One subset, ms", ours_ms, theirs_ms, theirs_ms / ours_ms

    whole = cpu_seconds(lambda: select_model(Candidates(pool, Recipe()), "genetic"), repeats=1)
    yield "Algorithms 1 and 2, s", whole, "", ""


def main() -> None:
    header = [f"{N_DETECTORS} detectors, {N_SHOTS:,} shots", "shotrank", "scikit-learn", "Ratio"]
    with threadpool_limits(1):
        print_table(header, measure())


if __name__ == "__main__":
    main()
