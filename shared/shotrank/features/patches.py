"""Local descriptors of one view, with every intermediate result computed once."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shotrank.arrays import Floats, Image, Integers
from shotrank.features.extractors import EXTRACTORS, Extractor
from shotrank.features.local import LocalEncoder

MIXTURES = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "intensity": (1 / 3, 1 / 3, 1 / 3),
    "red-green": (1 / math.sqrt(2), -1 / math.sqrt(2), 0),
    "yellow-blue": (1 / math.sqrt(6), 1 / math.sqrt(6), -2 / math.sqrt(6)),
    # The Gaussian colour model: spectral energy and its first two derivatives by wavelength.
    "energy": (0.06, 0.63, 0.27),
    "slope": (0.30, 0.04, -0.35),
    "curvature": (0.34, -0.60, 0.17),
}
"""Channels as weights of red, green and blue. A channel named "a/b" is the ratio of two."""

CHANGE_GAIN = 3
"""Changes from frame to frame are smaller than edges, and would otherwise pass for faint."""


class Sample(NamedTuple):
    """Patches of many views, a row each, with their blocks joined. See `Patches` for each field."""

    descriptors: Floats
    positions: Floats
    mirror: Integers


class Patches:
    """Describes the patches of one view, sharing work between the vocabularies that ask."""

    def __init__(self, image: Image) -> None:
        self._rgb = image.astype(np.float32)
        self._channels: dict[str, Floats] = {}
        self._extractors: dict[tuple[str, bool], Extractor] = {}
        self._blocks: dict[tuple[str, bool, bool, str], Floats] = {}

    def descriptors(self, encoder: LocalEncoder) -> list[Floats]:
        """One block of shape (n_patches, n_values) for each of the encoder's channels."""
        return [self._block(encoder, channel) for channel in encoder.channels]

    def positions(self, encoder: LocalEncoder) -> Floats:
        """Patch centres as fractions of (height, width), shape (n_patches, 2)."""
        return self._extractor(encoder).positions

    def mirror(self, encoder: LocalEncoder) -> Integers:
        """The order of the joined blocks' values when a patch is flipped left to right."""
        order = self._extractor(encoder).mirror
        return np.concatenate([order + at * len(order) for at in range(len(encoder.channels))])

    def _block(self, encoder: LocalEncoder, channel: str) -> Floats:
        key = encoder.extractor, encoder.temporal, encoder.rooted, channel
        if key not in self._blocks:
            plane = self._plane(encoder, channel)
            self._blocks[key] = self._extractor(encoder).extract(plane, encoder.rooted)
        return self._blocks[key]

    def _extractor(self, encoder: LocalEncoder) -> Extractor:
        key = encoder.extractor, encoder.temporal
        if key not in self._extractors:
            self._extractors[key] = EXTRACTORS[encoder.extractor](self._plane(encoder, "intensity"))
        return self._extractors[key]

    def _plane(self, encoder: LocalEncoder, channel: str) -> Floats:
        plane = self._channel(channel)
        if not encoder.temporal:
            return plane
        # Turned so that time runs across: bands and layouts then divide space, not time.
        change = np.diff(plane, axis=0, prepend=plane[:1])
        return np.asarray(cv2.transpose(CHANGE_GAIN * change))

    def _channel(self, name: str) -> Floats:
        if name not in self._channels:
            if "/" in name:
                above, below = map(self._channel, name.split("/"))
                plane = 255 * above / (below + 4)  # Or noise in black areas would become colour.
            else:
                plane = np.asarray(cv2.transform(self._rgb, np.array([MIXTURES[name]], np.float32)))
            self._channels[name] = plane
        return self._channels[name]
