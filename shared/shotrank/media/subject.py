"""A close-up of how a window's subject moves, whatever its size and however dim the light."""

from collections.abc import Sequence

import cv2
import numpy as np

from shotrank.arrays import Floats, Image, Integers
from shotrank.compiled import kernel
from shotrank.media.changes import own_changes, quantile
from shotrank.media.colour import Plane
from shotrank.media.flow import MIN_SIDE_PX, WORK_PX, dense_flows
from shotrank.media.images import resize
from shotrank.media.light import bars_of, tone_curve, without
from shotrank.media.tiles import STEPS_PER_SECOND, TILE_PX, to_view

MAX_STEPS = 8 * STEPS_PER_SECOND
"""Enough for any window. Of anything longer, the middle is shown."""

SEARCH_PX = WORK_PX // 2
"""The longer side of a frame while the subject is sought. Shrinking averages noise away."""

FAINT = 20
"""Motion is halved in a step whose squared changes sum to this, so that specks show none."""

CORE = (0.15, 0.85)
BOX_OF_CORE, LEAST_BOX_PX = 1.7, 10
"""The box's side is a multiple of the span between these shares of the change."""

PLACE_STEPS, SIZE_STEPS = 3, 8
"""The box follows the subject's place, and its size, smoothed over about so many steps."""

CROP_PX = 2 * TILE_PX

BACKGROUND_SHARE, MOVE_OF_NOISE, SURE_LEVELS = 0.3, 1.5, 2
"""Flow is halved where a pixel changed by these levels more than a multiple of the background."""


def subject_view(lumas: Sequence[Plane], times_s: Sequence[float]) -> Image:
    """Follow what moves by itself with a box, and measure the flow in that at a fixed size.

    Args:
        lumas: Upright frames of one size, shown at the rising `times_s`. There may be only one.

    Returns:
        A tile of motion for each step of time; see `tiles`.
    """
    chosen, middles_s = _steps(np.array(times_s))
    if len(chosen) == 1:
        return to_view(np.zeros((1, TILE_PX, TILE_PX, 2), np.float32))
    shown_s = np.take(times_s, chosen)
    rates = 1 / np.diff(shown_s).reshape(-1, 1, 1, 1)
    velocities = _motion_in_box([lumas[at] for at in chosen]) * rates.astype(np.float32)
    return to_view(velocities[np.searchsorted(shown_s[1:-1], middles_s)])


def _steps(times_s: Floats) -> tuple[Integers, Floats]:
    """The distinct frames nearest to the ends of the steps, and the middle of each step."""
    count = min(max(int((times_s[-1] - times_s[0]) * STEPS_PER_SECOND + 1e-6), 1), MAX_STEPS)
    ends_s = (times_s[0] + times_s[-1]) / 2 + (np.arange(count + 1) - count / 2) / STEPS_PER_SECOND
    nearest = np.rint(np.interp(ends_s, times_s, np.arange(len(times_s)))).astype(int)
    return np.unique(nearest), (ends_s[:-1] + ends_s[1:]) / 2


def _motion_in_box(lumas: Sequence[Plane]) -> Floats:
    """From each frame to the next, in sides of the box, shape (n_steps, TILE_PX, TILE_PX, 2)."""
    pyramids = _pyramids(lumas)
    smalls = np.array([pyramid[0] for pyramid in pyramids])
    tones, (_, height, width) = tone_curve(smalls), smalls.shape
    squares, noises, cameras = own_changes(np.array([cv2.LUT(it, tones) for it in smalls]))
    amounts, boxes = squares.sum(axis=(1, 2)), _boxes(squares)
    followed = boxes[:, :2] + cameras.transpose(0, 2, 1) @ boxes
    busy = np.flatnonzero(amounts > FAINT / 10)
    pairs = [
        (_crop(pyramids[at], boxes[at, :2], tones), _crop(pyramids[at + 1], followed[at], tones))
        for at in busy
    ]
    flows = np.zeros((len(boxes), TILE_PX, TILE_PX, 2), np.float32)
    for at, pair, flow in zip(busy, pairs, dense_flows(pairs, finest_scale=0), strict=True):
        change = _change(*pair)
        floor = MOVE_OF_NOISE * max(quantile(change, BACKGROUND_SHARE), noises[at])
        gain = float(amounts[at] / (amounts[at] + FAINT) / CROP_PX)
        _keep_moved(flow, change, floor, gain, boxes[at], (height, width), flows[at])
    return flows


