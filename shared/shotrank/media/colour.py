"""From a video's own YUV to the RGB that an ordinary screen shows."""

from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from shotrank.arrays import Floats, Image
from shotrank.compiled import kernel

Plane = NDArray[np.uint8]
"""One channel, shape (height_px, width_px)."""

# The numbers that name matrices and transfer curves are those of ITU-T H.273.
BT601_TAG = 6
_BT709, _BT601, _BT2020 = (0.2126, 0.0722), (0.299, 0.114), (0.2627, 0.0593)
_RED_AND_BLUE_WEIGHTS = {1: _BT709, 5: _BT601, BT601_TAG: _BT601, 9: _BT2020, 10: _BT2020}
_PQ, _HLG = HDR_TRANSFERS = 16, 18
_FULL_RANGE = 2

_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_PAPER_WHITE_NITS = 203
_LIGHT_STEPS = 4096
"""Linear light is held in 16 bits, with paper white at this value."""


class Colour(NamedTuple):
    """How to read a frame's YUV values."""

    red_and_blue_weights: tuple[float, float]
    full_range: bool
    transfer: int

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Follow the frame's tags, and take untagged HD for BT.709 as players do."""
        untagged = _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601
        weights = _RED_AND_BLUE_WEIGHTS.get(frame.colorspace, untagged)
        return cls(weights, frame.color_range == _FULL_RANGE, frame.color_trc)

    def to_rgb(self, y: Plane, u: Plane, v: Plane) -> Image:
        """Convert planes of one size, tone-mapping HDR."""
        rgb = np.empty((*y.shape, 3), np.uint8)
        matrix = _yuv_to_rgb(*self.red_and_blue_weights, self.full_range)
        _mix(y.ravel(), u.ravel(), v.ravel(), matrix, rgb.ravel())
        return tone_mapped(rgb, self.transfer) if self.transfer in HDR_TRANSFERS else rgb


def tone_mapped(rgb: Image, transfer: int) -> Image:
    """An HDR picture in BT.2020, for an ordinary screen."""
    light = cv2.transform(cv2.LUT(rgb, _linear_light(transfer)), _BT2020_TO_BT709)
    return _tone_curve().take(np.asarray(light, np.uint16))


@kernel
def _mix(y: Plane, u: Plane, v: Plane, matrix: Floats, rgb: Image) -> None:
    """Apply an affine map to flat planes. Several times as fast as `cv2.transform`."""
    gain, _, red_v, red_0 = matrix[0]
    _, green_u, green_v, green_0 = matrix[1]
    _, blue_u, _, blue_0 = matrix[2]
    low, high = np.float32(0), np.float32(255)
    for index in range(len(y)):
        grey, cb, cr = gain * np.float32(y[index]), np.float32(u[index]), np.float32(v[index])
        rgb[3 * index] = min(max(grey + red_v * cr + red_0, low), high)
        rgb[3 * index + 1] = min(max(grey + green_u * cb + green_v * cr + green_0, low), high)
        rgb[3 * index + 2] = min(max(grey + blue_u * cb + blue_0, low), high)


@cache
def _yuv_to_rgb(red: float, blue: float, full_range: bool) -> Floats:
    """An affine map, shape (3, 4), whose results round by truncation."""
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    black, spans = (0, [255, 255, 255]) if full_range else (16, [219, 224, 224])
    linear = np.linalg.inv(to_yuv) * 255 / np.array(spans)
    return np.column_stack([linear, 0.5 - linear @ [black, 128, 128]]).astype(np.float32)


@cache
def _linear_light(transfer: int) -> NDArray[np.uint16]:
    """The light of each 8-bit signal value, by ITU-R BT.2100."""
    signal = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return np.minimum(nits / _PAPER_WHITE_NITS * _LIGHT_STEPS, 65535).astype(np.uint16)


@cache
def _tone_curve() -> Image:
    """The screen value of each level of light: linear to half of white, then easing off."""
    light = np.arange(65536) / _LIGHT_STEPS
    eased = np.where(light < 0.5, light, 1 - 0.25 / np.maximum(light, 0.5))
    return np.asarray(np.rint(255 * eased ** (1 / 2.2)), np.uint8)
