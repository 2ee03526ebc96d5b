"""Small upright copies of decoded frames, read straight from their YUV planes.

Converting a whole frame to RGB costs a third as much as decoding it. So each frame is shrunk
once, still as YUV, and only the pixels that end up in a view are ever converted.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from numpy.typing import NDArray

from shotrank.arrays import Image
from shotrank.media.colour import Colour
from shotrank.media.images import resize

Plane = NDArray[np.uint8]
"""One channel, shape (height_px, width_px)."""

_PLANAR_YUV = re.compile(r"yuvj?4[0-4][0-4]p(?:(\d+)le)?")


@dataclass(frozen=True)
class Geometry:
    """The size at which a video's frames are shown, and how they are turned upright."""

    width: int
    height: int
    transposed: bool
    row_step: int
    column_step: int

    @classmethod
    def of(cls, frame: VideoFrame, pixel_aspect: Fraction | None = None) -> Self:
        width, height = max(1, round(frame.width * (pixel_aspect or 1))), frame.height
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else [0] * 5
        if abs(b) > abs(a):  # The matrix moves (x, y) to (ax + cy, bx + dy).
            return cls(height, width, True, -1 if b < 0 else 1, -1 if c < 0 else 1)
        return cls(width, height, False, -1 if d < 0 else 1, -1 if a < 0 else 1)

    def scaled(self, longer_side_px: int) -> Self:
        """The same shape at another size, with even sides."""
        scale = longer_side_px / max(self.width, self.height)
        width, height = (2 * max(1, round(side * scale / 2)) for side in (self.width, self.height))
        return replace(self, width=width, height=height)


@dataclass(frozen=True)
class Picture:
    """A frame, upright and with square pixels: its luma, and all of YUV at half the size."""

    luma: Plane
    half: Image
    colour: Colour

    @classmethod
    def of(cls, frame: VideoFrame, geometry: Geometry) -> Self:
        """Copy a frame at the geometry's size, whose sides must be even."""
        layout = _PLANAR_YUV.fullmatch(frame.format.name)
        field_step = 2 if frame.interlaced_frame else 1  # One field has no combing.
        if layout is None:
            frame = _as_planar_yuv(frame)
        bits = int((layout and layout[1]) or 8)
        width, height = geometry.width, geometry.height
        y, u, v = (_samples(plane, bits)[::field_step] for plane in frame.planes)
        luma = _fit(y, bits, width, height, geometry)
        chroma = (_fit(plane, bits, width // 2, height // 2, geometry) for plane in (u, v))
        half = cv2.merge([resize(luma, width // 2, height // 2), *chroma])
        return cls(luma, np.asarray(half, np.uint8), Colour.of(frame))

    def rgb(self) -> Image:
        yuv = resize(self.half, *self.luma.shape[::-1])
        yuv[..., 0] = self.luma
        return self.colour.to_rgb(yuv)


def _as_planar_yuv(frame: VideoFrame) -> VideoFrame:
    if frame.format.is_rgb or frame.format.has_palette:
        converted = frame.reformat(
            format="yuv444p", dst_colorspace="ITU601", dst_color_range="JPEG"
        )
        converted.colorspace = 6
        return converted
    return frame.reformat(format="yuv420p")


def _samples(plane: VideoPlane, bits: int) -> NDArray[Any]:
    """The decoder's own memory, not a copy."""
    rows = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
    return rows[:: -1 if plane.line_size < 0 else 1, : plane.width]


def _fit(plane: NDArray[Any], bits: int, width: int, height: int, geometry: Geometry) -> Plane:
    """Bring a plane upright, to 8 bits and to a size."""
    if geometry.transposed:
        width, height = height, width
    # Exact halving is OpenCV's fastest way to average, and what remains is too little to alias.
    while plane.shape[0] >= 2 * height and plane.shape[1] >= 2 * width:
        rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
        even = plane[: 2 * rows, : 2 * columns]
        plane = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
    plane = cv2.resize(plane, (width, height))
    if bits > 8:
        plane = cv2.convertScaleAbs(plane, alpha=2.0 ** (8 - bits))
    if geometry.transposed:
        plane = cv2.transpose(plane)
    return np.ascontiguousarray(plane[:: geometry.row_step, :: geometry.column_step])
