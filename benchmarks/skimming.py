"""What leaving frames out changes, when it is forced on small footage that has marks and labels.

Each file is one shot to the learner, which trains on `train` rows and scores `test` rows.
"""

import math
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks import boundaries
from benchmarks.crossval import cross_validate, learn_vocabularies, rows_of, stored_views
from benchmarks.measure import print_table
from benchmarks.segment import skimming_from
from shotrank.features.catalogue import detector_set
from shotrank.features.describe import describe
from shotrank.training.method import Method

WAYS = {"Every frame": math.inf, "Skimmed": 0}


def _each_way(work):
    for side_px in WAYS.values():
        with skimming_from(side_px):
            yield work()


def _compare_boundaries(title, videos):
    found = list(_each_way(lambda: boundaries.ours(list(videos))))
    exact, skimmed = ({(n, at) for n, cuts in enumerate(way) for at in cuts} for way in found)
    f1s = (boundaries.score(videos, lambda _, way=way: way)[0] for way in found)
    return title, len(exact), len(exact & skimmed), len(skimmed - exact), *f1s


def _compare_ap():
    train, test = rows_of("workout", "train"), rows_of("workout", "test")
    paths, concepts = train[0] + test[0], train[1] + test[1]
    groups = np.concatenate([train[2], test[2] + train[2].max() + 1])
    is_test = np.arange(len(paths)) >= len(train[0])
    features = detector_set("default").features
    codes, vocabularies = {}, {}
    for way, shots in zip(WAYS, _each_way(lambda: list(map(stored_views, paths))), strict=True):
        vocabularies = vocabularies or learn_vocabularies(
            features, shots[: len(train[0])], concepts
        )
        codes[way] = describe(shots, features, vocabularies)
    exact, skimmed = codes.values()
    mixed = {name: np.where(is_test[:, None], skimmed[name], exact[name]) for name in features}
    for title, own in (codes | {"Only the test clips skimmed": mixed}).items():
        recipe = Method("default", detector_set("default").selection).recipe()
        yield title, cross_validate(own, concepts, groups, [recipe], [is_test])[0, 0].item()


def main():
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Footage", "Boundaries", "The same frame", "Others", "F1", "F1, skimmed"],
            (_compare_boundaries(*each) for each in boundaries.edited(Path(folder), "test")),
        )
    print_table(["`workout`", "Mean AP"], _compare_ap())


if __name__ == "__main__":
    main()
