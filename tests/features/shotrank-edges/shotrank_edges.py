import cv2
import numpy as np

from shotrank.features.catalogue import detector_set
from shotrank.features.encoder import DetectorSet, Encoder


class Edges(Encoder):
    """Where a keyframe has more edges than is usual, on an 8 by 8 grid."""

    def fit(self, shots, concepts, settings):
        return {"usual": grids(shots).mean(axis=0)}

    def encode(self, shots, vocabulary):
        return grids(shots) - vocabulary["usual"]


def grids(shots):
    edges = (cv2.Canny(shot["keyframe"], 80, 160) for shot in shots)
    return np.array([cv2.resize(it, (8, 8), interpolation=cv2.INTER_AREA).ravel() for it in edges])


EDGES = Edges("edges.grid", ("keyframe",), size=64, learns="edges.usual", shots=100, cost_ms=1)
DETECTORS = DetectorSet((*detector_set("default").encoders, EDGES))
