"""Which shots to label next."""

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.learning.scoring import inverse_lengths

VARIETY = 1.0


def choose(doubts: Floats, sketches: Codes, n: int) -> list[int]:
    """Take the most doubtful shots in turn, each casting less doubt on those that are like it.

    Args:
        doubts: How unsure the model is of each shot, from 0 to 1.
    """
    units = np.nan_to_num(sketches * inverse_lengths(sketches)[:, None])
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


def doubt(scores: Floats) -> Floats:
    return 4 * scores * (1 - scores)
