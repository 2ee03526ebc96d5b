"""Local descriptors of one view, with every intermediate result computed once."""

import math

import numpy as np

from shotrank.arrays import Floats, Image
from shotrank.features.catalogue import Vocabulary
from shotrank.features.sampling import SAMPLINGS, Sampling

DESCRIPTORS = {
    "sift": ("intensity",),
    "rgbsift": ("red", "green", "blue"),
    "oppsift": ("red-green", "yellow-blue", "intensity"),
    "csift": ("energy", "slope/energy", "curvature/energy"),
}
"""The channels of each descriptor. SIFT ignores scale, so intensity serves as the opponent O3."""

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


class Patches:
    """Describes the patches of one view, sharing work between the vocabularies that ask."""

    def __init__(self, image: Image) -> None:
        self._rgb = image.astype(np.float32)
        self._channels: dict[str, Floats] = {}
        self._samplings: dict[str, Sampling] = {}
        self._sift: dict[tuple[str, str, bool], Floats] = {}

    def positions(self, recipe: Vocabulary) -> Floats:
        """Patch centres as fractions of (height, width), shape (n_patches, 2)."""
        return self._sampling(recipe.sampling).positions

    def descriptors(self, recipe: Vocabulary) -> list[Floats]:
        """One block of shape (n_patches, 128) for each of the descriptor's channels."""
        rooted = recipe.dimensions is not None
        keys = [(name, recipe.sampling, rooted) for name in DESCRIPTORS[recipe.descriptor]]
        for key in keys:
            if key not in self._sift:
                self._sift[key] = self._sampling(key[1]).sift(self._channel(key[0]), rooted)
        return [self._sift[key] for key in keys]

    def _sampling(self, name: str) -> Sampling:
        if name not in self._samplings:
            self._samplings[name] = SAMPLINGS[name](self._channel("intensity"))
        return self._samplings[name]

    def _channel(self, name: str) -> Floats:
        if name not in self._channels:
            if "/" in name:
                # The offset keeps noise in black areas from becoming colour.
                above, below = map(self._channel, name.split("/"))
                self._channels[name] = 255 * above / (below + 4)
            else:
                self._channels[name] = self._rgb @ np.array(MIXTURES[name], np.float32)
        return self._channels[name]
