"""The part of a frame that holds the picture, inside any bars."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shotrank.compiled import kernel
from shotrank.media.colour import Plane

BOX_PX = 4
Boxes = NDArray[np.int16]
"""The summed luma of each square of `BOX_PX`, in which noise is weaker than in pixels."""

BOX_LEVEL = BOX_PX**2
"""A grey level in a box."""

_MIN_BAR_SHARE = 0.1
"""Thinner bars do no harm."""

_MIN_BOXES = 10
"""Anything narrower is a mark on a plain ground, not a picture."""

_FLAT_LEVELS, _FLAT_SHARE = 1.5, 0.06
"""A line is flat if it deviates by less than these grey levels, or this share of the contrast."""

_BLACK_LEVEL, _MIN_EDGE_SHARE = 48, 0.7
"""Lighter bars must come as a pair with straight edges. Others are sky, wall or paper."""

_SAME_COLOUR_LEVELS = 8


class Area(NamedTuple):
    """A rectangle of a frame's luma, in pixels."""

    top: int
    bottom: int
    left: int
    right: int


class Bars(NamedTuple):
    """Plain margins of one YUV `colour`. A frame that is all plain has no area `inside`."""

    colour: tuple[int, int, int]
    inside: Area | None


def find_bars(planes: Sequence[Plane], boxes: Boxes) -> Bars | None:
    top, bottom, left, right = _picture_in(boxes)
    if (bottom - top, right - left) == boxes.shape:
        return None
    corner = 0 if top or left else -1
    y = boxes.item(corner, corner) // BOX_LEVEL  # One pixel of a noisy bar would flicker.
    u, v = planes[1].item(corner, corner), planes[2].item(corner, corner)
    area = Area(top * BOX_PX, bottom * BOX_PX, left * BOX_PX, right * BOX_PX)
    return Bars((y, u, v), area if top < bottom else None)


def contrast_inside(bars: Bars | None, boxes: Boxes) -> float:
    """The deviation of luma, from a sample of the boxes."""
    if bars and bars.inside:
        top, bottom, left, right = (side // BOX_PX for side in bars.inside)
        boxes = boxes[top:bottom, left:right]
    return _spread(boxes[::2, ::2])[1] if boxes.size else 0.0


def common_bars(all_bars: Iterable[Bars | None]) -> Bars | None:
    """The margins that several frames have. One that changes colour is part of the picture."""
    return _common_bars(frozenset(all_bars))


@lru_cache(maxsize=64)
def _common_bars(distinct: frozenset[Bars | None]) -> Bars | None:
    found = [bars for bars in distinct if bars]
    if len(found) < len(distinct):
        return None
    channels = zip(*(bars.colour for bars in found), strict=True)
    if any(max(levels) - min(levels) > _SAME_COLOUR_LEVELS for levels in channels):
        return None
    colour = min(bars.colour for bars in found)
    if not (areas := {bars.inside for bars in found if bars.inside}):
        return Bars(colour, None)
    if any(_is_displaced(*pair) for pair in combinations(areas, 2)):
        return None
    tops, bottoms, lefts, rights = zip(*areas, strict=True)
    return Bars(colour, Area(min(tops), max(bottoms), min(lefts), max(rights)))


@lru_cache(maxsize=256)
def _is_displaced(old: Area, new: Area) -> bool:
    """Bars stand still. An area that keeps its size and moves is an object on a plain ground."""
    top, bottom, left, right = (b - a for a, b in zip(old, new, strict=True))
    keeps_size = max(abs(bottom - top), abs(right - left)) <= BOX_PX
    return keeps_size and max(abs(top + bottom), abs(left + right)) > 2 * BOX_PX


@kernel
def sum_boxes(luma: Plane) -> Boxes:
    height, width = luma.shape
    boxes = np.empty((height // BOX_PX, width // BOX_PX), np.int16)
    sums = np.empty(width, np.uint16)
    for row in range(len(boxes)):
        y, totals = BOX_PX * row, boxes[row]
        a, b, c, d = luma[y], luma[y + 1], luma[y + 2], luma[y + 3]
        for x in range(width):
            sums[x] = a[x] + b[x] + c[x] + d[x]
        for x in range(len(totals)):
            totals[x] = sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]
    return boxes


@kernel
def _picture_in(boxes: Boxes) -> tuple[int, int, int, int]:
    """Top, bottom, left and right, in boxes."""
    height, width = boxes.shape
    if min(height, width) < _MIN_BOXES:
        return 0, height, 0, width
    flat = max(_FLAT_LEVELS, _FLAT_SHARE * _spread(boxes[::4, ::4])[1])
    top, bottom = _picture_lines(boxes[:, ::2], flat)
    if top == bottom:
        return 0, 0, 0, 0
    left, right = _picture_lines(boxes[top:bottom:2].T, flat)
    if left == right:
        return top, bottom, 0, width
    is_afloat = bottom - top < height and right - left < width
    if is_afloat and _spread(boxes[top:bottom:2, left:right:2])[1] < _FLAT_LEVELS:
        return 0, height, 0, width  # A plain shape on a plain ground.
    return top, bottom, left, right


@kernel
def _spread(boxes: Boxes) -> tuple[float, float]:
    """The mean and the deviation in grey levels. NumPy's methods take seconds to compile."""
    total = squares = 0
    for row in range(boxes.shape[0]):
        for column in range(boxes.shape[1]):
            value = int(boxes[row, column])
            total += value
            squares += value * value
    mean = total / boxes.size
    return mean / BOX_LEVEL, max(squares / boxes.size - mean * mean, 0.0) ** 0.5 / BOX_LEVEL


@kernel
def _level(line: Boxes, flat: float) -> float:
    """The luma of a flat line. Any other gives infinity, which is near no level."""
    mean, deviation = _spread(line)
    return mean if deviation <= flat else np.inf


@kernel
def _picture_lines(lines: Boxes, flat: float) -> tuple[int, int]:
    """The range of lines that are no bar, leaving out islands such as a logo or a caption."""
    count, length = lines.shape
    near, far = _level(lines[:1], flat), _level(lines[-1:], flat)
    level, is_paired = min(near, far), abs(near - far) <= flat
    if not is_paired and level > _BLACK_LEVEL:
        return 0, count

    runs = np.empty(count, np.int64)  # How many lines of picture end with each.
    run = longest = 0
    for index in range(count):
        mean, deviation = _spread(lines[index : index + 1])
        run = run + 1 if (mean - level) ** 2 + deviation**2 > flat**2 else 0
        runs[index], longest = run, max(longest, run)
    if longest == 0:
        return 0, 0
    first, last = count, 0
    for index in range(count):
        if 2 * runs[index] >= longest:
            first, last = min(first, index + 1 - runs[index]), index + 1
    if longest < _MIN_BOXES or last - first > (1 - _MIN_BAR_SHARE) * count:
        return 0, count
    if not is_paired and runs[:first].sum() + runs[last:].sum():
        return 0, count  # A title band.

    # The outermost lines straddle the edge of the bar.
    first, last = first + (first > 0), last - (last < count)
    edge = 0
    for index in range(length):
        start, end = lines[first, index] / BOX_LEVEL, lines[last - 1, index] / BOX_LEVEL
        edge += min(abs(start - level), abs(end - level)) > flat
    is_bar = level <= _BLACK_LEVEL or edge >= _MIN_EDGE_SHARE * length
    return (first, last) if is_bar else (0, count)
