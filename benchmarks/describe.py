"""The cost of each detector set, and of A25 made with OpenCV's SIFT and scikit-learn.

    python -m benchmarks.describe

The peer shares what we share: each channel's SIFT, and one set of distances for hard and soft
assignment after the same PCA. It is given its Harris-Laplace points for nothing.
"""

from functools import partial

import cv2
import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.crossval import learn_vocabularies, stored_views, training_rows
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.sift import grid_keypoints
from shotrank.features import harris
from shotrank.features.catalogue import detector_set, encoder_of, learner_of
from shotrank.features.describe import describe
from shotrank.features.hsv import HSV_BINS
from shotrank.features.local import BANDS
from shotrank.features.patches import CHANGE_GAIN, MIXTURES
from shotrank.features.words import SIGMA

SETS = ["A25", "default", "A13", "A37", "A39", "imageclef", "A25-paper"]


def corner_keypoints(grey):
    keypoints, level = [], grey
    for step in range(harris.LEVELS):
        scale = harris.LEVEL_RATIO**step
        level = cv2.resize(level, [max(round(side / scale), 1) for side in grey.shape[::-1]])
        for y, x in harris.harris_laplace(level) * scale:
            keypoints.append(cv2.KeyPoint(x, y, 2 * harris.SCALE_PX * scale, 0, 0, step // 2))
    return keypoints or grid_keypoints(grey)[:1]


def peer_views(shot):
    """The keyframe, and each tomograph's change over time, in the 8 bits that OpenCV needs."""
    changes = {
        view: cv2.addWeighted(shot[view][1:], CHANGE_GAIN, shot[view][:-1], -CHANGE_GAIN, 128)
        for view in ("ch", "cv")
    }
    return {"keyframe": shot["keyframe"]} | {view: cv2.transpose(changes[view]) for view in changes}


def find_keypoints(shot):
    greys = {view: image.mean(axis=2, dtype=np.float32) for view, image in peer_views(shot).items()}
    dense = {(view, "dense"): grid_keypoints(grey) for view, grey in greys.items()}
    return dense | {("keyframe", "harris"): corner_keypoints(greys["keyframe"])}


def peer_sift(image, channel, keypoints):
    offset = 128 if min(MIXTURES[channel]) < 0 else 0
    plane = cv2.transform(image, np.array([[*MIXTURES[channel], offset]]))
    return np.sqrt(normalize(cv2.SIFT.create().compute(plane, keypoints)[1], "l1"))


def peer_a25(shot, keypoints, vocabularies):
    hsv = cv2.cvtColor(shot["keyframe"], cv2.COLOR_RGB2HSV)
    histograms = [cv2.calcHist([hsv], [0, 1, 2], None, HSV_BINS, [0, 180, 0, 256, 0, 256])]
    views, blocks = peer_views(shot), {}
    for name, vocabulary in vocabularies.items():
        recipe = learner_of(name)
        [view] = recipe.inputs
        image, points = views[view], keypoints[view, recipe.extractor]
        keys = [(view, recipe.extractor, channel) for channel in recipe.channels]
        blocks |= {key: peer_sift(image, key[2], points) for key in keys if key not in blocks}
        reduced = np.hstack([blocks[key] for key in keys]) @ vocabulary["axes"]
        squares = euclidean_distances(reduced, vocabulary["words"], squared=True)
        excess = np.minimum((squares - squares.min(axis=1, keepdims=True)) / (2 * SIGMA**2), 25)
        bands = (cv2.KeyPoint_convert(points)[:, 1] * BANDS / len(image)).astype(int)
        hard = np.bincount(bands * recipe.words + squares.argmin(axis=1))
        soft = np.eye(BANDS, dtype=np.float32)[:, bands] @ normalize(np.exp(-excess), "l1")
        histograms += [hard, soft]
    return [np.sqrt(histogram) for histogram in histograms]


def rows(shots):
    for name in SETS:
        features = detector_set(name).features
        vocabularies = learn_vocabularies(features, shots, [frozenset()] * len(shots))
        ms = 1000 * cpu_seconds(partial(describe, shots, features, vocabularies)) / len(shots)
        kilobytes = sum(encoder_of(each).size for each in features) / 1000
        yield name, len(features), kilobytes, ms
        if name == "A25":
            jobs = [partial(peer_a25, shot, find_keypoints(shot), vocabularies) for shot in shots]
            peer_ms = 1000 * np.mean([cpu_seconds(job, repeats=2) for job in jobs])
            yield f"A25 by the peer ({peer_ms / ms:.1f} times ours)", len(features), "", peer_ms


def main() -> None:
    cv2.setNumThreads(1)
    shots = [stored_views(path) for path in training_rows("workout")[0][::53]]
    with threadpool_limits(1):
        print_table(["Set", "Features", "KB a shot", "ms a shot"], rows(shots))


if __name__ == "__main__":
    main()
