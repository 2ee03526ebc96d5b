"""A large photo, shrunk a strip of rows at a time so that it is never copied whole."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.Image import Image as Photo
from PIL.Image import Transpose

Strips = Callable[[Iterable[tuple[int, int]]], Iterator[Photo]]
"""Gives the strips between consecutive pairs of rows, from the top down."""

_STRIP_PIXELS = 1 << 22
_READ_BYTES = 1 << 20
_REDUCING_GAP = 3
_TURNS = {  # By EXIF orientation.
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
SIDEWAYS, _BOTTOM_FIRST = (5, 6, 7, 8), (3, 4, 6, 7)


def shrink(
    strips: Strips, stored_px: tuple[int, int], orientation: int, size_px: tuple[int, int]
) -> Photo:
    """The very pixels that turning the photo upright and Pillow's `resize` would give."""
    is_sideways, is_reversed = orientation in SIDEWAYS, orientation in _BOTTOM_FIRST
    width, height = stored_px[::-1] if is_sideways else stored_px
    across, down = (
        int(side / small / _REDUCING_GAP) or 1
        for side, small in zip((width, height), size_px, strict=True)
    )
    # Strips hold whole boxes, which count from the upright picture's corner.
    box = across if is_sideways else down
    n_rows, step = stored_px[1], box * max(1, _STRIP_PIXELS // (box * stored_px[0]))
    edges = sorted({0, *range(n_rows % step if is_reversed else 0, n_rows, step), n_rows})
    turned = (
        strip.transpose(_TURNS[orientation]) if orientation in _TURNS else strip
        for strip in strips(pairwise(edges))
    )
    parts = [strip.reduce((across, down)) if across * down > 1 else strip for strip in turned]
    reduced = _joined(parts[::-1] if is_reversed else parts, is_sideways)
    return reduced.resize(
        size_px, PIL.Image.Resampling.BICUBIC, box=(0, 0, width / across, height / down)
    )


def _joined(parts: list[Photo], side_by_side: bool) -> Photo:
    if len(parts) == 1:
        return parts[0]
    pixels = np.concatenate([np.asarray(part) for part in parts], axis=int(side_by_side))
    return PIL.Image.frombytes(parts[0].mode, pixels.shape[1::-1], pixels.tobytes())


def cropped(photo: Photo, rows: Iterable[tuple[int, int]]) -> Iterator[Photo]:
    for top, bottom in rows:
        yield photo if bottom - top == photo.height else photo.crop((0, top, photo.width, bottom))


def png_chunks(file: BinaryIO, kind: bytes) -> Iterator[bytes]:
    """The content of all chunks of one kind, in pieces."""
    file.seek(8)
    while len(header := file.read(8)) == 8 and header[4:] != b"IEND":
        length, name = struct.unpack(">I4s", header)
        end = file.tell() + length
        while name == kind and (piece := file.read(min(_READ_BYTES, end - file.tell()))):
            yield piece
        file.seek(end + 4)


def png_strips(file: BinaryIO, png: Photo, rows: Iterable[tuple[int, int]]) -> Iterator[Photo]:
    """Decode a PNG of 8 bits a channel that is not interlaced. Pillow would hold all of it."""
    pieces, inflater = png_chunks(file, b"IDAT"), zlib.decompressobj()
    row_bytes = 1 + png.width * len(png.getbands())
    above = bytes(row_bytes)
    for top, bottom in rows:
        # Rows are stored as differences from the row above, so that one leads, as it is.
        data, n_rows = bytearray(above), 1 + bottom - top
        while missing := n_rows * row_bytes - len(data):
            piece = inflater.unconsumed_tail or next(pieces, b"")
            data += (more := inflater.decompress(piece, missing))
            if not (piece or more) or (inflater.eof and len(more) < missing):
                raise EOFError("image file is truncated")
        stored = zlib.compress(data, 0)
        strip = PIL.Image.frombytes(png.mode, (png.width, n_rows), stored, "zip", png.mode)
        strip.info = png.info
        above = b"\0" + strip.crop((0, n_rows - 1, png.width, n_rows)).tobytes()
        yield strip.crop((0, 1, png.width, n_rows))
