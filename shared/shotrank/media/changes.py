"""Where frames change by themselves: by more than the camera, the light and noise explain."""

from typing import NamedTuple

import cv2
import numpy as np

from shotrank.arrays import Floats
from shotrank.compiled import kernel
from shotrank.media.colour import Plane
from shotrank.media.flow import camera_moves, steady

LIGHT_PX = 15
"""A change that is even over a square of this side is one of light."""

CHANGE_OF_NOISE, LEAST_CHANGE = 2, 1.0
"""A change counts beyond this many times the frame's median, and these grey levels."""

STEADY_EDGE, SHAKEN_EDGE, SHAKEN_PX = 0.03, 0.15, 0.4
"""Edges never line up exactly, least of all if the camera moved this far. So much is excused."""

REACH_PX = 9
"""Movement goes on within a square of this side in the step before or after. A clock does not."""


class Changes(NamedTuple):
    """Of each step from one frame to the next.

    Attributes:
        squares: The squared grey levels that are unexplained, shape (n_steps, rows, columns).
        noises: The typical change, in grey levels.
        cameras: As `flow.camera_moves` gives them.
    """

    squares: Floats
    noises: Floats
    cameras: Floats


def own_changes(greys: Plane) -> Changes:
    """Given two or more small frames, shape (n_frames, rows, columns)."""
    lights = (cv2.blur(grey, (LIGHT_PX, LIGHT_PX)) for grey in greys)
    details = np.array(
        [cv2.addWeighted(it, 1, light, -1, 128) for it, light in zip(greys, lights, strict=True)]
    )
    cameras = camera_moves(details)
    _, height, width = greys.shape
    shakes_px = np.abs([width / 2, height / 2, 1] @ cameras).sum(axis=1)
    excuses = np.interp(shakes_px, [0, SHAKEN_PX], [STEADY_EDGE, SHAKEN_EDGE])
    excess, noises = np.empty_like(details[1:]), np.empty(len(cameras))
    for at, camera in enumerate(cameras):
        before = details[at]
        steps = cv2.absdiff(before, steady(before, details[at + 1], camera))
        change = np.asarray(cv2.blur(steps, (3, 3)), np.uint8)
        noises[at] = noise = quantile(change, 0.5)
        edges = cv2.blur(cv2.morphologyEx(before, cv2.MORPH_GRADIENT, _square(3)), (3, 3))
        floor = CHANGE_OF_NOISE * noise + LEAST_CHANGE
        excess[at] = cv2.addWeighted(change, 1, edges, -excuses[at], -floor)
    return Changes(np.square(_lasting(excess), dtype=np.float32), noises, cameras)


@kernel
def quantile(levels: Plane, share: float) -> float:
    """Interpolated within a level, since the noise of clean footage is less than one."""
    counts = np.zeros(256, np.int64)
    for y in range(0, levels.shape[0], 2):
        for x in range(0, levels.shape[1], 2):
            counts[levels[y, x]] += 1
    wanted, level = share * counts.sum(), 0
    while wanted > counts[level]:
        wanted, level = wanted - counts[level], level + 1
    return float(max(level - 0.5 + wanted / counts[level], 0))


def _lasting(excess: Plane) -> Plane:
    if len(excess) == 1:
        return excess
    near = np.array([cv2.dilate(cv2.add(step, step), _square(REACH_PX)) for step in excess])
    near = np.concatenate([near[1:2], near, near[-2:-1]])
    lasting: Plane = np.minimum(excess, np.maximum(near[:-2], near[2:]))
    return lasting


def _square(side_px: int) -> Plane:
    return np.ones((side_px, side_px), np.uint8)
