"""How many copies `--fold` folds, and how many other shots: `python -m benchmarks.duplicates`.

Copies are made of `train` clips of `workout`. The other shots are the hardest there are: later
stretches of the same source video, and other actions before the same camera at night.
"""

import tempfile
from itertools import combinations
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks import crossval, treatments
from benchmarks.measure import print_table
from shotrank.media.writing import write_video
from shotrank.search.duplicates import are_alike, fingerprint


def with_logo(image):
    return cv2.putText(image.copy(), "TV1", (250, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255,) * 3, 2)


def each(treatment):
    return lambda frames: [treatment(frame) for frame in frames]


COPIES = {
    "Half the size": each(lambda it: cv2.resize(it, None, fx=0.5, fy=0.5)),
    "Darker, with noise": each(lambda it: treatments.noisy(treatments.darkened(it, 0.7, 1.2), 6)),
    "With a logo": each(with_logo),
    "Pillarboxed": each(lambda it: treatments.boxed(it, (240, 180), (320, 180))),
    "Less its first 5 frames": lambda frames: frames[5:],
}


def print_of(path):
    return fingerprint(crossval.stored_views(path))


def share_alike(pairs):
    verdicts = [are_alike(np.array([first]), second)[0] for first, second in pairs]
    return len(verdicts), f"{np.mean(verdicts):.0%}"


def rows(folder):
    paths, _, groups = crossval.training_rows("workout")
    prints = {path: print_of(path) for path in paths[:: len(paths) // 30]}
    for title, change in COPIES.items():
        pairs = []
        for path, original in prints.items():
            with av.open(path) as clip:
                frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]
            write_video(folder / "copy.mp4", change(frames), 25)
            pairs.append((original, print_of(folder / "copy.mp4")))
        yield title, *share_alike(pairs)
    yield "Other source videos", *share_alike(combinations(prints.values(), 2))
    scenes = ([paths[at] for at in np.flatnonzero(groups == it)[:2]] for it in np.unique(groups))
    pairs = (tuple(map(print_of, own)) for own in scenes if len(own) == 2)
    yield "The same exercise, seconds later", *share_alike(pairs)
    night = crossval.training_rows("dark")[0][::2]
    yield "Other clips at night", *share_alike(combinations(map(print_of, night), 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Pairs", "Number", "Folded"], rows(Path(scratch)))
