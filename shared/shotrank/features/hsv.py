"""The colour histogram of a whole view."""

from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.features.encoder import Encoder

HSV_BINS = (12, 4, 4)


class HsvEncoder(Encoder):
    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        import cv2

        images = (cv2.cvtColor(shot[self.inputs[0]], cv2.COLOR_RGB2HSV) for shot in shots)
        ranges = [0, 180, 0, 256, 0, 256]
        counts = [cv2.calcHist([hsv], [0, 1, 2], None, HSV_BINS, ranges) for hsv in images]
        return np.sqrt(np.array(counts, np.float32)).reshape(len(shots), -1)
