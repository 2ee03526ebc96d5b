"""Where in a view the patches lie."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import cv2
import numpy as np

from shotrank.arrays import Floats
from shotrank.features import harris
from shotrank.features.sift import SIDE, grid_sift, point_sift

Shape = tuple[int, int]

MIN_SIDE_PX = 24
"""A shorter side is stretched to this, so that every view holds a patch."""


class Sampling(Protocol):
    positions: Floats
    """Patch centres as fractions of (height, width), shape (n_patches, 2). Never empty."""

    def sift(self, channel: Floats, rooted: bool) -> Floats:
        """Describe the patches in one channel of the view, giving shape (n_patches, 128)."""


class Grid:
    """One patch at every cell, at each of several reductions of the view."""

    def __init__(self, intensity: Floats, cell_px: int, scales: tuple[float, ...] = (1,)) -> None:
        self.cell_px = cell_px
        self.shapes = [_scaled(intensity, scale) for scale in scales]
        self.positions = np.concatenate([self._centres(shape) for shape in self.shapes])

    def sift(self, channel: Floats, rooted: bool) -> Floats:
        levels = _pyramid(channel, self.shapes)
        return _join([grid_sift(level, self.cell_px, rooted) for level in levels])

    def _centres(self, shape: Shape) -> Floats:
        blocks = np.indices([side_px // self.cell_px - SIDE + 1 for side_px in shape])
        centres: Floats = (blocks.reshape(2, -1).T + SIDE / 2) * self.cell_px / shape
        return centres


class Points:
    """Patches at chosen pixels of each level of a pyramid."""

    def __init__(self, shapes: list[Shape], points_px: list[Floats], cell_px: float) -> None:
        self.shapes, self.points_px, self.cell_px = shapes, points_px, cell_px
        self.positions = np.concatenate(
            [(points + 0.5) / shape for points, shape in zip(points_px, shapes, strict=True)]
        )

    def sift(self, channel: Floats, rooted: bool) -> Floats:
        levels = zip(_pyramid(channel, self.shapes), self.points_px, strict=True)
        return _join([point_sift(level, points, self.cell_px, rooted) for level, points in levels])


def honeycomb(intensity: Floats) -> Points:
    """The papers' dense sampling: every 6 pixels, alternate rows shifted by 3, at scale 1.2."""
    shape = _scaled(intensity, 1)
    rows, columns = np.mgrid[6 : shape[0] - 6 : 6, 6 : shape[1] - 9 : 6].reshape(2, -1)
    points_px = np.stack([rows, columns + rows % 12 / 2], axis=1)
    return Points([shape], [points_px], cell_px=3 * 1.2)


def corners(intensity: Floats) -> Points:
    """Harris-Laplace points at six scales. A view without any is described at its centre."""
    shapes = [_scaled(intensity, harris.LEVEL_RATIO**-level) for level in range(6)]
    points_px = [harris.harris_laplace(level) for level in _pyramid(intensity, shapes)]
    if not any(map(len, points_px)):
        points_px[-1] = np.array([shapes[-1]]) / 2
    return Points(shapes, points_px, cell_px=3 * harris.SCALE_PX)


SAMPLINGS: dict[str, Callable[[Floats], Sampling]] = {
    "dense": partial(Grid, cell_px=6),
    "honeycomb": honeycomb,
    "harris": corners,
}


def _scaled(plane: Floats, scale: float) -> Shape:
    height_px, width_px = (max(round(side_px * scale), MIN_SIDE_PX) for side_px in plane.shape)
    return height_px, width_px


def _pyramid(plane: Floats, shapes: list[Shape]) -> list[Floats]:
    """Resize each level from the last. Steps are at most twofold, so bilinear does not alias."""
    levels = []
    for shape in shapes:
        if shape != plane.shape:
            plane = np.asarray(cv2.resize(plane, shape[::-1]), np.float32)
        levels.append(plane)
    return levels


def _join(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
