"""An experiment's measures, with intervals, as rows of plain values."""

import warnings
from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.learning.measures import Curve, average_precision, f1_variants, geometric_mean
from shotrank.research.experiment import Outcome, Results
from shotrank.research.intervals import Estimate, resample
from shotrank.research.reliability import Bin, calibration_error, reliability

DEPTH = 2000
"""The ranks that AP counts, as in TRECVID."""

MOTION = "MAP, motion"

Row = dict[str, str | float | int]


class Summary:
    """Measures every method on the same resamples of the held-out groups.

    Attributes:
        measures: The study's, then `MOTION` if any concept is marked as showing motion.
        means: By method, then by measure.
        precisions: By method, each concept's AP, interpolated if the main measure is MiAP.
    """

    def __init__(self, results: Results, motion: Collection[str] = (), seed: int = 0) -> None:
        self.results = results
        self.concepts = list(results.labels)
        self.motion = np.array([concept in motion for concept in self.concepts])
        self.measures = results.study.measures + ((MOTION,) if self.motion.any() else ())

        labels = results.labels.values()
        rows = np.concatenate([own.rows[own.held_out] for own in labels])
        shots, firsts = np.unique(rows, return_index=True)
        groups = np.concatenate([own.groups[own.held_out] for own in labels])[firsts]
        self.n_shots, self.n_groups = len(shots), len(np.unique(groups))
        self._places = [np.searchsorted(shots, own.rows[own.held_out]) for own in labels]
        self._positives = [own.positive[own.held_out] for own in labels]

        self.means: dict[str, dict[str, Estimate]] = {}
        self.precisions: dict[str, list[Estimate]] = {}
        for method, outcomes in results.outcomes.items():
            batches = [self._measure(outcomes, copies) for copies in resample(groups, seed)]
            values = {name: np.concatenate([own[name] for own in batches]) for name in batches[0]}
            self.means[method] = {name: Estimate(values[name]) for name in self.measures}
            self.precisions[method] = [Estimate(column) for column in values["concepts"].T]

    def _measure(self, outcomes: list[Outcome], copies: Integers) -> dict[str, Floats]:
        interpolate = self.measures[0] == "MiAP"
        plain, main = np.empty((2, len(copies), len(outcomes)))
        truth, decided = np.zeros((2, self.n_shots, len(outcomes)), bool)
        for at, (places, outcome) in enumerate(zip(self._places, outcomes, strict=True)):
            curve = Curve(self._positives[at], outcome.scores, copies[:, places])
            defined = np.where(curve.n_positive > 0, 1, np.nan)
            plain[:, at] = main[:, at] = curve.average_precision(DEPTH) * defined
            if interpolate:
                main[:, at] = curve.interpolated_average_precision() * defined
            truth[places, at], decided[places, at] = self._positives[at], outcome.decided

        f1 = f1_variants(truth, decided, copies)
        # A resample without a concept's positives has no AP for it, and may have none at all.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return {
                "concepts": main,
                "MAP": np.nanmean(plain, axis=1),
                MOTION: np.nanmean(plain[:, self.motion], axis=1),
                "MiAP": np.nanmean(main, axis=1),
                "GMiAP": geometric_mean(main),
                "F1 by item": f1["items"],
                "F1 by concept": f1["concepts"],
                "F1 pooled": f1["pooled"],
            }

    def detectors(self, method: str) -> float:
        """How many are evaluated for a concept, on average."""
        return float(np.mean([len(own.features) for own in self.results.outcomes[method]]))

    def sweep(self, method: str) -> Floats:
        """MAP at M = 1, 2, ..."""
        precisions = [
            [
                average_precision(positive, outcome.scores, DEPTH)
                for positive, outcome in zip(self._positives, outcomes, strict=True)
            ]
            for outcomes in self.results.sweeps[method]
        ]
        means: Floats = np.mean(precisions, axis=1)
        return means

    def reliability(self, method: str) -> list[Bin]:
        """Of all the concepts together."""
        scores = np.concatenate([outcome.scores for outcome in self.results.outcomes[method]])
        return reliability(np.concatenate(self._positives), scores)

    def method_rows(self) -> Iterator[Row]:
        for method, means in self.means.items():
            for measure, mean in means.items():
                detectors = self.detectors(method)
                yield {"method": method, "measure": measure, **_cells(mean), "detectors": detectors}

    def concept_rows(self) -> Iterator[Row]:
        for method, precisions in self.precisions.items():
            for at, outcome in enumerate(self.results.outcomes[method]):
                yield {
                    "method": method,
                    "concept": self.concepts[at],
                    "motion": int(self.motion[at]),
                    "positives": int(self._positives[at].sum()),
                    "measure": self.measures[0].removeprefix("M"),
                    **_cells(precisions[at]),
                    "features": " ".join(outcome.features),
                }

    def pair_rows(self) -> Iterator[Row]:
        """The paired test of each method against each earlier one."""
        for against, method in combinations(self.means, 2):
            for measure in self.measures:
                gain = self.means[method][measure] - self.means[against][measure]
                names: Row = {"method": method, "against": against, "measure": measure}
                yield {**names, **_cells(gain), "p": gain.p_value}

    def sweep_rows(self) -> Iterator[Row]:
        for method in self.results.sweeps:
            for keep, value in enumerate(self.sweep(method).tolist(), start=1):
                yield {"method": method, "detectors": keep, "measure": "MAP", "value": value}

    def reliability_rows(self) -> Iterator[Row]:
        for method in self.results.outcomes:
            bins = self.reliability(method)
            whole: Row = {"method": method, "calibration_error": calibration_error(bins)}
            for own in bins:
                yield {**whole, **own._asdict(), "share": own.share}


def _cells(estimate: Estimate) -> Row:
    low, high = estimate.interval
    return {"value": estimate.value, "low": low, "high": high}
