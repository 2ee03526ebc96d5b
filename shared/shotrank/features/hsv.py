"""The colour histogram of a whole view."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from shotrank.arrays import Arrays, Floats, Image
from shotrank.features.catalogue import HSV_BINS, Feature


def encode(
    images: Sequence[Image], features: Sequence[Feature], vocabularies: Mapping[str, Arrays]
) -> dict[str, Floats]:
    [feature] = features
    return {feature.name: np.sqrt([_histogram(image) for image in images])}


def _histogram(image: Image) -> Floats:
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, HSV_BINS, [0, 180, 0, 256, 0, 256])
    return np.asarray(counts, np.float32).ravel()
