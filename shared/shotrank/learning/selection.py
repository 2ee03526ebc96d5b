"""The table of selections."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Flags, Floats
from shotrank.learning import bee_colony, quality, weighting
from shotrank.learning.candidates import Candidates


class Selection(NamedTuple):
    weigh: Callable[[Candidates, int | None], Flags | Floats]
    """Each detector's weight, given M if it is fixed. Zero drops the detector."""

    fusion: str | None = None
    """The fusion that the weights are made for, if it is not the recipe's."""


SELECTIONS = {
    "genetic": Selection(partial(quality.keep_best, quality.frequency_gap)),
    "none": Selection(lambda candidates, _: np.ones(len(candidates.detectors))),
    "genetic-a": Selection(lambda candidates, _: candidates.best.first[0]),
    "genetic-b": Selection(lambda candidates, _: candidates.best.overall[0]),
    "genetic-q1": Selection(partial(quality.keep_best, quality.precision_gap)),
    "genetic-q2": Selection(partial(quality.keep_best, quality.frequency)),
    "genetic-q3": Selection(partial(quality.keep_best, quality.precision)),
    "bee-colony": Selection(bee_colony.forage),
    "regression": Selection(weighting.regress, "arithmetic"),
    "gradient-ascent": Selection(weighting.ascend, "arithmetic"),
}
