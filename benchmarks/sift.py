"""Dense SIFT beside VLFeat's flat-window dsift (Debian's libvlfeat-dev) and OpenCV's SIFT.

python -m benchmarks.sift
"""

import ctypes
import ctypes.util

import cv2
import numpy as np

from benchmarks.measure import DATA, cpu_seconds, print_table
from shotrank.features.extractors import GridSift

CELL_PX = 6
HEIGHT_PX, WIDTH_PX = 240, 320


class DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("size_steps_bounds_geometry", ctypes.c_int * 13),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("n_points", ctypes.c_int),
    )


def vlfeat():
    """A function that describes a channel and returns the number of points."""
    path = ctypes.util.find_library("vl")
    if path is None:
        raise SystemExit("VLFeat is missing. Install libvlfeat-dev.")
    library = ctypes.CDLL(path)
    library.vl_dsift_new_basic.restype = ctypes.POINTER(DsiftFilter)
    dsift = library.vl_dsift_new_basic(WIDTH_PX, HEIGHT_PX, CELL_PX, CELL_PX)
    dsift.contents.flat_window = 1

    def process(channel):
        library.vl_dsift_process(dsift, channel.ctypes.data_as(ctypes.c_void_p))
        return dsift.contents.n_points

    return process


def grid_keypoints(channel):
    """OpenCV keypoints at our points. Its cells are one and a half times a keypoint's size."""
    centres_px = GridSift(channel, CELL_PX).positions * channel.shape - 0.5
    return [cv2.KeyPoint(x, y, CELL_PX / 1.5, 0) for y, x in centres_px]


def main() -> None:
    cv2.setNumThreads(1)
    paths = sorted((DATA / "photos/images").iterdir())[:20]
    greys = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    greys = [cv2.resize(grey, (WIDTH_PX, HEIGHT_PX)) for grey in greys]
    channels = [grey.astype(np.float32) for grey in greys]
    keypoints, opencv = grid_keypoints(channels[0]), cv2.SIFT.create()
    contenders = {
        "shotrank": (lambda plane: len(GridSift(plane, CELL_PX).extract(plane, True)), channels),
        "VLFeat, flat window": (vlfeat(), channels),
        "OpenCV": (lambda plane: len(opencv.compute(plane, keypoints)[1]), greys),
    }
    measured = []
    for name, (work, planes) in contenders.items():
        seconds = cpu_seconds(lambda work=work, planes=planes: [*map(work, planes)], repeats=5)
        measured.append((name, work(planes[0]), 1000 * seconds / len(planes)))
    _, our_points, our_ms = measured[0]
    rows = [(name, n, ms, (ms / n) / (our_ms / our_points)) for name, n, ms in measured]
    print_table(["Dense SIFT", "Points", "ms a channel", "Times our cost a point"], rows)


if __name__ == "__main__":
    main()
