"""The stored form of a view: JPEG, which browsers can show as it is."""

import math

import cv2
import numpy as np

from shotrank.arrays import Image
from shotrank.errors import ShotrankError

BEST_QUALITY, WORST_QUALITY = 85, 25

BITS_A_PIXEL = {"early": 0.85, "late": 0.85, "ch": 0.75, "cv": 0.7, "mh": 0.5, "mv": 0.8}
"""About the most that a view takes. Those that are left out lose accuracy or looks if cut down.

Only a busy view exceeds its budget, and its strong edges survive. A dim or plain one, whose faint
detail is all that it has, keeps the best quality.
"""

_HEADER_BYTES = 300
_SHRINKAGE = 0.55
"""A JPEG's size falls as this power of its rounding steps."""


def encode_view(view: Image, name: str = "keyframe") -> bytes:
    bgr = cv2.cvtColor(view, cv2.COLOR_RGB2BGR)
    jpeg = _jpeg(bgr, BEST_QUALITY)
    bits = 8 * (len(jpeg) - _HEADER_BYTES) / (view.shape[0] * view.shape[1])
    if (excess := bits / BITS_A_PIXEL.get(name, math.inf)) <= 1:
        return jpeg
    # libjpeg's steps, in hundredths of those of quality 50.
    steps = (200 - 2 * BEST_QUALITY) * excess ** (1 / _SHRINKAGE)
    return _jpeg(bgr, max(round(100 - steps / 2 if steps < 100 else 5000 / steps), WORST_QUALITY))


def _jpeg(bgr: cv2.typing.MatLike, quality: int) -> bytes:
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", bgr, settings)[1].tobytes()


def decode_view(jpeg: bytes) -> Image:
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None
    if bgr is None:
        raise ShotrankError("a stored view is damaged; run `shotrank reindex --all` to renew it")
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def resize(image: Image, width_px: int, height_px: int) -> Image:
    """Average when shrinking a side to half or less. Otherwise interpolating is as good."""
    if image.shape[:2] == (height_px, width_px):
        return image
    halves = 2 * width_px <= image.shape[1] or 2 * height_px <= image.shape[0]
    method = cv2.INTER_AREA if halves else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width_px, height_px), interpolation=method), np.uint8)
