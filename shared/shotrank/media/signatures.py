"""A frame reduced to what tells one scene from another.

Frames are compared inside the bars that they share, and dim ones as if they were well lit, so
that the same thresholds suit all footage.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from shotrank.compiled import kernel
from shotrank.media.bars import (
    BOX_LEVEL,
    Area,
    Bars,
    Boxes,
    common_bars,
    contrast_inside,
    find_bars,
    sum_boxes,
)
from shotrank.media.colour import Plane
from shotrank.media.pictures import Picture

Thumbnail = NDArray[np.int16]
"""Y, U and V, shape (3, _HEIGHT, _WIDTH), whatever the shape of the frame."""

_WIDTH, _HEIGHT, _BLOCK = 32, 24, 8
_CELLS = _WIDTH * _HEIGHT
_LEVEL = 16
"""A grey level in a thumbnail. Dark scenes differ by fractions of one."""

_REACH = 3
"""How far a block may move and still be matched: a tenth of the picture."""

_FAINT_EDGE = 4
"""Grey levels at which an edge counts half. Stronger ones count alike, whatever the exposure."""

_PLAIN_CHANGE = 6
_NOISE_ENERGY = 0.02
_YUV_WEIGHTS = (0.5, 2.0, 2.0)
_COLOUR_WEIGHT, _FAR_COLOUR = 0.45, 120

WELL_LIT_CONTRAST = 32
"""Frames of less contrast are brightened to this."""

MAX_GAIN = 12
"""Higher finds cuts in deeper darkness, and takes more of its noise for cuts."""


class Frame:
    """A picture, its own bars, and the contrast inside them."""

    __slots__ = ("_thumbnails", "bars", "boxes", "contrast", "planes")

    def __init__(self, picture: Picture) -> None:
        self.planes = picture.planes
        self._thumbnails: dict[Area | None, tuple[Thumbnail, float]] = {}
        self.boxes = sum_boxes(self.planes[0])
        self.bars = find_bars(self.planes, self.boxes)
        self.contrast = contrast_inside(self.bars, self.boxes)

    def inside(self, bars: Bars | None) -> tuple[Thumbnail, float]:
        """A thumbnail, and its contrast: the largest deviation of a channel."""
        area = bars.inside if bars else None
        if area not in self._thumbnails:
            y, u, v = self.planes
            top, bottom, left, right = area or (0, len(y), 0, y.shape[1])
            thumbnail = np.empty((3, _HEIGHT, _WIDTH), np.int16)
            contrast = _shrink(y, u, v, top, bottom, left, right, thumbnail)
            self._thumbnails[area] = thumbnail, contrast
        return self._thumbnails[area]


class Signature:
    """A frame with the `bars` and the `gain` of its neighbourhood.

    One frame alone would pass a shadow off as a bar, and a fade as a dim scene.
    """

    __slots__ = ("_frame", "_thumbnail", "bars", "boxes", "contrast", "gain", "luma")

    def __init__(self, frame: Frame, neighbours: Sequence[Frame]) -> None:
        around = frame, *neighbours
        self._frame, self.luma, self.boxes = frame, frame.planes[0], frame.boxes
        self.bars = frame.bars and common_bars([other.bars for other in around])
        self._thumbnail, self.contrast = frame.inside(self.bars)
        brightest = max(self.contrast, *[other.contrast for other in around])
        self.gain = max(WELL_LIT_CONTRAST / max(brightest, WELL_LIT_CONTRAST / MAX_GAIN), 1.0)

    @property
    def area_px(self) -> int:
        """The number of pixels inside the bars."""
        if not self.bars or not (area := self.bars.inside):
            return self.luma.size
        return (area.bottom - area.top) * (area.right - area.left)

    def distance(self, other: Signature) -> float:
        """The mean difference at each place, summed over Y, U and V."""
        return min(self.gain, other.gain) * _distance(*_alike(self, other))

    def journey(
        self, early: Signature, middle: Signature, late: Signature, last: Signature
    ) -> tuple[float, float, float]:
        """Three distances: to `last`, to it by way of the others, and from `middle` to an end."""
        return _journey(min(self.gain, last.gain), *_alike(self, early, middle, late, last))

    def mixture(self, middle: Signature, last: Signature) -> float:
        """How nearly `middle` is half way to `last`: 1 amid a dissolve, near 0 under motion."""
        return _mixture(min(self.gain, last.gain), self.boxes, middle.boxes, last.boxes)

    def changed_share(self, other: Signature) -> float:
        """How much of the picture plainly changes its brightness or colour."""
        return _changed_share(min(self.gain, other.gain), *_alike(self, other))

    def recolouring(self, other: Signature) -> float:
        """The change of colours for each unit of distance. Motion only rearranges them."""
        old, new = _alike(self, other)
        return _colour_change(old, new) / max(_distance(old, new), 1 / _LEVEL)

    def novelty(self, other: Signature) -> float:
        """The change that motion does not explain: near 0 in a shot, 0.5 to 1 across a cut."""
        return _novelty(min(self.gain, other.gain), *_alike(self, other))


def _alike(*signatures: Signature) -> list[Thumbnail]:
    """Thumbnails of one area. The frames' own bars reveal an object that has moved."""
    bars = signatures[0].bars
    for other in signatures:
        if other.bars != bars:
            both = ((each.bars, each._frame.bars) for each in signatures)
            bars = common_bars(chain.from_iterable(both))
            return [each._frame.inside(bars)[0] for each in signatures]
    return [each._thumbnail for each in signatures]


