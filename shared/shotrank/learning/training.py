"""From calibrated detectors to a model: select some, and assemble them."""

import math
from dataclasses import replace

import numpy as np

from shotrank.arrays import Floats
from shotrank.learning.calibration import CALIBRATIONS
from shotrank.learning.candidates import Candidates
from shotrank.learning.measures import average_precision, best_f1_threshold
from shotrank.learning.model import Detector, Model
from shotrank.learning.scoring import Panel
from shotrank.learning.selection import SELECTIONS

KEYFRAME_PREFIX = "keyframe-"
"""Starts the name of each feature that even a photo has."""


def refit_model(candidates: Candidates, earlier: Model) -> Model:
    """Join new detectors as those of an earlier model of the same recipe were, with no search."""
    shares = {own.feature: math.copysign(own.share, own.slope) for own in earlier.detectors}
    weights = np.array([shares.get(own.feature, 0.0) for own in candidates.detectors])
    if not weights.any():  # The labels no longer have the views of any of them.
        return select_model(candidates, candidates.recipe.selection, candidates.recipe.keep)
    return _assemble(candidates, weights, SELECTIONS[candidates.recipe.selection].fusion)


def select_model(candidates: Candidates, selection: str, keep: int | None = None) -> Model:
    rule = SELECTIONS[selection]
    return _assemble(candidates, rule.weigh(candidates, keep).astype(float), rule.fusion)


def _assemble(candidates: Candidates, weights: Floats, fusion: str | None) -> Model:
    pool = candidates.pool
    columns = np.flatnonzero(weights).tolist()
    columns += _stand_in(candidates, columns)
    calibration = candidates.recipe.calibration
    model = Model(
        tuple(_weigh(candidates.detectors[at], weights[at], calibration) for at in columns),
        calibration,
        fusion or candidates.recipe.fusion,
        validation_ap=0.0,
        threshold=0.0,
        base_rate=candidates.base_rate,
    )
    scores: Floats = Panel([model]).fuse(pool.margins[:, columns])[:, 0]
    return replace(
        model,
        validation_ap=average_precision(pool.positive, scores),
        threshold=best_f1_threshold(pool.positive, scores),
    )


def _stand_in(candidates: Candidates, chosen: list[int]) -> list[int]:
    """The best keyframe detector if none was chosen, so that the model can score photos."""
    keyframes = [
        column
        for column, detector in enumerate(candidates.detectors)
        if detector.feature.startswith(KEYFRAME_PREFIX)
    ]
    if not keyframes or set(keyframes) & set(chosen):
        return []
    alone = np.eye(len(candidates.detectors), dtype=bool)[keyframes]
    return [keyframes[candidates.fitness(alone).argmax()]]


def _weigh(detector: Detector, weight: float, calibration: str) -> Detector:
    """A negative weight on a score becomes a positive one on its complement, in [0, 1] too."""
    if weight < 0:
        offset = 2 * CALIBRATIONS[calibration].middle - detector.offset
        detector = replace(detector, slope=-detector.slope, offset=offset)
    return replace(detector, share=abs(float(weight)))
