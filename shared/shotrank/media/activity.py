"""Whether anything moves in a take. Noise, flicker and a burnt-in clock are stillness."""

from collections import deque

import cv2
import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.compiled import kernel
from shotrank.media.pictures import Picture

CELL_PX = 5
"""Pictures are compared in cells of this side, which averages most noise away."""

LEAST_CHANGE, PLAIN_CHANGE, SURE_CHANGE = 1.5, 6.0, 18.0
"""In grey levels. Dark footage needs the least, and no noise excuses the last: a pan would pass."""

CHANGE_OF_CONTRAST, CHANGE_OF_NOISE = 0.2, 9.0
"""A change exceeds this share of the picture's deviation, and this many median differences."""

MOST_GAIN = 1.4
LIGHT_CELLS = 13
"""A change that is even over a square of this side is one of light."""

TEXT_HEIGHT = 1 / 6
"""A change that is taller than this share of the picture is no line of text."""

MIDDLE = (0.25, 0.7)
"""Above and below these shares of the height, what keeps changing in one place is a counter."""

LEAST_CELLS = 2
LASTING, OF_TICKS = 3, 4
"""A small change must come in so many of the last ticks, which a clock's seconds do not."""

MEMORY_TICKS = 16


class Activity:
    """Is shown a picture from each tick of a take.

    Each cell is compared with how it looked when it last changed, so slow movement adds up.
    """

    def __init__(self) -> None:
        self._reference: Floats | None = None
        self._ages: Integers = np.zeros((0, 0), int)
        self._stirred: deque[bool] = deque(maxlen=OF_TICKS)

    def sees_movement(self, picture: Picture, *, afresh: bool) -> bool:
        """With `afresh`, later verdicts do not depend on pictures before this one."""
        cells = _cells(picture)
        if self._reference is None:
            self._reference, self._ages = cells, np.full(cells.shape[:2], MEMORY_TICKS)
        changed = _changes(cells, self._reference)
        tallest, stirring = _measure(changed, self._ages, *MIDDLE)
        self._stirred.append(stirring >= LEAST_CELLS)
        is_lasting = self._stirred[-1] and sum(self._stirred) >= LASTING
        moves = is_lasting or tallest > TEXT_HEIGHT * len(changed)
        if afresh or moves:  # What it leaves just short of a change, noise would tip over later.
            self._reference = cells
        return moves


def _cells(picture: Picture) -> Floats:
    """Shape (rows, columns, 3). Whole boxes are much the quickest to average."""
    luma, *chroma = picture.planes
    rows, columns = (max(side_px // CELL_PX, 1) for side_px in luma.shape)
    boxes = luma[: rows * CELL_PX, : columns * CELL_PX].astype(np.float32)
    planes = [cv2.resize(boxes, (columns, rows), interpolation=cv2.INTER_AREA)]
    planes += [
        cv2.resize(cv2.blur(it, (3, 3)), (columns, rows)).astype(np.float32) for it in chroma
    ]
    return np.asarray(cv2.merge(planes), np.float32)


def _changes(cells: Floats, reference: Floats) -> Flags:
    """Which cells differ by more than light and noise explain. Brings `reference` up to date."""
    (mean, contrast), (old_mean, old_contrast) = map(cv2.meanStdDev, (cells, reference))
    gain = np.clip((contrast + 1) / (old_contrast + 1), 1 / MOST_GAIN, MOST_GAIN)
    cv2.transform(reference, np.hstack([np.diagflat(gain), mean - gain * old_mean]), reference)
    difference = cells - reference
    light = np.asarray(cv2.blur(difference, (LIGHT_CELLS, LIGHT_CELLS)), np.float32)
    least = min(max(CHANGE_OF_CONTRAST * float(contrast[0, 0]), LEAST_CHANGE), PLAIN_CHANGE)
    return _adopt_changes(cells, reference, light, least)


@kernel
def _adopt_changes(cells: Floats, reference: Floats, light: Floats, least: float) -> Flags:
    rows, columns, channels = cells.shape
    changed = np.zeros((rows, columns), np.bool_)
    for channel in range(channels):
        sample = (cells[::3, ::3, channel] - reference[::3, ::3, channel]) - light[
            ::3, ::3, channel
        ]
        # Colour is stored coarsely, and flickers by a level or two in any footage.
        limit = max(CHANGE_OF_NOISE * np.median(np.abs(sample)), PLAIN_CHANGE if channel else least)
        limit = min(limit, SURE_CHANGE)
        for y in range(rows):
            for x in range(columns):
                step = cells[y, x, channel] - reference[y, x, channel]
                if abs(step) > limit and abs(step - light[y, x, channel]) > limit:
                    changed[y, x] = True
                    reference[y, x, channel] = cells[y, x, channel]
    return changed


@kernel
def _measure(changed: Flags, ages: Integers, top: float, bottom: float) -> tuple[int, int]:
    """The longest run of rows with a change, and how many changed cells are in no counter.

    `ages` has the ticks since each cell last changed, and is brought up to date.
    """
    tallest = run = stirring = 0
    for y in range(len(changed)):
        run = run + 1 if changed[y].any() else 0
        tallest = max(tallest, run)
        is_middle = top <= y / len(changed) < bottom
        for x in range(changed.shape[1]):
            stirring += changed[y, x] and (is_middle or ages[y, x] >= MEMORY_TICKS)
            ages[y, x] = 0 if changed[y, x] else min(ages[y, x] + 1, MEMORY_TICKS)
    return tallest, stirring
