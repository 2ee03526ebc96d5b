"""Scoring shots with many models at once.

A shot's score is the same to the last bit whatever other shots and models share the call: the
matrix products are exact (see `WEIGHT_BUDGET`) and all that follows is done model by model.
A library's floating-point `predict` promises no such thing.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.compiled import kernel
from shotrank.errors import ShotrankError
from shotrank.learning.calibration import CALIBRATIONS, logit, sigmoid
from shotrank.learning.fusion import FUSIONS, Opinions
from shotrank.learning.model import Detector, Model

SHOTS_AT_ONCE = 1024
"""Enough for the matrix products to reach full speed, and few enough to bound memory."""

FEW_DETECTORS = 8
"""Up to this many on one feature, converting its codes for BLAS costs more than BLAS saves."""

CACHED_VALUES = 2**15
"""The steps after the products run on this many margins at a time, in the processor's cache."""

LEAST_FUSED = 1e-9
"""Keeps the logit of a fused score finite."""


class Scorer:
    """Evaluates the selected detectors of `models`, with one matrix product per feature."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._n_models = len(models)
        alike = defaultdict(list)
        for index, model in enumerate(models):
            alike[model.calibration, model.fusion].append(index)

        detectors: list[Detector] = []
        self._panels = []
        for indices in alike.values():
            members = [models[index] for index in indices]
            first = len(detectors)
            detectors += [detector for model in members for detector in model.detectors]
            self._panels.append((indices, slice(first, len(detectors)), Panel(members)))
        self._bank = Bank(detectors)
        self.features = self._bank.features

    def score(self, codes: Mapping[str, Codes]) -> Floats:
        """Scores in [0, 1], shape (n_shots, n_models). Only `self.features` are read."""
        parts = [np.empty((0, self._n_models))]
        for margins in self._bank.stream(codes):
            parts.append(scores := np.empty((len(margins), self._n_models)))
            for indices, columns, panel in self._panels:
                scores[:, indices] = panel.fuse(margins[:, columns])
        return np.concatenate(parts)


class Panel:
    """Calibrates and fuses the margins of models that share a calibration and a fusion."""

    def __init__(self, models: Sequence[Model]) -> None:
        detectors = [detector for model in models for detector in model.detectors]
        self._squash = CALIBRATIONS[models[0].calibration].squash
        self._fuse = FUSIONS[models[0].fusion].fuse
        self._slopes = np.array([detector.slope for detector in detectors])
        self._offsets = np.array([detector.offset for detector in detectors])
        self._shares = np.array([detector.share for detector in detectors])
        self._of_photos = np.array([detector.of_photos for detector in detectors])
        self._hears = np.array([detector.hears for detector in detectors])
        self._starts = np.cumsum([0] + [len(model.detectors) for model in models[:-1]])
        self._sizes = np.array([len(model.detectors) for model in models])
        self._base_rates = np.array([model.base_rate for model in models])
        self._has_lines = np.array([model.lines is not None for model in models])
        lines = [np.ones((2, 2)) if model.lines is None else model.lines for model in models]
        self._lines = np.transpose([it[[0, 1, 2 % len(it)]] for it in lines], (1, 2, 0))

    def calibrate(self, margins: Floats) -> Floats:
        return self._squash(margins * self._slopes + self._offsets)

    def weights(self, missing: Flags) -> Floats:
        """Each detector's say on each shot, given where its view is missing."""
        weights = np.where(missing, 0, self._shares)
        if missing.any():
            unheard = np.add.reduceat(weights, self._starts, axis=1) == 0
            weights[np.repeat(unheard, self._sizes, axis=1) & ~missing] = 1  # The stand-ins.
        return weights

    def as_photos(self, missing: Flags) -> Flags:
        """Where a model has only looks to go by. A video that lacks a newer view is still one."""
        sees_more = np.logical_or.reduceat(~missing & ~self._of_photos, self._starts, axis=1)
        blinkered: Flags = np.logical_or.reduceat(missing, self._starts, axis=1) & ~sees_more
        return blinkered

    def as_deaf(self, missing: Flags) -> Flags:
        """Where a model hears nothing, since it has no such detector or the shot has no track."""
        deaf: Flags = ~np.logical_or.reduceat(~missing & self._hears, self._starts, axis=1)
        return deaf

    def fuse(self, margins: Floats) -> Floats:
        """From (n_shots, n_detectors), NaN where a view is missing, to (n_shots, n_models)."""
        missing = np.isnan(margins)
        scores = self.calibrate(np.where(missing, 0, margins))
        with np.errstate(invalid="ignore"):
            fused = self._fuse(Opinions(scores, margins > 0, self.weights(missing), self._starts))
        fused = np.minimum(fused, 1)
        if self._has_lines.any():
            line, of_photos, unheard = self._lines[:, :, None]
            line = np.where(self.as_deaf(missing), unheard, line) if self._hears.any() else line
            slopes, offsets = np.where(self.as_photos(missing), of_photos, line)
            chances = sigmoid(logit(np.maximum(fused, LEAST_FUSED)) * slopes + offsets)
            fused = np.where(self._has_lines, chances, fused)
        return np.where(np.isnan(fused), self._base_rates, fused)


