"""Scoring and training on generated features of the usual size, beside scikit-learn."""

import resource
from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.measure import cpu_seconds, print_table
from benchmarks.planted import learn_model, planted_codes, random_model
from shotrank.learning import svm
from shotrank.learning.lessons import Lessons
from shotrank.learning.scoring import Scorer

SIZE = 4000
NAMES = [f"{'keyframe' if index < 3 else 'motion'}-{index}" for index in range(25)]
STRENGTHS = {name: 1 + index / 12 for index, name in enumerate(NAMES)}
Row = tuple[object, ...]


def scoring(n_models: int, n_shots: int) -> Row:
    rng = np.random.default_rng(0)
    models = [
        random_model(rng.choice(list(STRENGTHS), 10, replace=False).tolist(), SIZE, rng)
        for _ in range(n_models)
    ]
    codes = planted_codes(np.zeros(n_shots, int), STRENGTHS, SIZE)
    scorer = Scorer(models)
    ours_ms = 1000 * cpu_seconds(lambda: scorer.score(codes), repeats=5) / n_shots
    return (
        f"Score {n_models:,} concepts of 10 detectors, {n_shots} at once, ms a shot",
        ours_ms,
        "",
        "",
    )


def svm_fits(n_labels: int):
    """Our fit and scikit-learn's, ready to run."""
    positive = np.arange(n_labels) % 10 == 0
    [codes] = planted_codes(positive, {"feature": 2.0}, SIZE).values()
    rng = np.random.default_rng(0)

    # The peer solves the same problem, on features that are centred and scaled for it.
    points = svm.Points(codes)
    ready = (normalize(codes) - points.centre) / np.sqrt(points.spread)
    peer = LinearSVC(C=svm.COST, class_weight="balanced", dual=True, tol=2 * svm.TOLERANCE)
    return (
        lambda: svm.Points(codes).fit(np.arange(n_labels), positive, rng),
        lambda: peer.fit(ready, positive),
    )


def one_svm(n_labels: int) -> Row:
    fit, peer_fit = svm_fits(n_labels)
    ours, theirs = cpu_seconds(fit), cpu_seconds(peer_fit, repeats=2)
    return f"One SVM on {n_labels:,} labels, s", ours, theirs, theirs / ours


def training(n_labels: int) -> Row:
    positive, groups = np.arange(n_labels) % 10 == 0, np.arange(n_labels) // 5
    codes = planted_codes(positive, STRENGTHS, SIZE)
    repeats = 1 if n_labels > 1000 else 2
    lessons = Lessons.of_shots(positive, np.zeros(n_labels, bool), groups)
    ours = cpu_seconds(lambda: learn_model(codes, lessons), repeats)
    return f"Train a concept on {n_labels:,} labels, 25 features and selection, s", ours, "", ""


def measure() -> Iterator[Row]:
    yield scoring(100, 1)
    yield scoring(1000, 64)
    yield scoring(1000, 1024)
    yield one_svm(5000)
    yield from map(training, (50, 2000, 20_000))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield "Peak memory, with all 2 GB of codes held at once, GB", peak_gb, "", ""


def main() -> None:
    with threadpool_limits(1):
        print_table(["Work", "shotrank", "scikit-learn", "Ratio"], measure())


if __name__ == "__main__":
    main()
