"""Upright SIFT of one channel: on a grid, where neighbours share cells, or at given points.

A descriptor is 4 x 4 cells of 8 orientations, in that order. Each pixel's gradient magnitude
is spread linearly over the two nearest cells along each axis and the two nearest orientations.
The window is flat, which is what lets one cell serve sixteen descriptors.
"""

import math

import cv2
import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.compiled import kernel

SIDE = 4
ORIENTATIONS = 8
LENGTH = SIDE * SIDE * ORIENTATIONS
CLIP = 0.2

_VALUES = np.arange(LENGTH).reshape(SIDE, SIDE, ORIENTATIONS)
MIRROR: Integers = _VALUES[:, ::-1, ORIENTATIONS // 2 - np.arange(ORIENTATIONS)].ravel()
"""The order of a descriptor's values when its patch is flipped left to right."""

FAINT = 1.0
"""Patches whose gradients are weaker than this, in grey levels a pixel, fade towards zero.

Scaling them to unit length would turn compression noise into texture.
"""

# glibc gives freed memory back to the system once it exceeds twice the largest block freed so far
# (see mallopt(3)). Faulting each view's temporaries in again would double the cost of SIFT.
np.empty(30 << 20, np.uint8)


def grid_sift(channel: Floats, cell_px: int, rooted: bool) -> Floats:
    """Describe every block of 4 x 4 whole cells.

    Args:
        channel: float32, shape (height_px, width_px), at least four cells each way.
        rooted: Return square roots, so that Euclidean distance is Hellinger distance.

    Returns:
        float32, shape (n_blocks, 128), row by row.
    """
    rows, columns = channel.shape[0] // cell_px, channel.shape[1] // cell_px
    # A margin of cells takes the shares that fall outside, which spares the loops their checks.
    strips = np.zeros((rows + 3, ORIENTATIONS, channel.shape[1]), np.float32)
    _pool_rows(*_gradients(channel, cell_px), cell_px, strips)
    # Turned, so that the second pooling adds whole lines too.
    lines = cv2.transpose(strips[1 : rows + 1].reshape(rows * ORIENTATIONS, -1))
    turned = np.zeros((columns + 3, rows, ORIENTATIONS), np.float32)
    _pool_columns(np.asarray(lines), cell_px, turned.reshape(columns + 3, -1))
    cells = turned[1 : columns + 1].swapaxes(0, 1).reshape(rows, -1)
    descriptors = np.empty((rows - SIDE + 1, columns - SIDE + 1, LENGTH), np.float32)
    _gather_blocks(cells, FAINT * SIDE * cell_px**2, rooted, descriptors)
    return descriptors.reshape(-1, LENGTH)


def point_sift(channel: Floats, points_px: Floats, cell_px: float, rooted: bool) -> Floats:
    """Describe the patches centred on `points_px`, shape (n_points, 2) as (row, column)."""
    descriptors = np.zeros((len(points_px), LENGTH), np.float32)
    line = np.zeros((SIDE + 2) * ORIENTATIONS, np.float32)
    _pool_patches(*_gradients(channel, cell_px), points_px, cell_px, line, descriptors)
    _normalise(descriptors, FAINT * SIDE * cell_px**2, rooted)
    return descriptors


def _gradients(channel: Floats, cell_px: float) -> tuple[Floats, Floats]:
    """Magnitudes, and angles in radians, after smoothing by a sixth of a cell."""
    smooth = cv2.GaussianBlur(channel, (5, 5), cell_px / 6)
    magnitudes, angles = cv2.cartToPolar(*_slopes(np.asarray(smooth)))
    return np.asarray(magnitudes), np.asarray(angles)


@kernel
def _slopes(plane: Floats) -> tuple[Floats, Floats]:
    """Across and down, by central differences. The plane is mirrored at its edges."""
    across, down, half = np.empty_like(plane), np.empty_like(plane), np.float32(0.5)
    last = len(plane) - 1
    for y in range(len(plane)):
        above, line, below = plane[abs(y - 1)], plane[y], plane[last - abs(last - y - 1)]
        across[y, 0] = across[y, -1] = 0
        for x in range(len(line) - 2):
            across[y, x + 1] = (line[x + 2] - line[x]) * half
        for x in range(len(line)):
            down[y, x] = (below[x] - above[x]) * half
    return across, down


@kernel
def _nearest_cells(position_px: int, cell_px: int) -> tuple[int, np.float32, np.float32]:
    """The first of the two cells that share a pixel, counting the margin, and their shares."""
    place = (position_px + 0.5) / cell_px + 0.5
    first = int(place)
    return first, np.float32(first + 1 - place), np.float32(place - first)


@kernel
def _pool_rows(magnitudes: Floats, angles: Floats, cell_px: int, strips: Floats) -> None:
    """Add each pixel row to two strips of cells.

    Every pair of opposite orientations is visited, though only two orientations get a vote: a
    scatter would not vectorise.
    """
    zero, one, half_turn = np.float32(0), np.float32(1), ORIENTATIONS // 2
    bins_per_radian = np.float32(ORIENTATIONS / (2 * math.pi))
    for y in range(magnitudes.shape[0]):
        strip, upper, lower = _nearest_cells(y, cell_px)
        for forth in range(half_turn):
            back = forth + half_turn
            for x in range(magnitudes.shape[1]):
                from_back = abs(angles[y, x] * bins_per_radian - np.float32(back))
                from_forth = abs(from_back - np.float32(half_turn))
                back_vote = magnitudes[y, x] * max(one - from_back, zero)
                forth_vote = magnitudes[y, x] * max(one - from_forth, zero)
                strips[strip, back, x] += back_vote * upper
                strips[strip + 1, back, x] += back_vote * lower
                strips[strip, forth, x] += forth_vote * upper
                strips[strip + 1, forth, x] += forth_vote * lower


@kernel
def _pool_columns(lines: Floats, cell_px: int, columns: Floats) -> None:
    """Add each pixel column of the strips, which is a line here, to two columns of cells."""
    for x in range(len(lines)):
        column, left, right = _nearest_cells(x, cell_px)
        for at in range(lines.shape[1]):
            columns[column, at] += lines[x, at] * left
        for at in range(lines.shape[1]):
            columns[column + 1, at] += lines[x, at] * right


@kernel
def _gather_blocks(cells: Floats, faint: float, rooted: bool, blocks: Floats) -> None:
    """Each row of blocks is normalised while it is still in the processor's cache."""
    run = SIDE * ORIENTATIONS
    for top in range(len(blocks)):
        own = blocks[top]
        for left in range(len(own)):
            for row in range(SIDE):
                for at in range(run):
                    own[left, row * run + at] = cells[top + row, left * ORIENTATIONS + at]
        _normalise(own, faint, rooted)


@kernel
def _pool_patches(
    magnitudes: Floats, angles: Floats, points_px: Floats, cell_px: float, line: Floats, out: Floats
) -> None:
    """Pool each patch one pixel row at a time into `line`, a row of cells with a margin."""
    height_px, width_px = magnitudes.shape
    reach = (SIDE + 1) / 2
    reach_px = reach * cell_px - 1e-3
    for point in range(len(points_px)):
        row_px, column_px = points_px[point, 0], points_px[point, 1]
        left = max(math.ceil(column_px - reach_px), 0)
        right = min(int(column_px + reach_px) + 1, width_px)
        top = max(math.ceil(row_px - reach_px), 0)
        for y in range(top, min(int(row_px + reach_px) + 1, height_px)):
            line[:] = 0
            for x in range(left, right):
                place = (x - column_px) / cell_px + reach
                angle = angles[y, x] * (ORIENTATIONS / (2 * math.pi))
                cell, orientation = int(place), int(angle)
                second = magnitudes[y, x] * (angle - orientation)
                first = magnitudes[y, x] - second
                onward = place - cell
                first_bin = cell * ORIENTATIONS + orientation % ORIENTATIONS
                second_bin = cell * ORIENTATIONS + (orientation + 1) % ORIENTATIONS
                line[first_bin] += first * (1 - onward)
                line[second_bin] += second * (1 - onward)
                line[first_bin + ORIENTATIONS] += first * onward
                line[second_bin + ORIENTATIONS] += second * onward
            place = (y - row_px) / cell_px + reach - 1
            for cell in range(max(int(place), 0), min(int(place) + 2, SIDE)):
                share = np.float32(max(1 - abs(place - cell), 0))
                cells = out[point, cell * SIDE * ORIENTATIONS :]
                for value in range(SIDE * ORIENTATIONS):
                    cells[value] += share * line[ORIENTATIONS + value]


@kernel
def _normalise(descriptors: Floats, faint: float, rooted: bool) -> None:
    """Clip each row at a fifth of its length, then give it unit length, less if it is faint."""
    for row in range(descriptors.shape[0]):
        squares = np.float32(1e-20)
        for value in range(descriptors.shape[1]):
            squares += descriptors[row, value] * descriptors[row, value]
        length = math.sqrt(squares)
        limit = np.float32(CLIP * length)
        squares = np.float32(1e-20)
        for value in range(descriptors.shape[1]):
            clipped = min(descriptors[row, value], limit)
            descriptors[row, value] = math.sqrt(clipped) if rooted else clipped
            squares += clipped if rooted else clipped * clipped
        scale = np.float32(min(length / faint, 1.0) / math.sqrt(squares))
        for value in range(descriptors.shape[1]):
            descriptors[row, value] *= scale
