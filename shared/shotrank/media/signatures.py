"""A frame reduced to what tells one scene from another."""

from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shotrank.arrays import Floats, Image

_WIDTH, _HEIGHT, _BLOCK = 32, 24, 8
_REACH = 3
"""How far a block may move and still be matched: a tenth of the picture."""

_FAINT_EDGE = 4
"""Grey levels at which an edge counts half. Stronger ones count alike, whatever the exposure."""

_NOISE_ENERGY = 0.02
_YUV_WEIGHTS = (0.5, 2, 2)
_COLOUR_WEIGHT, _FAR_COLOUR = 0.45, 120


class Signature:
    """A thumbnail of a frame. Only cheap measures are taken unless a boundary is suspected."""

    def __init__(self, yuv: Image) -> None:
        double = cv2.resize(yuv, (2 * _WIDTH, 2 * _HEIGHT))
        self._thumbnail = cv2.resize(double, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
        self.contrast = float(cv2.meanStdDev(self._thumbnail)[1].max())

    def distance(self, other: "Signature") -> float:
        """The mean difference at each place, summed over Y, U and V."""
        return cv2.norm(self._thumbnail, other._thumbnail, cv2.NORM_L1) / (_WIDTH * _HEIGHT)

    def novelty(self, other: "Signature") -> float:
        """The change that motion does not explain: near 0 in a shot, 0.5 to 1 across a cut."""
        colour_change = np.abs(self._levels - other._levels).mean(axis=1) @ _YUV_WEIGHTS
        colour_share = min(float(colour_change) / _FAR_COLOUR, 1)
        return self._unmatched_edges(other) + _COLOUR_WEIGHT * colour_share

    def _unmatched_edges(self, other: "Signature") -> float:
        """The share of edge energy that is left when each block takes its best match."""
        errors = np.square(other._shifted_edges - self._edges).reshape(-1, _WIDTH)
        blocks = (_WIDTH // _BLOCK, len(errors) // _BLOCK)
        by_block = cv2.resize(errors, blocks, interpolation=cv2.INTER_AREA)
        left = by_block.reshape((2 * _REACH + 1) ** 2, -1).min(axis=0).mean()
        energy = np.mean(self._edges**2 + other._edges**2)
        return float(left / (energy + _NOISE_ENERGY))

    @cached_property
    def _edges(self) -> Floats:
        luma = self._thumbnail[..., 0].astype(np.float32)
        detail = luma - cv2.blur(luma, (5, 5))
        return np.asarray(detail / (np.abs(detail) + _FAINT_EDGE), np.float32)

    @cached_property
    def _shifted_edges(self) -> Floats:
        """Shape (n_row_shifts, n_column_shifts, height, width)."""
        padded = np.pad(self._edges, _REACH, "symmetric")
        return sliding_window_view(padded, (_HEIGHT, _WIDTH))

    @cached_property
    def _levels(self) -> Floats:
        """Each channel's values in order, which no movement within the frame changes."""
        return np.sort(self._thumbnail.reshape(-1, 3).T.astype(np.float32, order="C"))
