"""The `subject` view: square tiles of motion, one below the other in order of time."""

import numpy as np

from shotrank.arrays import Floats, Image

STEPS_PER_SECOND = 10
TILE_PX = 16
"""That of JPEG's blocks, so that no tile bleeds into the next."""

_GAIN, _SLOW = 90, 0.005
"""Levels go as the root of any speed above `_SLOW`, which leaves slow motion some of them."""


def to_view(velocities: Floats) -> Image:
    """Rightwards in red and downwards in green, around a grey that is stillness.

    Args:
        velocities: As (x, y) in sides of the tile a second, shape (n_steps, TILE_PX, TILE_PX, 2).
    """
    x, y = velocities.reshape(-1, TILE_PX, 2).transpose(2, 0, 1)
    gain = _GAIN / np.sqrt(np.sqrt(x * x + y * y) + _SLOW)
    levels = 128 + np.dstack([x * gain, y * gain, np.zeros_like(x)])
    return np.asarray(np.clip(levels.round(), 0, 255), np.uint8)


def to_velocities(view: Image) -> Floats:
    """The inverse of `to_view`."""
    roots = (view[..., :2].astype(np.float32) - 128) / _GAIN
    squares = roots[..., :1] ** 2 + roots[..., 1:] ** 2
    gain = (np.sqrt(squares) + np.sqrt(squares + 4 * _SLOW)) / 2
    velocities: Floats = (roots * gain).reshape(-1, TILE_PX, TILE_PX, 2)
    return velocities
