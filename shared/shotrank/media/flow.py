"""Optical flow between frames, with the camera's own motion taken out."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from shotrank.arrays import Floats, Image
from shotrank.media.images import resize

WORK_PX = 160
"""The longer side of a frame while it is measured."""

MIN_SIDE_PX = 32
"""OpenCV's optical flow needs this much, so a shorter side is stretched."""

STILL_PX = 0.1
"""Flow this small is noise."""

GRID = (5, 7)
"""The rows and columns of points that `camera_moves` follows."""


def own_motion(pairs: Sequence[Sequence[Image]]) -> tuple[Floats, Floats]:
    """Measure what moves by itself between each frame and its successor.

    Returns:
        The flow in working pixels as (x, y), on a grid of half the working size, with shape
        (n_pairs, rows, columns, 2); and the mean change of brightness, at the working size.
    """
    shape = pairs[0][0].shape[:2]
    height, width = (max(2 * round(side * WORK_PX / max(shape) / 2), MIN_SIDE_PX) for side in shape)
    greys = [[_grey(frame, width, height) for frame in pair] for pair in pairs]
    flows = np.array(dense_flows(greys, finest_scale=1))
    xs, ys = np.meshgrid(np.arange(0.5, width, 2), np.arange(0.5, height, 2))
    places = np.stack([xs, ys, np.ones_like(xs)], axis=2, dtype=np.float32)
    cameras = _fit_cameras(flows[:, 2::4, 2::4], places[2::4, 2::4])
    change = np.zeros((height, width), np.float32)
    for (before, after), camera in zip(greys, cameras, strict=True):
        cv2.accumulate(cv2.absdiff(before, steady(before, after, camera)), change)
    return flows - (places.reshape(-1, 3) @ cameras).reshape(flows.shape), change / len(pairs)


def dense_flows(pairs: Sequence[Sequence[Image]], finest_scale: int) -> list[Floats]:
    """Dense inverse search (Kroeger et al., 2016), on a grid of half the frames' size.

    Args:
        finest_scale: How often the frames are halved for the search's last pass.
    """
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(finest_scale)
    no_guess = np.empty((0, 0), np.float32)
    flows = (estimator.calc(before, after, no_guess) for before, after in pairs)
    return [np.asarray(cv2.resize(flow, None, fx=0.5, fy=0.5), np.float32) for flow in flows]


def camera_moves(greys: Image) -> Floats:
    """The camera's motion alone, from a few points of frames of half the working size.

    Returns:
        Shape (n_frames - 1, 3, 2), as `_fit_cameras` does.
    """
    ys, xs = (np.arange(1, 2 * n, 2) * greys.shape[1 + at] // (2 * n) for at, n in enumerate(GRID))
    places = np.array([(x, y, 1) for y in ys for x in xs], np.float32)
    points, until = places[:, :2].copy(), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.03)
    flows = []
    for before, after in pairwise(greys):
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            before, after, points, points.copy(), winSize=(8, 8), maxLevel=2, criteria=until
        )
        flows.append(np.where(found, moved - points, 0))  # A plain ground speaks for no motion.
    return _fit_cameras(2 * np.array(flows), places) / 2


def _grey(frame: Image, width_px: int, height_px: int) -> Image:
    return resize(np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)), width_px, height_px)


def _fit_cameras(flows: Floats, places: Floats) -> Floats:
    """The affine flow that most of each frame agrees on: pan, tilt, roll and zoom.

    Starts from the median and reweights, so that what moves by itself has almost no say.

    Returns:
        Shape (n_pairs, 3, 2), to multiply places given as (x, y, 1).
    """
    flows, places = flows.reshape(len(flows), -1, 2), places.reshape(-1, 3)
    cameras: Floats = np.zeros((len(flows), 3, 2), np.float32)
    cameras[:, 2] = np.median(flows, axis=1)
    for _ in range(3):
        misfits = flows - places @ cameras
        squares = misfits[..., 0] ** 2 + misfits[..., 1] ** 2
        weighted = places.T / (squares[:, None] + STILL_PX**2)
        cameras = np.linalg.solve(weighted @ places, weighted @ flows)
    return cameras


def steady(before: Image, after: Image, camera: Floats) -> Image:
    """Move `after` back onto `before`. What has left the picture counts as unchanged."""
    steadied = before.copy()
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = before.shape[::-1]
    cv2.warpAffine(after, np.eye(2, 3) + camera.T, size, steadied, flags, cv2.BORDER_TRANSPARENT)
    return steadied