@kernel
def _shrink(
    y: Plane, u: Plane, v: Plane, top: int, bottom: int, left: int, right: int, out: Thumbnail
) -> float:
    return max(
        _average_cells(y, top, bottom, left, right, out[0]),
        _average_cells(u, top // 2, bottom // 2, left // 2, right // 2, out[1]),
        _average_cells(v, top // 2, bottom // 2, left // 2, right // 2, out[2]),
    )


@kernel
def _average_cells(
    plane: Plane, top: int, bottom: int, left: int, right: int, cells: NDArray[np.int16]
) -> float:
    """Fill `cells` with the means of a grid over a part of `plane`, and return their deviation."""
    height, width = bottom - top, right - left
    firsts, ends = np.empty(_WIDTH, np.uint32), np.empty(_WIDTH, np.uint32)
    for column in range(_WIDTH):
        firsts[column] = first_x = column * width // _WIDTH
        ends[column] = max((column + 1) * width // _WIDTH, first_x + 1)
    sums, running = np.empty(width, np.uint16), np.zeros(width + 1, np.int32)
    total = squares = 0
    for row in range(_HEIGHT):
        first_y = row * height // _HEIGHT
        end_y = max((row + 1) * height // _HEIGHT, first_y + 1)
        sums[:] = 0
        for y in range(first_y, end_y):
            for x in range(width):
                sums[x] += plane[np.uint64(top + y), np.uint64(left + x)]
        so_far = 0
        for x in range(width):
            so_far += sums[x]
            running[x + 1] = so_far
        for column in range(_WIDTH):
            cell = running[ends[column]] - running[firsts[column]]
            size = np.float32(ends[column] - firsts[column]) * np.float32(end_y - first_y)
            mean = int(np.float32(_LEVEL * cell) / size + np.float32(0.5))
            cells[row, column] = mean
            total += mean
            squares += mean * mean
    return float(np.sqrt(squares * _CELLS - total * total) / (_CELLS * _LEVEL))


@kernel
def _distance(old: Thumbnail, new: Thumbnail) -> float:
    a, b = old.flat, new.flat
    total = np.int32(0)
    for index in range(3 * _CELLS):
        total = np.int32(total + np.int16(max(a[index], b[index]) - min(a[index], b[index])))
    return float(total / (_CELLS * _LEVEL))


@kernel
def _journey(
    gain: float, a: Thumbnail, b: Thumbnail, c: Thumbnail, d: Thumbnail, e: Thumbnail
) -> tuple[float, float, float]:
    path = _distance(a, b) + _distance(b, c) + _distance(c, d) + _distance(d, e)
    return gain * _distance(a, e), gain * path, gain * min(_distance(a, c), _distance(c, e))


@kernel
def _mixture(gain: float, old: Boxes, middle: Boxes, new: Boxes) -> float:
    a, b, c = old.flat, middle.flat, new.flat
    least = np.int16(_PLAIN_CHANGE * BOX_LEVEL / gain)
    astray = change = np.int32(BOX_LEVEL)
    for index in range(old.size):
        gap = np.int16(abs(np.int16(a[index] - c[index])))
        gap = gap if gap > least else np.int16(0)
        off_centre = np.int16(abs(np.int16(2 * b[index] - a[index] - c[index])))
        change, astray = np.int32(change + gap), np.int32(astray + min(off_centre, gap))
    return float(1 - astray / change)


@kernel
def _changed_share(gain: float, old: Thumbnail, new: Thumbnail) -> float:
    changed = 0
    for y in range(_HEIGHT):
        for x in range(_WIDTH):
            gap = 0
            for channel in range(3):
                gap = max(gap, abs(old[channel, y, x] - new[channel, y, x]))
            changed += gap > _PLAIN_CHANGE * _LEVEL / gain
    return changed / _CELLS


@kernel
def _novelty(gain: float, old: Thumbnail, new: Thumbnail) -> float:
    colour_share = min(gain * _colour_change(old, new) / _FAR_COLOUR, 1)
    return _unmatched_share(_edges(old, gain), _edges(new, gain)) + _COLOUR_WEIGHT * colour_share


@kernel
def _colour_change(old: Thumbnail, new: Thumbnail) -> float:
    """How far values must move to turn one histogram into the other, wherever they lie."""
    change = 0.0
    for channel in range(3):
        # Neighbours often share a level, and would wait for each other in a single histogram.
        counts = np.zeros((4, 256), np.int16)
        for y in range(_HEIGHT):
            for x in range(0, _WIDTH, 2):
                for lane in range(2):
                    counts[lane, np.uint16(old[channel, y, x + lane]) // _LEVEL] += 1
                    counts[2 + lane, np.uint16(new[channel, y, x + lane]) // _LEVEL] += 1
        carried = moved = 0
        for level in range(256):
            carried += counts[0, level] + counts[1, level] - counts[2, level] - counts[3, level]
            moved += abs(carried)
        change += _YUV_WEIGHTS[channel] * moved
    return change / _CELLS


@kernel
def _edges(thumbnail: Thumbnail, gain: float) -> NDArray[np.float32]:
    """Luma less its 5x5 mean, squashed into (-1, 1), with a margin of `_REACH` all round."""
    margin, faint = _REACH + 2, np.float32(_FAINT_EDGE * _LEVEL / gain)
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
            edges[y, x] = detail / (abs(detail) + faint)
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
