"""Make the most of dim frames, in which fixed levels tell nothing."""

import numpy as np

from shotrank.media.colour import Plane

LEAST_KNEE, LEAST_RANGE = 4, 16
"""In grey levels. They bound the gain, beyond which there would be only noise to see."""

BAR_LEVELS, MOST_BAR_LEVEL = 1, 32
"""How far a bar may stray above the darkest level, and the most that this may be."""

LEAST_SIDE_PX, LEAST_LIT_SHARE = 16, 0.6
"""Anything smaller, or less steadily lit, is an object in the dark."""


def tone_curve(frames: Plane) -> Plane:
    """A table that spreads the frames' levels over the whole range, the shadows most widely."""
    sample = np.sort(frames[:, ::4, ::4], axis=None, kind="stable")
    black, median, white = sample[
        (len(sample) * np.array([0.005, 0.5, 0.995])).astype(int)
    ].tolist()
    knee, span = max(median - black, LEAST_KNEE), max(white - black, LEAST_RANGE)
    shares = np.log1p(np.maximum(np.arange(256) - black, 0) / knee) / np.log1p(span / knee)
    return np.asarray(255 * np.minimum(shares, 1), np.uint8)


def bars_of(frames: Plane) -> tuple[int, int]:
    """The height and width of equal margins that are never lit, around a picture that is."""
    lightest, darkest = frames.max(axis=0), frames.min(axis=0)
    black = min(int(lightest.min()), MOST_BAR_LEVEL) + BAR_LEVELS
    lit = lightest > black
    # The outermost lit line straddles the edge of the bar.
    margins = (int(min(it.argmax(), it[::-1].argmax())) for it in (lit.any(1), lit.any(0)))
    rows, columns = (margin + (margin > 0) for margin in margins)
    inside = without(darkest, rows, columns)
    is_picture = min(inside.shape) >= LEAST_SIDE_PX and (inside > black).mean() >= LEAST_LIT_SHARE
    return (rows, columns) if is_picture else (0, 0)


def without(frame: Plane, rows: int, columns: int) -> Plane:
    """Cut margins off all four sides."""
    return frame[rows : len(frame) - rows, columns : frame.shape[1] - columns]