def _pyramids(lumas: Sequence[Plane]) -> list[tuple[Plane, ...]]:
    """Each frame inside any bars, at the size of the search and at twice and four times that."""
    shape = lumas[0].shape
    height, width = (max(round(side * SEARCH_PX / max(shape)), MIN_SIDE_PX) for side in shape)
    levels = {}
    for zoom in (4, 2, 1):
        levels[zoom] = lumas = [resize(luma, zoom * width, zoom * height) for luma in lumas]
    rows, columns = bars_of(np.array(lumas))
    cut = ([without(it, zoom * rows, zoom * columns) for it in levels[zoom]] for zoom in (1, 2, 4))
    return list(zip(*cut, strict=True))


def _boxes(squares: Floats) -> Floats:
    """For each step, the affine map from a crop's pixels to the frame's, shape (n_steps, 3, 3)."""
    columns, rows = squares.sum(axis=1) + 1e-6, squares.sum(axis=2) + 1e-6
    amounts = rows.sum(axis=1)
    apart = np.subtract.outer(*[np.arange(len(squares))] * 2)

    def smooth(values: Floats | Integers, steps: float) -> Floats:
        weights = np.exp(-0.5 * (apart / steps) ** 2) * np.sqrt(amounts)
        smoothed: Floats = weights / weights.sum(axis=1, keepdims=True) @ values
        return smoothed

    def core(profiles: Floats) -> Integers:
        passed = smooth(profiles / amounts[:, None], PLACE_STEPS).cumsum(axis=1)
        return np.array([(passed < share).sum(axis=1) for share in CORE])

    firsts, lasts = np.stack([core(columns), core(rows)], axis=2)
    spans = smooth((lasts - firsts).max(axis=1), SIZE_STEPS)
    scales = np.clip(BOX_OF_CORE * spans, LEAST_BOX_PX, SEARCH_PX)[:, None] / CROP_PX
    boxes = np.tile(np.eye(3), (len(squares), 1, 1))
    boxes[:, [0, 1], [0, 1]] = scales
    boxes[:, :2, 2] = smooth((firsts + lasts) / 2, 1) - scales * (CROP_PX - 1) / 2
    return boxes


def _crop(pyramid: Sequence[Plane], box: Floats, tones: Plane) -> Plane:
    """From the level whose pixels are nearest in size to the crop's."""
    level = int(box[0, 0] < 0.7) + int(box[0, 0] < 0.35)
    place = box * 2**level
    place[:, 2] += (2**level - 1) / 2
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (CROP_PX, CROP_PX)
    crop = cv2.warpAffine(pyramid[level], place, size, None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.LUT(crop, tones), np.uint8)


def _change(before: Plane, after: Plane) -> Plane:
    """How much each pixel of the tile changed, apart from the exposure."""
    steps = np.asarray(cv2.addWeighted(before, 1, after, -1, 128), np.uint8)
    change = cv2.convertScaleAbs(steps, beta=-quantile(steps, 0.5))
    return np.asarray(cv2.blur(cv2.resize(change, (TILE_PX, TILE_PX)), (3, 3)), np.uint8)


@kernel
def _keep_moved(
    flow: Floats,
    change: Plane,
    floor: float,
    gain: float,
    box: Floats,
    shape: tuple[int, int],
    kept: Floats,
) -> None:
    """Flow spreads into plain areas and beyond the frame, where nothing is seen to move."""
    for row in range(TILE_PX):
        for column in range(TILE_PX):
            x, y = box[0, 2] + box[0, 0] * (2 * column + 1), box[1, 2] + box[1, 1] * (2 * row + 1)
            excess = change[row, column] - floor
            if excess > 0 and 0 <= y < shape[0] and 0 <= x < shape[1]:
                for axis in range(2):
                    share = gain * excess / (excess + SURE_LEVELS)
                    kept[row, column, axis] = share * flow[row, column, axis]
