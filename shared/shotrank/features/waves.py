"""Random Fourier features (Rahimi and Recht, 2007), which need no vocabulary.

On their mean over some descriptors, a linear detector acts as one with a Gaussian kernel.
"""

import hashlib
from functools import cache

import numpy as np

from shotrank.arrays import Floats


def mean_waves(descriptors: Floats, shares: Floats, size: int) -> Floats:
    """Descriptors, a row each, count as alike within a distance of 1."""
    angles = descriptors.astype(np.float32) @ _directions(descriptors.shape[1], size // 2)
    return np.concatenate([shares @ np.cos(angles), shares @ np.sin(angles)])


@cache
def _directions(n_values: int, n_waves: int) -> Floats:
    """Near normal. From a hash, since stored codes must outlive changes to numpy's generators."""
    noise = np.frombuffer(hashlib.shake_128(b"movement").digest(3 * n_values * n_waves), np.uint8)
    sums: Floats = noise.reshape(3, n_values, n_waves).sum(axis=0, dtype=np.float32)
    return (sums - 3 * 127.5) / 128
