"""The stored form of sound: whole decibels in each band of pitch, time running down."""

import zlib

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Floats
from shotrank.errors import ShotrankError

type Levels = NDArray[np.uint8]
"""Shape (n_rows, BANDS). A sine at full scale has `FULL_SCALE`, and silence has zero."""

BANDS, ROWS_PER_SECOND, FULL_SCALE = 64, 64, 120
LOWEST_HZ, HIGHEST_HZ = 40, 7400


def band_edges_hz() -> Floats:
    """On the mel scale. A band is a triangle over three edges in a row."""
    return np.geomspace(LOWEST_HZ + 700, HIGHEST_HZ + 700, BANDS + 2) - 700


def to_levels(powers: Floats) -> Levels:
    decibels = 10 * np.log10(np.maximum(powers, 10 ** (-FULL_SCALE / 10)))
    levels: Levels = np.rint(decibels + FULL_SCALE).astype(np.uint8)
    return levels


def encode_levels(levels: Levels) -> bytes:
    """Steps from band to band are small, and so are short in a Huffman code."""
    packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(np.diff(levels, prepend=np.uint8(0)).tobytes()) + packer.flush()


def decode_levels(data: bytes) -> Levels:
    try:
        steps = np.frombuffer(zlib.decompress(data), np.uint8)
    except zlib.error as error:
        raise ShotrankError(
            "stored sound is damaged; run `shotrank reindex --all` to renew it"
        ) from error
    return steps.reshape(-1, BANDS).cumsum(axis=1, dtype=np.uint8)
