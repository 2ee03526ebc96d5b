"""The stored form of a view: JPEG, which browsers can show as it is."""

import cv2
import numpy as np

from shotrank.arrays import Image
from shotrank.errors import ShotrankError

JPEG_QUALITY = 85


def encode_view(view: Image) -> bytes:
    settings = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(view, cv2.COLOR_RGB2BGR), settings)
    return jpeg.tobytes()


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
