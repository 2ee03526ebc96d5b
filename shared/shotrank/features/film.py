"""A window's keyframes as the video network sees them: lit, and close to what moves."""

from collections.abc import Sequence

import cv2
import numpy as np

from shotrank.arrays import Floats, Image
from shotrank.media.images import resize

LEAST_BRIGHTNESS = 0.4
CELL_PX = 8

SPAN = (0.03, 0.97)
"""The subject lies between these shares of the change, across and down."""

MARGIN = 1.3
MOST_ZOOM = 2


def close_up(frames: Sequence[Image]) -> Image:
    """Shape (n_frames, height_px, width_px, 3). If nothing moves, or all does, none is cut."""
    height, width, _ = max(frame.shape for frame in frames)
    film = _brightened(np.stack([resize(frame, width, height) for frame in frames]))
    change = _change(film)
    rows, columns = _span(change.sum(axis=1)) * height, _span(change.sum(axis=0)) * width
    side = max(MARGIN * np.ptp(rows), MARGIN * np.ptp(columns), min(height, width) / MOST_ZOOM)
    return film[:, _around(rows.mean(), side, height), _around(columns.mean(), side, width)]


def _brightened(film: Image) -> Image:
    """By one gamma for all frames, so that a change of light still shows."""
    level = max(float(film.mean()), 1) / 255
    if level >= LEAST_BRIGHTNESS:
        return film
    gamma = np.log(LEAST_BRIGHTNESS) / np.log(level)
    levels: Image = np.rint(255 * (np.arange(256) / 255) ** gamma).astype(np.uint8)
    return levels[film]


def _change(film: Image) -> Floats:
    """Of each cell, beyond what noise, flicker and the camera's own motion give to all."""
    cells = [max(side // CELL_PX, 1) for side in film.shape[2:0:-1]]
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in film)
    small = np.array([cv2.resize(it, cells, interpolation=cv2.INTER_AREA) for it in greys], float)
    spread = (small - small.mean(axis=(1, 2), keepdims=True)).std(axis=0)
    change: Floats = np.maximum(spread - 2 * np.median(spread) - 1, 0) ** 2 + 1e-6
    return change


def _span(weights: Floats) -> Floats:
    """As fractions of the length."""
    first, last = np.searchsorted(np.cumsum(weights), np.multiply(SPAN, weights.sum()))
    ends: Floats = np.array([first, last + 1]) / len(weights)
    return ends


def _around(middle_px: float, side_px: float, length_px: int) -> slice:
    size = max(int(min(side_px, length_px)), 1)
    start = int(np.clip(middle_px - size / 2, 0, length_px - size))
    return slice(start, start + size)
