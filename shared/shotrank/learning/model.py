"""A trained model, and its stored form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Arrays, Floats
from shotrank.errors import ShotrankError
from shotrank.learning.recipe import CALIBRATIONS, FUSIONS, check_choice

WEIGHT_BUDGET = 2**24 // 128
"""While a detector's absolute weights sum to no more than this, float32 holds every partial sum
of its product with 8-bit codes exactly, in whatever order a matrix product adds them."""

N_CUTS = 101

_MOST_DETECTORS = 1000
_DETECTOR_NUMBERS = ("scale", "bias", "slope", "offset", "share")
_MODEL_NUMBERS = ("validation_ap", "threshold", "base_rate")


@dataclass(frozen=True, eq=False)
class Detector:
    """A linear classifier over one feature.

    Its margin for a unit-length feature x is `scale * (weights @ x) + bias`, and its score is
    `slope * margin + offset` squashed by the model's calibration.

    Attributes:
        share: Its weight in the fusion. Zero marks a stand-in, which has a say only on shots
            that lack the views of all the others.
        of_photos: Whether a photo has its view.
        hears: Whether it needs a sound track.
    """

    feature: str
    weights: NDArray[np.int16]
    scale: float
    bias: float
    slope: float = 1.0
    offset: float = 0.0
    share: float = 1.0
    of_photos: bool = False
    hears: bool = False


@dataclass(frozen=True, eq=False)
class Model:
    """One concept's selected detectors and how their scores are joined.

    Attributes:
        validation_ap: AP of the out-of-fold scores. Selection saw them, so it is optimistic.
        threshold: The least score that means yes.
        base_rate: The share of positive labels, and the score of a shot that no detector sees.
        lines: The slope and offset that make the logit of a fused score that of a chance: for
            videos, for shots that only the detectors of photos see, and if it hears, for videos
            without a track. Shape (2, 2) or (3, 2). Without them, the fused score is the score.
        cuts: The thresholds that gave precisions from 0 to 1, in equal steps, out of fold.
    """

    detectors: tuple[Detector, ...]
    calibration: str
    fusion: str
    validation_ap: float
    threshold: float
    base_rate: float
    lines: Floats | None = None
    cuts: Floats | None = None

    def threshold_at(self, precision: float) -> float:
        """Without labels to go by, it is that each shot has at least that chance."""
        cuts = [0, 1] if self.cuts is None else self.cuts
        return float(np.interp(precision, np.linspace(0, 1, len(cuts)), cuts))

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(detector.feature for detector in self.detectors)

    def to_arrays(self) -> Arrays:
        return {
            "features": np.array(self.features),
            "lengths": np.array([len(detector.weights) for detector in self.detectors]),
            "weights": np.concatenate([detector.weights for detector in self.detectors]),
            "calibration": np.array([self.calibration]),
            "fusion": np.array([self.fusion]),
            **{name: np.array([getattr(self, name)], float) for name in _MODEL_NUMBERS},
            **{
                name: np.array([getattr(detector, name) for detector in self.detectors], float)
                for name in _DETECTOR_NUMBERS
            },
            "of_photos": np.array([detector.of_photos for detector in self.detectors]),
            "hears": np.array([detector.hears for detector in self.detectors]),
            **({} if self.lines is None else {"lines": self.lines.ravel()}),
            **({} if self.cuts is None else {"cuts": self.cuts}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild a model, trusting nothing: the arrays may come from someone else's file."""
        count = len(_vector(arrays, "features", "U"))
        require(count <= _MOST_DETECTORS, f"it has {count:,} detectors")
        features = arrays["features"].tolist()
        require(0 < count == len(set(features)), "its features are missing or repeated")
        lengths = _vector(arrays, "lengths", "i", count)
        require(lengths.min() > 0, "a detector has no weights")
        weights = _vector(arrays, "weights", "i", sum(lengths.tolist()))
        require(weights.dtype == np.int16, "its weights are not 16-bit integers")
        numbers = {name: _vector(arrays, name, "f", count) for name in _DETECTOR_NUMBERS}
        require(numbers["share"].min() >= 0 < numbers["share"].max(), "its shares are invalid")

        flags = {
            name: _vector(arrays, name, "b", count) if name in arrays else np.zeros(count, bool)
            for name in ("of_photos", "hears")
        }
        detectors = []
        for index, own in enumerate(np.split(weights, np.cumsum(lengths)[:-1])):
            require(np.abs(own, dtype=int).sum() <= WEIGHT_BUDGET, "its weights are too large")
            values: dict[str, Any] = {name: float(it[index]) for name, it in numbers.items()}
            values |= {name: bool(it[index]) for name, it in flags.items()}
            detectors.append(Detector(features[index], own, **values))

        calibration = _vector(arrays, "calibration", "U", 1).item()
        fusion = _vector(arrays, "fusion", "U", 1).item()
        check_choice("calibration", calibration, CALIBRATIONS)
        check_choice("fusion", fusion, FUSIONS)
        rates = {name: _vector(arrays, name, "f", 1).item() for name in _MODEL_NUMBERS}
        for name, rate in rates.items():
            require(0 <= rate <= 1, f"its {name} of {rate} is not between 0 and 1")
        n_values = 6 if flags["hears"].any() else 4
        lines = (
            _vector(arrays, "lines", "f", n_values).reshape(-1, 2) if "lines" in arrays else None
        )
        require(lines is None or lines[:, 0].min() > 0, "its calibration does not rise")
        cuts = _vector(arrays, "cuts", "f", N_CUTS) if "cuts" in arrays else None
        require(cuts is None or 0 <= cuts.min() <= cuts.max() <= 1, "its cuts are not scores")
        return cls(tuple(detectors), calibration, fusion, **rates, lines=lines, cuts=cuts)


def _vector(arrays: Arrays, name: str, kind: str, length: int | None = None) -> np.ndarray:
    require(name in arrays, f"it lacks {name!r}")
    array = arrays[name]
    fits = array.ndim == 1 and array.dtype.kind == kind and length in (None, len(array))
    require(fits, f"{name!r} has the wrong shape or type")
    if kind == "U":
        require(array.itemsize <= 1000, f"{name!r} is too long")
    if kind == "f":
        require(np.all(np.abs(array) < 1e30), f"{name!r} is not finite")
    return array


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ShotrankError(f"The model is damaged: {fault}. Export or train it again.")
