"""Views that follow what moves in a shot, apart from the camera and inside any black bars."""

import cv2
import numpy as np

from shotrank.arrays import Flags, Floats, Image
from shotrank.media.flow import own_motion
from shotrank.media.images import resize

MOMENTS_PER_SECOND = 4
MIN_MOMENTS, MAX_MOMENTS = 4, 16
"""Motion is measured at evenly spaced moments, fewer in short shots to keep fast cutting cheap."""

SLICES = (0.15, 0.5, 0.85)
"""Tomographs are taken where these shares of the motion have been passed."""

SLICE_ROWS = 100
TILE_PX = 48
BLACK = 24
SLOW_PX = 0.3
"""Speeds are scaled as if some reached this, or the errors of flow would fill a still shot."""


def motion_views(cube: Image, duration_s: float) -> dict[str, Image]:
    """Sum up a shot's motion in four images.

    Args:
        cube: Upright RGB frames evenly spaced over the shot, shape (n_frames, height_px,
            width_px, 3). There may be only one.

    Returns:
        "mh", "mv": The tomographs of three rows, and of three columns, through the motion.
        "energy": Mean horizontal and vertical speed in red and green, and change in blue.
        "flow": The flow around the centre of motion at each moment, side by side: rightwards
            in red and downwards in green.
    """
    moments = np.clip(round(duration_s * MOMENTS_PER_SECOND), MIN_MOMENTS, MAX_MOMENTS)
    firsts = ((np.arange(moments) + 0.5) / moments * (len(cube) - 1)).astype(int)
    cube = cube[:, *_inside_bars(cube[firsts])]
    flows, change = own_motion([(cube[at], cube[min(at + 1, len(cube) - 1)]) for at in firsts])
    height, width = change.shape
    speeds = np.asarray(cv2.resize(np.abs(flows).mean(axis=0), (width, height)), np.float32)
    # Flow spreads into flat areas and brightness changes in noisy ones; the product does neither.
    weights = (change * (speeds[..., 0] + speeds[..., 1])) ** 2 + 1e-9
    rows, columns = _quantiles(weights.sum(axis=1)), _quantiles(weights.sum(axis=0))
    return {
        "mh": _tomographs(cube, rows, width),
        "mv": _tomographs(cube.swapaxes(1, 2), columns, height),
        "energy": np.dstack([_brighten(speeds, SLOW_PX), _brighten(change, 1)]),
        "flow": _flow_strip(flows, np.median([rows, columns], axis=1)),
    }


def _inside_bars(frames: Image) -> tuple[slice, slice]:
    """The rows and columns between letterbox or pillarbox bars: equal margins that stay black."""
    lit = frames.max(axis=0) > BLACK
    return _between_bars(lit.any(axis=(1, 2))), _between_bars(lit.any(axis=0).any(axis=1))


def _between_bars(lit: Flags) -> slice:
    bar_px = min(lit.argmax(), lit[::-1].argmax())
    # Less than a quarter of the frame is no picture, but a small light in the dark.
    return slice(bar_px, len(lit) - bar_px) if bar_px < 3 / 8 * len(lit) else slice(None)


def _quantiles(weights: Floats) -> Floats:
    """Where `SLICES` of the weight have been passed, as fractions of the length."""
    passed = np.cumsum(weights, dtype=float)
    places: Floats = np.searchsorted(passed, np.multiply(SLICES, passed[-1])) + 0.5
    return places / len(weights)


def _tomographs(cube: Image, rows: Floats, width_px: int) -> Image:
    lines = (cube[:, int(row * cube.shape[1])] for row in rows)
    return np.vstack([resize(line, width_px, SLICE_ROWS) for line in lines])


def _brighten(values: Floats, least_peak: float) -> Image:
    """Stretch to the full range, unless that would only show noise."""
    return np.asarray(255 * np.sqrt(values / max(float(values.max()), least_peak)), np.uint8)


def _flow_strip(flows: Floats, centre: Floats) -> Image:
    """Speeds are relative to the shot's fastest, so that frame rate and distance matter little."""
    shape = np.array(flows.shape[1:3])
    side = shape.min()
    top, left = np.clip(centre * shape - side / 2, 0, shape - side).astype(int)
    squares = flows[:, top : top + side, left : left + side]
    strip = np.hstack([cv2.resize(square, (TILE_PX, TILE_PX)) for square in squares])
    strip = strip / (np.percentile(np.abs(strip[::2, ::2]), 99) + SLOW_PX)
    x, y = strip[..., 0], strip[..., 1]
    # Roughly a square root of the speed, which leaves slow motion some of the 256 levels.
    gain = 70 / np.sqrt(np.sqrt(x * x + y * y) + 0.15)
    levels = 128 + np.dstack([x * gain, y * gain, np.zeros_like(x)])
    return np.asarray(np.clip(levels.round(), 0, 255), np.uint8)
