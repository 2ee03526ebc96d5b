"""Photos of more than 8 bits a value."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotrank.media.colour import Plane

Values = NDArray[Any]
Conversion = Callable[[Values], Plane]

_SAMPLE_SIZE = 1 << 20


def top_8_of_16_bits(values: Values) -> Plane:
    return np.asarray(values >> 8, np.uint8)


def to_8_bits(photo: Values) -> Conversion:
    """A conversion that suits a photo's values, where its file does not say which is white."""
    sample = photo.ravel()[:: photo.size // _SAMPLE_SIZE | 1]
    finite = sample[np.isfinite(sample)]
    low, high = map(float, np.percentile(finite, [1, 99])) if finite.size else (0, 0)
    if low < -high / 10:  # Measurements, such as heights or temperatures.
        black, white = low, max(high, low + 1e-9)
    elif sample.dtype.kind == "f" and high <= 255:
        black, white = 0, 1 if high <= 2 else 255
    else:
        black, white = 0, 2 ** _bits(int(finite.max() if photo.dtype.kind == "f" else photo.max()))
    gain = (255 if white in (1, 255) else 256) / (white - black)

    def convert(values: Values) -> Plane:
        levels = (np.nan_to_num(values.astype(np.float32)) - black) * gain
        return np.asarray(np.clip(levels, 0, 255), np.uint8)

    return convert


def _bits(largest: int) -> int:
    """Sensors of 8 to 14 bits often fill only the low end of 16."""
    if 15_000 < largest < 1 << 14:  # Any other photo in this range may just be dark.
        return 14
    return next((bits for bits in (8, 10, 12, 16) if largest < 1 << bits), largest.bit_length())
