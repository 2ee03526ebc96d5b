"""A 2,048-word vocabulary from 750,000 RGB-SIFT descriptors, beside scikit-learn's k-means.

    python -m benchmarks.vocabulary

The error is the mean squared distance from a descriptor to its word. Needs about 3 GB.
"""

import time
from dataclasses import replace

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks.crossval import training_rows
from benchmarks.measure import print_table
from shotrank.features import words
from shotrank.features.catalogue import learner_of
from shotrank.features.kmeans import nearest_words


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def error(points, centres) -> float:
    some = points[::37]
    return float(np.square(some - centres[nearest_words(some, centres)]).sum(axis=1).mean())


def rows(shots):
    rng = np.random.default_rng(0)
    for name in ["keyframe-rgbsift-dense-2048", "keyframe-rgbsift-dense-2048-paper"]:
        recipe = replace(learner_of(name), group=None)
        sample = recipe.sample_patches(shots, rng)
        learned, seconds = timed(words.learn, sample, recipe, rng)
        points = sample.descriptors @ learned["axes"] if "axes" in learned else sample.descriptors
        yield "shotrank", *points.shape, seconds, error(points, learned["words"])
        if "axes" in learned:
            peer = MiniBatchKMeans(recipe.words, batch_size=8192, n_init=1, random_state=0)
            _, seconds = timed(peer.set_params(compute_labels=False).fit, points)
            yield "MiniBatchKMeans", *points.shape, seconds, error(points, peer.cluster_centers_)
        del sample, points


def main() -> None:
    cv2.setNumThreads(1)
    paths = training_rows("photos")[0][:750]
    shots = [{"keyframe": cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)} for path in paths]
    with threadpool_limits(1):
        print_table(["Method", "Descriptors", "Values", "CPU seconds", "Error"], rows(shots))


if __name__ == "__main__":
    main()
