"""Whether anything moves in a take. Noise, flicker and a burnt-in clock are stillness."""

from collections import deque

import cv2
import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.compiled import kernel
from shotrank.media.colour import Plane
from shotrank.media.pictures import Picture

CELL_PX = 5
"""Pictures are compared in cells of this side, which averages most noise away."""

LEAST_CHANGE, PLAIN_CHANGE, SURE_CHANGE = 1.5, 6.0, 18.0
"""In grey levels. Dark footage needs the least, and no noise excuses the last: a pan would pass."""

CHANGE_OF_CONTRAST, CHANGE_OF_NOISE = 0.2, 4.2
"""A change exceeds this share of the picture's deviation, and this many times the noise."""

PARTS = 4
MOST_GAIN = 1.4
LIGHT_CELLS = 13
"""A change that is even over a square of this side is one of light."""

TEXT_HEIGHT = 1 / 6
"""A change that is taller than this share of the picture is no line of text."""

MIDDLE = (0.25, 0.7)
"""Above and below these shares of the height, what keeps changing in one place is a counter."""

LEAST_CELLS = 3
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
            # No change is new at first, which gives a counter the time to show where it is.
            self._reference, self._ages = cells, np.full(cells.shape[:2], MEMORY_TICKS // 2)
        changed = _changes(cells, self._reference)
        tallest, stirring = _measure(changed, self._ages, *MIDDLE)
        self._stirred.append(stirring >= LEAST_CELLS)
        is_lasting = self._stirred[-1] and sum(self._stirred) >= LASTING
        moves = is_lasting or tallest > TEXT_HEIGHT * len(changed)
        if afresh or moves:  # What it leaves just short of a change, noise would tip over later.
            self._reference = cells
        return moves


def _cells(picture: Picture) -> Floats:
    """Shape (rows, columns, 3): each cell's mean brightness, and the colour at its centre."""
    luma, blue, red = picture.planes
    rows, columns = (max(side_px // CELL_PX, 1) for side_px in luma.shape)
    return _average(luma, blue, red, rows, columns)


@kernel
def _average(luma: Plane, blue: Plane, red: Plane, rows: int, columns: int) -> Floats:
    cells = np.empty((rows, columns, 3), np.float32)
    sums = np.zeros(max(luma.shape[1], CELL_PX), np.uint16)
    for row in range(rows):
        sums[:] = 0
        for line in luma[row * CELL_PX : (row + 1) * CELL_PX]:
            for x in range(len(line)):
                sums[x] += line[x]
        y = row * CELL_PX // 2
        below = min(y + 1, len(blue) - 1)
        for column in range(columns):
            total, x = 0, column * CELL_PX // 2
            for at in range(CELL_PX):
                total += sums[column * CELL_PX + at]
            right = min(x + 1, blue.shape[1] - 1)
            cells[row, column, 0] = total / CELL_PX**2
            for channel, it in ((1, blue), (2, red)):
                four = it[y, x] + it[y, right] + it[below, x] + it[below, right]
                cells[row, column, channel] = four / 4
    return cells


def _changes(cells: Floats, reference: Floats) -> Flags:
    """Which cells differ by more than light and noise explain. Brings `reference` up to date."""
    (mean, contrast), (old_mean, old_contrast) = map(cv2.meanStdDev, (cells, reference))
    gain = np.clip((contrast + 1) / (old_contrast + 1), 1 / MOST_GAIN, MOST_GAIN)
    cv2.transform(reference, np.hstack([np.diagflat(gain), mean - gain * old_mean]), reference)
    light = np.asarray(cv2.blur(cells - reference, (LIGHT_CELLS, LIGHT_CELLS)), np.float32)
    least = min(max(CHANGE_OF_CONTRAST * float(contrast[0, 0]), LEAST_CHANGE), PLAIN_CHANGE)
    return _adopt_changes(cells, reference, light, least, abs(float((mean - old_mean)[0, 0])))


@kernel
def _adopt_changes(
    cells: Floats, reference: Floats, light: Floats, least: float, flicker: float
) -> Flags:
    """No light is evened out exactly, as where it clips, so the more it changed, the more may."""
    rows, columns, channels = cells.shape
    changed = np.zeros((rows, columns), np.bool_)
    for channel in range(channels):
        steps = cells[:, :, channel] - reference[:, :, channel]
        # Colour is stored coarsely, and wavers by a level or two in any footage.
        floor = max(CHANGE_OF_NOISE * _noise(steps), PLAIN_CHANGE if channel else least) + flicker
        ceiling = SURE_CHANGE * (2 if channel else 1) + flicker
        for y in range(rows):
            for x in range(columns):
                limit = min(floor + abs(light[y, x, 0]), ceiling)
                if min(abs(steps[y, x]), abs(steps[y, x] - light[y, x, channel])) > limit:
                    changed[y, x] = True
                    reference[y, x, channel] = cells[y, x, channel]
    return changed


@kernel
def _noise(steps: Floats) -> float:
    """How much neighbouring cells' steps differ, in the calmer of most parts of the picture.

    Movement stays in some parts, or changes neighbours alike. Squares are summed, not ranked,
    since a codec leaves most cells as they were and gives a few all the noise.
    """
    rows, columns = steps.shape
    sums = np.zeros((PARTS, PARTS))
    for y in range(0, rows, 2):
        for x in range(1, columns):
            sums[y * PARTS // rows, x * PARTS // columns] += (steps[y, x] - steps[y, x - 1]) ** 2
    typical = np.sort(sums.ravel())[sums.size * 5 // 8]
    return float(np.sqrt(typical * sums.size / (rows * columns / 2)))


@kernel
def _measure(changed: Flags, ages: Integers, top: float, bottom: float) -> tuple[int, int]:
    """The longest run of rows with a change, and how many changed cells are in no counter.

    A cell that changed alone is a speck, and counts for neither. `ages` has the ticks since each
    cell last changed, and is brought up to date.
    """
    rows, columns = changed.shape
    tallest = run = stirring = 0
    for y in range(rows):
        has_change, is_middle = False, top <= y / rows < bottom
        for x in range(columns):
            if changed[y, x] and changed[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].sum() > 1:
                has_change = True
                stirring += is_middle or ages[y, x] >= MEMORY_TICKS
            ages[y, x] = 0 if changed[y, x] else min(ages[y, x] + 1, MEMORY_TICKS)
        run = run + 1 if has_change else 0
        tallest = max(tallest, run)
    return tallest, stirring
