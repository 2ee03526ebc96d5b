"""Harris-Laplace interest points (Mikolajczyk and Schmid, 2004), one pyramid level at a time."""

import math

import cv2
import numpy as np

from shotrank.arrays import Floats

SCALE_PX = 1.4
"""The integration scale, in pixels of the level."""

LEVELS = 6
LEVEL_RATIO = math.sqrt(2)
TRACE_WEIGHT = 0.04
MIN_CORNERNESS = 2.0
MIN_LAPLACIAN = 2.0
"""In grey levels, after normalising for scale."""


def harris_laplace(level: Floats) -> Floats:
    """Find the corners whose Laplacian is stronger at this level's scale than at the next ones.

    Args:
        level: float32 intensity from 0 to 255, shape (height_px, width_px).

    Returns:
        Shape (n_points, 2), as (row, column) in pixels.
    """
    smooth = _blur(level, 0.7 * SCALE_PX)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
    xx, xy, yy = (
        _blur(a * b, SCALE_PX) for a, b in [(across, across), (across, down), (down, down)]
    )
    cornerness = xx * yy - xy * xy - TRACE_WEIGHT * (xx + yy) ** 2
    peaks = cornerness >= np.maximum(cv2.dilate(cornerness, np.ones((3, 3))), MIN_CORNERNESS)
    corners = np.flatnonzero(peaks)
    finer, own, coarser = (
        np.abs(cv2.Laplacian(_blur(level, sigma_px), cv2.CV_32F).ravel()[corners]) * sigma_px**2
        for sigma_px in (SCALE_PX / LEVEL_RATIO, SCALE_PX, SCALE_PX * LEVEL_RATIO)
    )
    kept = corners[(own > finer) & (own >= coarser) & (own > MIN_LAPLACIAN)]
    return np.stack(np.divmod(kept, level.shape[1]), axis=1).astype(np.float64)


def _blur(plane: Floats, sigma_px: float) -> Floats:
    side_px = 2 * math.ceil(3 * sigma_px) + 1
    return np.asarray(cv2.GaussianBlur(plane, (side_px, side_px), sigma_px), np.float32)
