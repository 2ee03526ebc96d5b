"""What is written here by hand, beside the library that could do it, in CPU time on one core.

    python -m benchmarks.libraries

Each pair has the same generated input, of the size that training and experiments give it. The
import is what the library adds to a worker that has loaded numpy and numba, and is paid once.
"""

import io
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy import stats
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.learning import svm_fits
from benchmarks.measure import cpu_seconds, print_table
from shotrank.features import fisher, kmeans
from shotrank.features.pca import principal_axes
from shotrank.learning import measures
from shotrank.learning.calibration import CALIBRATIONS
from shotrank.learning.folds import MOST_FOLDS, assign_folds
from shotrank.research.intervals import RESAMPLES, resample
from shotrank_workers.cli.output import show

N_LABELS = 2000
Pair = tuple[str, Callable[[], object], Any, Callable[[], object]]
"""The work, our way, the library's class or function, and its way."""


def vocabularies(rng) -> Iterator[Pair]:
    descriptors = rng.random((76_800, 128), np.float32)
    pca = PCA(48, svd_solver="covariance_eigh")
    yield "PCA", lambda: principal_axes(descriptors, 48), PCA, lambda: pca.fit(descriptors)

    points = rng.standard_normal((38_400, 50), np.float32)
    lloyd = KMeans(128, init="random", n_init=1, max_iter=kmeans.ITERATIONS, random_state=0)
    mini = MiniBatchKMeans(128, init="random", n_init=1, compute_labels=False, random_state=0)
    for peer in lloyd, mini:
        yield (
            "k-means, 128 words",
            lambda: kmeans.learn_words(points, 128, rng),
            type(peer),
            lambda peer=peer: peer.fit(points),
        )

    mixture = GaussianMixture(128, covariance_type="diag", max_iter=fisher.EM_STEPS, tol=0)
    yield (
        "A mixture of 128 Gaussians",
        lambda: fisher.learn_mixture(points, 128, rng),
        GaussianMixture,
        lambda: mixture.fit(points),
    )


def training(rng) -> Iterator[Pair]:
    positive, groups = np.arange(N_LABELS) % 10 == 0, np.arange(N_LABELS) // 5
    folds = StratifiedGroupKFold(MOST_FOLDS, shuffle=True, random_state=0)
    yield (
        "Folds",
        lambda: assign_folds(positive, groups, 0),
        StratifiedGroupKFold,
        lambda: list(folds.split(positive, positive, groups)),
    )

    fit, peer_fit = svm_fits(N_LABELS)
    yield "One SVM", fit, LinearSVC, peer_fit

    margins = rng.normal(size=N_LABELS) + 2 * positive
    yield (
        "Platt's calibration",
        lambda: CALIBRATIONS["platt"].fit(margins, positive),
        LogisticRegression,
        lambda: LogisticRegression(alpha=0).fit(margins[:, None], positive),
    )
    yield (
        "AP",
        lambda: measures.average_precision(positive, margins),
        average_precision_score,
        lambda: average_precision_score(positive, margins),
    )


def experiments(rng) -> Iterator[Pair]:
    positive, shots = np.arange(N_LABELS) % 10 == 0, np.arange(N_LABELS)
    scores = rng.normal(size=N_LABELS) + 2 * positive

    def precision(rows):
        return average_precision_score(positive[rows], scores[rows])

    yield (
        "The interval of an AP",
        lambda: [
            measures.Curve(positive, scores, it).average_precision() for it in resample(shots)
        ],
        stats.bootstrap,
        lambda: stats.bootstrap([shots], precision, n_resamples=RESAMPLES, method="percentile"),
    )

    truth, decided = rng.random((2, N_LABELS, 20)) < 0.2
    yield (
        "Three kinds of F1",
        lambda: measures.f1_variants(truth, decided),
        f1_score,
        lambda: [
            f1_score(truth, decided, average=kind, zero_division=0)
            for kind in ("samples", "macro", "micro")
        ],
    )


def printing(rng) -> Iterator[Pair]:
    records = [
        {"rank": rank, "score": rng.random(), "source": f"/footage/{rank}.mp4", "start_s": 1.0}
        for rank in range(2000)
    ]

    def ours():
        with redirect_stdout(io.StringIO()):
            show(records)

    def theirs():
        table = Table(*records[0], box=None)
        for record in records:
            table.add_row(*map(str, record.values()))
        Console(file=io.StringIO(), width=200).print(table)

    yield "Printing 2,000 rows", ours, Table, theirs


def import_seconds(module: str) -> float:
    timed = f"start = time.process_time(); import {module}; print(time.process_time() - start)"
    command = [sys.executable, "-c", f"import time, numba; {timed}"]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def rows() -> Iterator[tuple[object, ...]]:
    for pairs in vocabularies, training, experiments, printing:
        for work, ours, peer, theirs in pairs(np.random.default_rng(0)):
            ours_s, theirs_s = cpu_seconds(ours), cpu_seconds(theirs, repeats=2)
            times_ms = (round(1000 * seconds, 1) for seconds in (ours_s, theirs_s))
            yield (
                work,
                f"`{peer.__name__}`",
                *(f"{ms:g}" for ms in times_ms),
                theirs_s / ours_s,
                import_seconds(peer.__module__),
            )


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # Both stop after the same few steps.
    with threadpool_limits(1):
        print_table(["Work", "Library", "Ours, ms", "Theirs, ms", "Ratio", "Import, s"], rows())


if __name__ == "__main__":
    main()
