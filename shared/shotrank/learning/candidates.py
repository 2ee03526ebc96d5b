"""What a selection chooses from."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shotrank.learning.calibration import CALIBRATIONS
from shotrank.learning.fitness import Fitness
from shotrank.learning.fusion import FUSIONS
from shotrank.learning.genetic import Evolution, evolve
from shotrank.learning.pool import Pool
from shotrank.learning.recipe import Recipe


class Candidates:
    """A pool, calibrated. Its searches run once, however many selections ask for them.

    Of the recipe, only the calibration, the fusion and the seed matter here.

    Attributes:
        scores: Out of fold, shape (n_shots, n_detectors); NaN where a shot lacks the view.
    """

    def __init__(self, pool: Pool, recipe: Recipe) -> None:
        self.pool, self.recipe = pool, recipe
        self.base_rate = float(pool.positive.mean())
        calibration = CALIBRATIONS[recipe.calibration]
        self.detectors = []
        self.scores = np.empty(pool.margins.shape)
        for column, detector in enumerate(pool.detectors):
            margins = pool.margins[:, column]
            present = ~np.isnan(margins)
            slope, offset = calibration.fit(margins[present], pool.positive[present])
            self.detectors.append(replace(detector, slope=slope, offset=offset))
            self.scores[:, column] = calibration.squash(margins * slope + offset)

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, stream])

    @cached_property
    def fitness(self) -> Fitness:
        term = FUSIONS[self.recipe.fusion].term
        unseen = float(term(np.array(self.base_rate)))
        return Fitness(term(self.scores), self.pool.positive, unseen)

    @cached_property
    def best(self) -> Evolution:
        return evolve(self.fitness, self.rng(0))

    @cached_property
    def worst(self) -> Evolution:
        return evolve(self.fitness, self.rng(1), worst=True)
