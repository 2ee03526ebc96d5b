"""Rules that join the scores of a model's detectors into one, for many models at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.learning.calibration import logit


@dataclass(frozen=True)
class Opinions:
    """What detectors say about shots. Matrices have shape (n_shots, n_detectors).

    Attributes:
        scores: Calibrated, in (0, 1].
        votes: Whether the shot is on the SVM's positive side.
        weights: Zero where a detector has no say.
        starts: The first column of each model, whose detectors are adjacent.
    """

    scores: Floats
    votes: Flags
    weights: Floats
    starts: Integers

    def mean(self, values: Floats | Flags) -> Floats:
        """Each model's weighted mean, shape (n_shots, n_models); NaN if no detector has a say."""
        total = np.add.reduceat(self.weights * values, self.starts, axis=1)
        means: Floats = total / np.add.reduceat(self.weights, self.starts, axis=1)
        return means

    def between_extremes(self, share: Floats) -> Floats:
        """Go `share` of the way from each model's lowest score to its highest."""
        heard = self.weights > 0
        low = np.minimum.reduceat(np.where(heard, self.scores, 1), self.starts, axis=1)
        high = np.maximum.reduceat(np.where(heard, self.scores, 0), self.starts, axis=1)
        blend: Floats = (1 - share) * low + share * high
        return blend


@dataclass(frozen=True)
class Fusion:
    """A rule, and the `term` of each score whose plain mean orders shots as the rule does.

    Selection sums terms. The dynamic rules have none, and select by the arithmetic mean.
    """

    fuse: Callable[[Opinions], Floats]
    term: Callable[[Floats], Floats] = np.positive


FUSIONS = {
    "harmonic": Fusion(lambda said: 1 / said.mean(1 / said.scores), lambda scores: -1 / scores),
    "geometric": Fusion(lambda said: np.exp(said.mean(np.log(said.scores))), np.log),
    "arithmetic": Fusion(lambda said: said.mean(said.scores)),
    "odds": Fusion(lambda said: 1 / (1 + np.exp(-said.mean(logit(said.scores)))), logit),
    "dynamic-mean": Fusion(lambda said: said.between_extremes(said.mean(said.scores))),
    "dynamic-vote": Fusion(
        lambda said: said.between_extremes(np.floor(said.mean(said.votes) + 0.5))
    ),
}