class Bank:
    """Detectors, stacked by feature."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        columns = defaultdict(list)
        for column, detector in enumerate(detectors):
            columns[detector.feature].append(column)
        self.features = tuple(sorted(columns))
        self._weights = [
            np.array(
                [detectors[column].weights for column in columns[feature]],
                np.int16 if len(columns[feature]) <= FEW_DETECTORS else np.float32,
            )
            for feature in self.features
        ]
        sizes = [len(weights) for weights in self._weights]
        self._edges = np.cumsum([0, *sizes]).tolist()
        self._unstack = np.argsort([column for name in self.features for column in columns[name]])
        self._feature_of = np.repeat(np.arange(len(sizes)), sizes)[self._unstack]
        self._scales = np.array([detector.scale for detector in detectors])
        self._biases = np.array([detector.bias for detector in detectors])

    def margins(self, codes: Mapping[str, Codes]) -> Floats:
        """Shape (n_shots, n_detectors), NaN where the shot lacks the detector's view."""
        return np.concatenate([np.empty((0, len(self._scales))), *self.stream(codes)])

    def stream(self, codes: Mapping[str, Codes]) -> Iterator[Floats]:
        """The `margins`, a few shots at a time."""
        needed = [codes[feature] for feature in self.features]
        for start in range(0, max(map(len, needed), default=0), SHOTS_AT_ONCE):
            batch = [values[start : start + SHOTS_AT_ONCE] for values in needed]
            products = self._multiply(batch)
            inverses = np.stack([inverse_lengths(values) for values in batch], axis=1)
            step = max(CACHED_VALUES // products.shape[1], 1)
            for first in range(0, len(products), step):
                rows = slice(first, first + step)
                scales = inverses[rows].take(self._feature_of, axis=1) * self._scales
                yield products[rows].take(self._unstack, axis=1) * scales + self._biases

    def _multiply(self, batch: Sequence[Codes]) -> Floats:
        products = np.empty((len(batch[0]), len(self._scales)), np.float32)
        for at, (values, weights) in enumerate(zip(batch, self._weights, strict=True)):
            if values.shape[1] != weights.shape[1]:
                raise ShotrankError(
                    f"A model expects {weights.shape[1]} values of {self.features[at]}, not "
                    f"{values.shape[1]}. Train it again."
                )
            own = products[:, self._edges[at] : self._edges[at + 1]]
            if weights.dtype == np.int16:
                own[:] = _whole_products(np.ascontiguousarray(values), weights)
            else:
                np.matmul(values.astype(np.float32), weights.T, out=own)
        return products


@kernel
def _whole_products(codes: Codes, weights: NDArray[Any]) -> Integers:
    products = np.empty((len(codes), len(weights)), np.int32)
    for shot in range(len(codes)):
        for detector in range(len(weights)):
            total = np.int32(0)
            for at in range(codes.shape[1]):
                total = np.int32(total + codes[shot, at] * weights[detector, at])
            products[shot, detector] = total
    return products


@kernel
def _squared_lengths(codes: Codes) -> Integers:
    squares = np.empty(len(codes), np.int32)
    for shot in range(len(codes)):
        total = np.int32(0)
        for at in range(codes.shape[1]):
            total = np.int32(total + codes[shot, at] * codes[shot, at])
        squares[shot] = total
    return squares


def inverse_lengths(codes: Codes) -> Floats:
    """What scales each row to unit length; NaN for a row of zeros."""
    squares = _squared_lengths(np.ascontiguousarray(codes))
    inverses: Floats = 1 / np.sqrt(np.where(squares > 0, squares, np.nan))
    return inverses


def unit_rows(codes: Codes) -> Floats:
    """The features themselves, in float32. A row of zeros stays one."""
    return codes * np.nan_to_num(inverse_lengths(codes)).astype(np.float32)[:, None]


def detector_scores(model: Model, codes: Mapping[str, Codes]) -> dict[str, Floats]:
    """Each detector's calibrated scores, by feature; NaN where the shot lacks its view."""
    scores = Panel([model]).calibrate(Bank(model.detectors).margins(codes))
    return dict(zip(model.features, scores.T, strict=True))


def detector_shares(model: Model, missing: Flags) -> Floats:
    """Each detector's part in a shot's fusion, given which of them lack their view."""
    weights: Floats = Panel([model]).weights(missing[None])[0]
    return weights / (weights.sum() or 1)
