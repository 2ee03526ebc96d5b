"""Many features of a shot in one short vector that keeps their likenesses, for search."""

import hashlib
from collections.abc import Mapping
from functools import cache

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.features.catalogue import encoder_of
from shotrank.features.describe import quantise

HALF = 512


def sketch(codes: Mapping[str, Codes]) -> Codes:
    """Shape (n_shots, n_values). Each feature has the same say, and a lone one is its own sketch.

    Values are folded together under random signs, which keeps products between shots on average.
    Looks fill the first half and motion the second, so that photos compare with videos.
    """
    if len(codes) == 1:
        return next(iter(codes.values()))
    halves = np.zeros((2, len(next(iter(codes.values()))), HALF), np.float32)
    for name, rows in sorted(codes.items()):
        signed = np.pad(rows * _signs(name, rows.shape[1]), [(0, 0), (0, -rows.shape[1] % HALF)])
        folded = signed.reshape(len(rows), -1, HALF).sum(axis=1)
        lengths = np.linalg.norm(folded, axis=1, keepdims=True)
        is_of_looks = encoder_of(name).inputs[0] == "keyframe"
        halves[0 if is_of_looks else 1] += folded / np.maximum(lengths, 1)
    return quantise(np.hstack(list(halves)))


@cache
def _signs(name: str, count: int) -> Floats:
    """From a hash, since stored sketches must outlive changes to numpy's generators."""
    noise = np.frombuffer(hashlib.shake_128(name.encode()).digest(count), np.int8)
    return np.where(noise < 0, -1, 1).astype(np.float32)
