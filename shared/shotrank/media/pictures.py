"""Small upright copies of decoded frames, read straight from their YUV planes.

Converting a whole frame to RGB costs a third as much as decoding it. So each frame is shrunk
once, still as YUV, and only the pixels that end up in a view are ever converted.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, Self, cast

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from numpy.typing import NDArray

from shotrank.arrays import Image
from shotrank.compiled import kernel
from shotrank.media.colour import BT601_TAG, Colour, Plane
from shotrank.media.images import resize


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


class Picture(NamedTuple):
    """A frame, upright and with square pixels: planes of Y, and of U and V at half the size."""

    planes: Sequence[Plane]
    colour: Colour

    @classmethod
    def of(cls, frame: VideoFrame, geometry: Geometry) -> Self:
        """Copy a frame at the geometry's size, whose sides must be even."""
        one_field = frame.interlaced_frame  # Both together would show combing.
        bits = _planar_yuv_bits(frame.format.name)
        if bits is None:
            frame, bits = as_planar_yuv(frame), 8
        sizes = zip(frame.planes, (1, 2, 2), strict=True)
        planes = [_fit(plane, bits, one_field, geometry, divisor) for plane, divisor in sizes]
        return cls(planes, Colour.of(frame))

    def rgb(self, divisor: int = 1) -> Image:
        """The picture at its own size, or smaller by a divisor."""
        height, width = (side // divisor for side in self.planes[0].shape)
        return self.colour.to_rgb(*[resize(plane, width, height) for plane in self.planes])


@cache
def _planar_yuv_bits(pixel_format: str) -> int | None:
    layout = re.fullmatch(r"yuvj?4[0-4][0-4]p(?:(\d+)le)?", pixel_format)
    return int(layout[1] or 8) if layout else None


def as_planar_yuv(frame: VideoFrame) -> VideoFrame:
    if not (frame.format.is_rgb or frame.format.has_palette):
        return frame.reformat(format="yuv420p", threads=1)
    converted = frame.reformat(
        format="yuv444p", dst_colorspace="ITU601", dst_color_range="JPEG", threads=1
    )
    converted.colorspace = BT601_TAG
    return converted


def _fit(source: VideoPlane, bits: int, one_field: bool, geometry: Geometry, divisor: int) -> Plane:
    """Bring a plane upright, to 8 bits and to the geometry's size over a divisor."""
    width, height = geometry.width // divisor, geometry.height // divisor
    if geometry.transposed:
        width, height = height, width
    rows: NDArray[Any] = np.frombuffer(cast(bytes, source), np.uint8 if bits == 8 else np.uint16)
    rows = rows.reshape(source.height, -1)
    pairs, band = min(source.width // (2 * width), 8), min(source.height // height, 16)
    plane: NDArray[Any]
    if pairs and band > 1:
        band -= band % 2 if one_field else 0
        plane = np.empty((source.height // band, source.width // (2 * pairs)), np.uint8)
        _average_boxes(rows, bits - 8, pairs, band, 2 if one_field or band > 3 else 1, plane)
    else:
        plane = rows[:: 2 if one_field else 1, : source.width] >> (bits - 8)
    if plane.shape != (height, width):
        plane = cv2.resize(plane, (width, height))  # What remains is too little to alias.
    if geometry.transposed:
        plane = cv2.transpose(plane)
    return np.ascontiguousarray(plane[:: geometry.row_step, :: geometry.column_step], np.uint8)


@kernel
def _average_boxes(
    rows: NDArray[Any], shift: int, pairs: int, band: int, row_step: int, out: Plane
) -> None:
    """Fill `out` with the means of boxes `2 * pairs` wide and `band` high.

    Only every `row_step`th row is read, since reading the frame is most of the cost.
    """
    height, width = out.shape
    sums, boxes = np.empty(width * pairs, np.uint16), np.empty(width, np.uint16)
    scale = np.float32(1 / (2 * pairs * ((band + row_step - 1) // row_step)))
    gain = np.uint64(256 >> shift)  # Unlike a variable shift, this vectorises in narrow lanes.
    for y in range(height):
        sums[:] = 0
        for row in range(y * band, (y + 1) * band, row_step):
            line = rows[row]
            if rows.itemsize == 1:
                for x in range(width * pairs):
                    sums[x] += line[2 * x] + line[2 * x + 1]
            else:
                for x in range(width * pairs):
                    sums[x] += ((line[2 * x] + line[2 * x + 1]) * gain) >> 8
        # Only fixed strides vectorise, so those up to 1080p are written out.
        if pairs == 1:
            for x in range(width):
                boxes[x] = sums[x]
        elif pairs == 2:
            for x in range(width):
                boxes[x] = sums[2 * x] + sums[2 * x + 1]
        elif pairs == 3:
            for x in range(width):
                boxes[x] = sums[3 * x] + sums[3 * x + 1] + sums[3 * x + 2]
        else:
            boxes[:] = 0
            for pair in range(pairs):
                for x in range(width):
                    boxes[x] += sums[np.uint64(x * pairs + pair)]
        means = out[y]
        for x in range(width):
            means[x] = np.uint8(
                min(np.float32(boxes[x]) * scale + np.float32(0.5), np.float32(255))
            )
