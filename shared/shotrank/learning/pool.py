"""A concept's whole pool of detectors, fitted once for any number of selections."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.errors import ShotrankError
from shotrank.learning.folds import NO_FOLD, assign_folds
from shotrank.learning.model import WEIGHT_BUDGET, Detector
from shotrank.learning.svm import COST, Plane, Points

FOIL_TRUST = 5
"""There are few foils, and each stands for much footage."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Uncalibrated detectors, in order of feature, and how they did on shots they had not seen.

    Attributes:
        margins: Out of fold, shape (n_shots, n_detectors); NaN where a shot lacks the view.
            A class with only one group cannot be held out, and has the detectors' own margins.
    """

    detectors: tuple[Detector, ...]
    margins: Floats
    positive: Flags

    def __post_init__(self) -> None:
        if not self.detectors:
            raise ShotrankError(
                "No detector can be trained: too few labelled shots have the views that they "
                "need. Label more footage, or choose a detector set with keyframes."
            )

    def only(self, features: Iterable[str]) -> Self:
        """The pool that these features alone would have given."""
        wanted = set(features)
        columns = [index for index, own in enumerate(self.detectors) if own.feature in wanted]
        detectors = tuple(self.detectors[column] for column in columns)
        return type(self)(detectors, self.margins[:, columns], self.positive)

    def of_shots(self, rows: Flags) -> Self:
        return type(self)(self.detectors, self.margins[rows], self.positive[rows])


def fit_pool(
    codes: Mapping[str, Codes],
    positive: Flags,
    groups: Integers,
    seed: int = 0,
    trained_on: Mapping[str, str] = {},
    trust: Floats | None = None,
    foils: Mapping[str, Codes] = {},
    costs: Mapping[str, float] = {},
) -> Pool:
    """Fit a detector for each feature that enough shots have, fetching each feature once.

    Args:
        trained_on: Maps a feature to another one in `codes` whose detector is to score it.
        trust: How much each shot counts. One with none is not learned from, but gets its margins.
        foils: More negatives for some of the features, which every fold learns from.
        costs: The SVM's C, for the features that do not take the papers'.
    """
    trust = np.ones(len(positive)) if trust is None else trust
    folds = assign_folds(positive, groups, seed, trust > 0)
    scored_by = defaultdict(list)
    for feature in codes:
        scored_by[trained_on.get(feature, feature)].append(feature)

    fitted = {}
    for source, features in scored_by.items():
        extra = foils.get(source)
        points = Points(codes[source] if extra is None else np.vstack([codes[source], extra]))
        taught = points.present[: len(trust)] & (trust > 0)
        subsets = [*(taught & (folds != fold) for fold in range(folds.max() + 1)), taught]
        if not all(_has_both_classes(positive[rows]) for rows in subsets):
            continue
        # Seeding by name makes a detector independent of which others are in the pool.
        rng = np.random.default_rng([seed, zlib.crc32(source.encode())])
        is_foil = points.present[len(trust) :]
        signs = np.pad(positive, (0, len(is_foil)))
        trusts = np.pad(trust, (0, len(is_foil)), constant_values=FOIL_TRUST)
        cost = costs.get(source, COST)
        *planes, final = (
            points.fit(np.flatnonzero(np.append(rows, is_foil)), signs, rng, trusts, cost)
            for rows in subsets
        )
        for feature in features:
            own = points if feature == source else Points(codes[feature])
            if _has_both_classes(positive[own.present[: len(trust)] & (trust > 0)]):
                detector = round_weights(feature, final, points.centre)
                fitted[feature] = detector, _out_of_fold(own, [final, *planes], folds)

    names = sorted(fitted)
    margins = np.array([fitted[name][1] for name in names]).T
    return Pool(tuple(fitted[name][0] for name in names), margins, positive)


def _has_both_classes(positive: Flags) -> bool:
    return bool(positive.any() and not positive.all())


def _out_of_fold(points: Points, planes: list[Plane], folds: Integers) -> Floats:
    margins = np.empty(len(folds))
    for fold, plane in enumerate(planes, NO_FOLD):
        rows = np.flatnonzero(folds == fold)
        margins[rows] = points.margins(plane, rows)
    return margins


def round_weights(feature: str, plane: Plane, centre: Floats) -> Detector:
    """Use the finest whole numbers that fit the budget, and keep the margin at the centre."""
    sizes = np.abs(plane.weights)
    room_to_round = min(len(sizes), WEIGHT_BUDGET) / 2
    scale = max(sizes.sum() / (WEIGHT_BUDGET - room_to_round), sizes.max() / 32767, 1e-12)
    weights = np.rint(plane.weights / scale).astype(np.int16)
    bias = plane.bias + (plane.weights - scale * weights) @ centre
    return Detector(feature, weights, float(scale), float(bias))
