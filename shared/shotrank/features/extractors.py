"""Where in a view the patches lie, and how one channel of each is measured."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shotrank.arrays import Floats, Integers
from shotrank.features import harris, sift

Shape = tuple[int, int]

MIN_SIDE_PX = 24
"""A shorter side is stretched to this, so that every view holds a patch."""


class Extractor(Protocol):
    positions: Floats
    """Patch centres as fractions of (height, width), shape (n_patches, 2). Never empty."""

    mirror: Integers
    """The order of a descriptor's values when its patch is flipped left to right."""

    def extract(self, channel: Floats, rooted: bool) -> Floats:
        """Describe the patches in one channel of the view, giving shape (n_patches, n_values)."""


class GridSift:
    """SIFT at every cell of a grid."""

    mirror = sift.MIRROR

    def __init__(self, intensity: Floats, cell_px: int, scale: float = 1) -> None:
        self._cell_px, self._shape = cell_px, _scaled(intensity, scale)
        self.positions = _block_centres(self._shape, cell_px, sift.SIDE)

    def extract(self, channel: Floats, rooted: bool) -> Floats:
        return sift.grid_sift(_resize(channel, self._shape), self._cell_px, rooted)


class PointSift:
    """SIFT at chosen pixels of each level of a pyramid."""

    mirror = sift.MIRROR

    def __init__(self, shapes: list[Shape], points_px: list[Floats], cell_px: float) -> None:
        self._shapes, self._points_px, self._cell_px = shapes, points_px, cell_px
        self.positions: Floats = np.concatenate(
            [(points + 0.5) / shape for points, shape in zip(points_px, shapes, strict=True)]
        )

    def extract(self, channel: Floats, rooted: bool) -> Floats:
        levels = zip(_pyramid(channel, self._shapes), self._points_px, strict=True)
        return np.concatenate([sift.point_sift(*level, self._cell_px, rooted) for level in levels])


class GridMoments:
    """The mean and spread of each cell in a block: the levels that SIFT throws away."""

    def __init__(self, intensity: Floats, cell_px: int, side: int) -> None:
        self._cell_px, self._side, self._shape = cell_px, side, _scaled(intensity, 1)
        self.positions = _block_centres(self._shape, cell_px, side)
        self.mirror: Integers = np.arange(side * side * 2).reshape(side, side, 2)[:, ::-1].ravel()

    def extract(self, channel: Floats, rooted: bool) -> Floats:
        rows, columns = (side_px // self._cell_px for side_px in self._shape)
        whole = _resize(channel, self._shape)[: rows * self._cell_px, : columns * self._cell_px]
        means, squares = (
            cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
            for plane in (whole, whole * whole)
        )
        # Spreads vary less than means, and are doubled to have as much say.
        cells = np.dstack([means, 2 * np.sqrt(np.maximum(squares - means * means, 0))])
        blocks = sliding_window_view(cells, (self._side, self._side, 2))
        return blocks.reshape(len(self.positions), -1)


def honeycomb(intensity: Floats) -> PointSift:
    """The papers' dense sampling: every 6 pixels, alternate rows shifted by 3, at scale 1.2."""
    shape = _scaled(intensity, 1)
    rows, columns = np.mgrid[6 : shape[0] - 6 : 6, 6 : shape[1] - 9 : 6].reshape(2, -1)
    points_px = np.stack([rows, columns + rows % 12 / 2], axis=1)
    return PointSift([shape], [points_px], cell_px=3 * 1.2)


def corners(intensity: Floats) -> PointSift:
    """Harris-Laplace points at each scale. A view without any is described at its centre."""
    shapes = [_scaled(intensity, harris.LEVEL_RATIO**-level) for level in range(harris.LEVELS)]
    points_px = [harris.harris_laplace(level) for level in _pyramid(intensity, shapes)]
    if not any(map(len, points_px)):
        points_px[-1] = np.array([shapes[-1]]) / 2
    return PointSift(shapes, points_px, cell_px=3 * harris.SCALE_PX)


EXTRACTORS: dict[str, Callable[[Floats], Extractor]] = {
    "dense": partial(GridSift, cell_px=6),
    "fine": partial(GridSift, cell_px=4),
    "coarse": partial(GridSift, cell_px=4, scale=0.5),
    "honeycomb": honeycomb,
    "harris": corners,
    "spots": partial(GridMoments, cell_px=5, side=2),
    "blocks": partial(GridMoments, cell_px=4, side=4),
}


def _block_centres(shape: Shape, cell_px: int, side: int) -> Floats:
    blocks = np.indices([side_px // cell_px - side + 1 for side_px in shape])
    centres: Floats = (blocks.reshape(2, -1).T + side / 2) * cell_px / shape
    return centres


def _scaled(plane: Floats, scale: float) -> Shape:
    height_px, width_px = (max(round(side_px * scale), MIN_SIDE_PX) for side_px in plane.shape)
    return height_px, width_px


def _resize(plane: Floats, shape: Shape) -> Floats:
    """Bilinear, which does not alias since no step here is more than twofold."""
    return plane if shape == plane.shape else np.asarray(cv2.resize(plane, shape[::-1]), np.float32)


def _pyramid(plane: Floats, shapes: list[Shape]) -> list[Floats]:
    return [plane := _resize(plane, shape) for shape in shapes]
