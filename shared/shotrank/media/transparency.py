"""Transparent video on a white ground, as photos are shown."""

from collections.abc import Iterator
from typing import Any, cast

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from numpy.typing import NDArray

from shotrank.media.colour import Colour, Plane
from shotrank.media.pictures import as_planar_yuv

_OPAQUE = 250
"""Lossy coding leaves an opaque frame a little short of 255."""


def on_white(frame: VideoFrame, may_be_unused: bool) -> VideoFrame:
    """The frame itself if it is opaque.

    Args:
        may_be_unused: Whether an alpha channel of nothing but zeros is to be ignored.
    """
    alpha = _alpha(frame)
    if alpha is None or alpha.min() >= _OPAQUE or (may_be_unused and not alpha.any()):
        return frame
    return _blended(frame, alpha)


def through_matte(frame: VideoFrame, mattes: Iterator[VideoFrame]) -> VideoFrame:
    """Take a frame's transparency from a grey stream, which is read on to the frame's time."""
    matte = next((each for each in mattes if (each.time or 0) >= (frame.time or 0)), None)
    return (
        _blended(frame, np.asarray(matte.to_ndarray(format="gray"), np.uint8)) if matte else frame
    )


def _blended(frame: VideoFrame, alpha: Plane) -> VideoFrame:
    flat = as_planar_yuv(frame)
    flat.make_writable()
    white = 255 if Colour.of(flat).full_range else 235
    for plane, ground in zip(flat.planes, (white, 128, 128), strict=True):
        values = _values(plane, np.uint8)
        share = cv2.resize(alpha, values.shape[::-1], interpolation=cv2.INTER_AREA)
        values[:] = (values.astype(np.float32) - ground) * share / 255 + (ground + 0.5)
    return flat


def _alpha(frame: VideoFrame) -> Plane | None:
    form = frame.format
    last = form.components[-1]
    if not (last.is_alpha or form.has_palette):
        return None
    if form.name.startswith("yuva") and not form.is_big_endian:  # No need to convert.
        values = _values(frame.planes[3], np.uint8 if last.bits == 8 else np.uint16)
        return np.asarray(values >> (last.bits - 8), np.uint8)
    return np.ascontiguousarray(frame.to_ndarray(format="rgba", threads=1)[..., 3], np.uint8)


def _values(plane: VideoPlane, kind: type[np.integer[Any]]) -> NDArray[Any]:
    return np.frombuffer(cast(bytes, plane), kind).reshape(plane.height, -1)[:, : plane.width]
