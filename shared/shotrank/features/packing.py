"""Codes as bytes, without loss. The bytes that a row takes say how it is packed.

| Bytes a row | Holds |
|---|---|
| One for each value | Any codes |
| A quarter of that | Coarse codes. A byte has one value from each quarter of the row. |
| None | Rows of zeros, such as the motion of photos |
"""

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Codes, Integers
from shotrank.compiled import kernel


def pack(codes: Codes) -> bytes:
    """In the fewest bytes that give the same codes back."""
    if not codes.any():
        return b""
    if codes.shape[1] % 4 == 0:
        levels = (codes.view(np.uint8) + 3) >> 1 & 3
        levels[~codes.any(axis=1)] = 0
        first, second, third, fourth = np.hsplit(levels, 4)
        packed: bytes = (first | second << 2 | third << 4 | fourth << 6).tobytes()
        unpack(packed, np.arange(len(codes)), again := np.zeros(codes.shape, np.int8))
        if np.array_equal(again, codes):
            return packed
    return codes.tobytes()


def unpack(packed: bytes, rows: Integers, codes: Codes) -> None:
    """Write each packed row to its one of the `rows` of zeroed `codes`. Those of -1 are skipped."""
    width = len(packed) // len(rows)
    if len(packed) % len(rows) or (codes.shape[1] not in (width, 4 * width) and width):
        raise ValueError(f"{len(packed):,} bytes are not {len(rows)} codes of {codes.shape[1]:,}")
    values = np.frombuffer(packed, np.int8)
    if width == codes.shape[1]:  # The first call of a kernel would hold up `similar` by 0.25 s.
        codes[rows[rows >= 0]] = values.reshape(-1, width)[rows >= 0]
    else:
        _unpack(values, width, rows, codes)


@kernel
def _unpack(packed: NDArray[np.int8], width: int, rows: Integers, codes: Codes) -> None:
    for index, row in enumerate(rows):
        if row < 0:
            continue
        source, values = packed[index * width : (index + 1) * width], codes[row]
        # No coarse code is -3 throughout, so those bytes are free to stand for a row of zeros.
        if source.any():
            for quarter in range(4):
                part, shift = values[quarter * width : (quarter + 1) * width], np.int8(2 * quarter)
                for at in range(width):
                    part[at] = np.int8(np.int8(source[at] >> shift) & 3) * 2 - 3
