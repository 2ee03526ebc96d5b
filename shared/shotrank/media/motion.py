"""Views that follow what moves in a shot."""

import cv2
import numpy as np

from shotrank.arrays import Image
from shotrank.media.images import resize

TOMOGRAPH_ROWS = 160


def motion_views(cube: Image, duration_s: float) -> dict[str, Image]:
    """Tomographs through the centre of motion ("mh", "mv"), and an image of motion ("energy").

    Args:
        cube: Upright RGB frames evenly spaced over the shot, shape (n_frames, height_px,
            width_px, 3). There may be only one.
        duration_s: The length of the shot.
    """
    _, height, width, _ = cube.shape
    energy = np.zeros((height, width, 3), np.float32)
    for before, after in zip(cube, cube[1:], strict=False):
        cv2.accumulate(cv2.absdiff(before, after), energy)
    weights = energy.sum(axis=2) ** 2 + 1e-6
    row = round(np.average(np.arange(height), weights=weights.sum(axis=1)))
    column = round(np.average(np.arange(width), weights=weights.sum(axis=0)))
    brightness = 255 * np.sqrt(energy / max(float(energy.max()), 1))
    return {
        "mh": resize(cube[:, row], width, TOMOGRAPH_ROWS),
        "mv": resize(cube[:, :, column], height, TOMOGRAPH_ROWS),
        "energy": brightness.astype(np.uint8),
    }
