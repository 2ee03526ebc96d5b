"""Which shots to label next."""

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.learning.scoring import unit_rows

VARIETY = 3
"""How strongly a chosen shot puts off those that are like it."""


def choose(scores: Floats, sketches: Codes, n: int, aim: float = 0.5) -> list[int]:
    """Take the shots that score nearest to `aim` in turn, but unlike those taken before.

    Args:
        aim: One half for the shots that the model is least sure of; 1 for the likeliest.
    """
    doubts = 1 - ((scores - aim) / aim) ** 2
    units = unit_rows(sketches)
    units -= units.mean(axis=0)
    units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-9)
    likeness = np.zeros(len(units))
    chosen: list[int] = []
    for _ in range(min(n, len(units))):
        worth = doubts * (1 - likeness).clip(0) ** VARIETY
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        likeness = np.maximum(likeness, units @ units[chosen[-1]])
    return chosen
