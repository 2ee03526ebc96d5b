"""Soft assignment of points to words."""

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.compiled import kernel


@kernel
def softmax(scores: Floats, best: Integers, sharpness: float) -> None:
    """Replace each row by shares in proportion to exp(sharpness * score), given its argmax.

    A call to exp would not vectorise, so it is the 32nd power of a short series. The floor on
    the exponent keeps shares out of the slow subnormal range.
    """
    scale, floor, one = np.float32(sharpness / 32), np.float32(-25 / 32), np.float32(1)
    half, sixth = np.float32(1 / 2), np.float32(1 / 6)
    for row in range(scores.shape[0]):
        top = scores[row, best[row]]
        total = np.float32(0)
        for word in range(scores.shape[1]):
            x = max((scores[row, word] - top) * scale, floor)
            share = one + x * (one + x * (half + x * sixth))
            for _ in range(5):
                share *= share
            scores[row, word] = share
            total += share
        for word in range(scores.shape[1]):
            scores[row, word] /= total
