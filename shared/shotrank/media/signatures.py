"""A frame reduced to what tells one scene from another."""

import numpy as np
from numpy.typing import NDArray

from shotrank.compiled import kernel
from shotrank.media.colour import Plane
from shotrank.media.pictures import Picture

Thumbnail = NDArray[np.uint8]
"""Y, U and V, shape (3, _HEIGHT, _WIDTH), whatever the shape of the frame."""

_WIDTH, _HEIGHT, _BLOCK = 32, 24, 8
_CELLS = _WIDTH * _HEIGHT
_REACH = 3
"""How far a block may move and still be matched: a tenth of the picture."""

_FAINT_EDGE = 4
"""Grey levels at which an edge counts half. Stronger ones count alike, whatever the exposure."""

_NOISE_ENERGY = 0.02
_YUV_WEIGHTS = (0.5, 2.0, 2.0)
_COLOUR_WEIGHT, _FAR_COLOUR = 0.45, 120


class Signature:
    """A thumbnail of a frame, and its `contrast`: the largest deviation of a channel."""

    __slots__ = ("_thumbnail", "contrast")

    def __init__(self, picture: Picture) -> None:
        self._thumbnail = np.empty((3, _HEIGHT, _WIDTH), np.uint8)
        self.contrast = max(map(_average_cells, picture.planes, self._thumbnail))

    def distance(self, other: "Signature") -> float:
        """The mean difference at each place, summed over Y, U and V."""
        return _distance(self._thumbnail, other._thumbnail)

    def journey(
        self, early: "Signature", middle: "Signature", late: "Signature", last: "Signature"
    ) -> tuple[float, float, float]:
        """Three distances: to `last`, to it by way of the others, and from `middle` to an end."""
        stops = early._thumbnail, middle._thumbnail, late._thumbnail, last._thumbnail
        return _journey(self._thumbnail, *stops)

    def novelty(self, other: "Signature") -> float:
        """The change that motion does not explain: near 0 in a shot, 0.5 to 1 across a cut."""
        old, new = self._thumbnail, other._thumbnail
        colour_share = min(_colour_change(old, new) / _FAR_COLOUR, 1)
        return _unmatched_share(_edges(old), _edges(new)) + _COLOUR_WEIGHT * colour_share


@kernel
def _average_cells(plane: Plane, cells: Plane) -> float:
    """Fill `cells` with the means of a grid over `plane`, and return their deviation."""
    height, width = plane.shape
    sums = np.empty(width, np.uint16)
    total = squares = 0
    for row in range(_HEIGHT):
        top = row * height // _HEIGHT
        bottom = max((row + 1) * height // _HEIGHT, top + 1)
        sums[:] = 0
        for y in range(top, bottom):
            line = plane[y]
            for x in range(width):
                sums[x] += line[x]
        for column in range(_WIDTH):
            left = column * width // _WIDTH
            right = max((column + 1) * width // _WIDTH, left + 1)
            cell = 0
            for x in range(left, right):
                cell += sums[np.uint64(x)]
            mean = int(cell / ((bottom - top) * (right - left)) + 0.5)
            cells[row, column] = mean
            total += mean
            squares += mean * mean
    return float(np.sqrt(squares * _CELLS - total * total) / _CELLS)


@kernel
def _distance(old: Thumbnail, new: Thumbnail) -> float:
    a, b = old.ravel(), new.ravel()
    total = np.int32(0)
    for index in range(3 * _CELLS):
        total = np.int32(total + np.uint8(max(a[index], b[index]) - min(a[index], b[index])))
    return float(total / _CELLS)


@kernel
def _journey(
    a: Thumbnail, b: Thumbnail, c: Thumbnail, d: Thumbnail, e: Thumbnail
) -> tuple[float, float, float]:
    path = _distance(a, b) + _distance(b, c) + _distance(c, d) + _distance(d, e)
    return _distance(a, e), path, min(_distance(a, c), _distance(c, e))


@kernel
def _colour_change(old: Thumbnail, new: Thumbnail) -> float:
    """How far values must move to turn one histogram into the other, wherever they lie."""
    change = 0.0
    for channel in range(3):
        surplus = np.zeros(256, np.int64)
        for y in range(_HEIGHT):
            for x in range(_WIDTH):
                surplus[old[channel, y, x]] += 1
                surplus[new[channel, y, x]] -= 1
        carried = 0
        for level in range(256):
            carried += surplus[level]
            change += _YUV_WEIGHTS[channel] * abs(carried)
    return change / _CELLS


@kernel
def _edges(thumbnail: Thumbnail) -> NDArray[np.float32]:
    """Luma less its 5x5 mean, squashed into (-1, 1), with a margin of `_REACH` all round."""
    margin = _REACH + 2
    luma = np.empty((_HEIGHT + 2 * margin, _WIDTH + 2 * margin), np.float32)
    for y in range(luma.shape[0]):
        line = thumbnail[0, min(max(y - margin, 0), _HEIGHT - 1)]
        for x in range(luma.shape[1]):
            luma[y, x] = line[min(max(x - margin, 0), _WIDTH - 1)]
    edges = np.empty((_HEIGHT + 2 * _REACH, _WIDTH + 2 * _REACH), np.float32)
    tall = np.empty(luma.shape[1], np.float32)
    for y in range(edges.shape[0]):
        for x in range(luma.shape[1]):
            tall[x] = luma[y, x] + luma[y + 1, x] + luma[y + 2, x] + luma[y + 3, x] + luma[y + 4, x]
        for x in range(edges.shape[1]):
            around = tall[x] + tall[x + 1] + tall[x + 2] + tall[x + 3] + tall[x + 4]
            detail = luma[y + 2, x + 2] - around / np.float32(25)
            edges[y, x] = detail / (abs(detail) + np.float32(_FAINT_EDGE))
    return edges


@kernel
def _unmatched_share(old: NDArray[np.float32], new: NDArray[np.float32]) -> float:
    """The share of edge energy that is left when each block of `old` takes its best match."""
    left_over, energy = 0.0, _NOISE_ENERGY * _CELLS
    errors, best = np.empty(_WIDTH, np.float32), np.empty(_WIDTH // _BLOCK, np.float32)
    for top in range(0, _HEIGHT, _BLOCK):
        best[:] = np.inf
        for dy in range(2 * _REACH + 1):
            for dx in range(2 * _REACH + 1):
                for x in range(_WIDTH):
                    error = np.float32(0)
                    for y in range(_BLOCK):
                        gap = old[np.uint64(top + _REACH + y), np.uint64(_REACH + x)]
                        gap -= new[np.uint64(top + dy + y), np.uint64(dx + x)]
                        error += gap * gap
                    errors[x] = error
                for block in range(_WIDTH // _BLOCK):
                    error = np.float32(0)
                    for x in range(_BLOCK):
                        error += errors[block * _BLOCK + x]
                    best[block] = min(best[block], error)
        for block in range(_WIDTH // _BLOCK):
            left_over += best[block]
    for y in range(_REACH, _REACH + _HEIGHT):
        for x in range(_REACH, _REACH + _WIDTH):
            energy += old[y, x] * old[y, x] + new[y, x] * new[y, x]
    return left_over / energy
