"""How the features of `default` bear darkness, distance and reversal.

    python -m benchmarks.robustness

Each feature has a plain ridge regression, so that the learner has no part in the figures. The
`train` rows of `dark` are scored by halves that share no scene. Of `workout`, three seconds of one
`train` clip a group are learned as they are, and scored after a treatment.
"""

from itertools import takewhile

import av
import cv2
import numpy as np
from sklearn.linear_model import Ridge

from benchmarks.crossval import FOLDS, halves_of_dark, learn_vocabularies, training_rows
from benchmarks.measure import print_table
from shotrank.evidence.batches import compressed
from shotrank.features.catalogue import DEFAULT_FEATURES
from shotrank.features.describe import describe
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import unit_rows
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.shots import VIEW_PX, Span, Window
from shotrank.media.ticks import Frame
from shotrank.media.views import Sample

SECONDS = 3
SEEING = [name for name in DEFAULT_FEATURES if not name.startswith("sound-")]
FAMILIES = {
    "Keyframe": ("keyframe",),
    "Tomographs, energy and flow": ("ch", "mv", "energy", "flow"),
    "Subject": ("subject",),
    "All": ("",),
}
GRAIN = np.random.default_rng(0).normal(0.5, 1.5, (37, 240, 320)).astype(np.float32)


def read(path, seconds):
    with av.open(path) as container:
        frames = takewhile(lambda it: it.time < seconds, container.decode(video=0))
        pictures = [Picture.of(it, Geometry.of(it).scaled(VIEW_PX)) for it in frames]
        return pictures, float(container.streams.video[0].average_rate)


def views(pictures, rate):
    frames = [Frame(it, at / rate, (at + 1) / rate) for at, it in enumerate(pictures)]
    span = Span.of((len(frames), 0, frames[-1].end_s))
    return compressed(Window(span, Sample(frames, span.end_s).views())).views


def noisy(pictures, changed):
    for at, (planes, colour) in enumerate(pictures):
        luma, *chroma = map(changed, planes, range(3), strict=True)
        planes = [np.clip(luma + GRAIN[at % len(GRAIN)], 0, 255), *chroma]
        yield Picture([plane.astype(np.uint8) for plane in planes], colour)


def darkened(pictures):
    """To a twelfth of the light."""
    blacks = np.array([16, 128, 128], np.float32)
    return list(noisy(pictures, lambda plane, at: blacks[at] + (plane - blacks[at]) / 12))


def shrunk(pictures, scene, corner):
    """To a quarter of the width, in a corner of a still scene."""

    def inset(plane, at):
        whole, (height, width) = scene.planes[at].copy(), np.array(plane.shape) // 4
        top, left = 3 * height * (corner % 2), 3 * width * (corner // 2 % 2)
        small = cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
        whole[top : top + height, left : left + width] = small
        return whole

    return list(noisy(pictures, inset))


def scores(taught, truth, tried, folds):
    """By feature, each row's scores from the fold that leaves it out."""
    found = {name: np.zeros((len(codes), truth.shape[1])) for name, codes in tried.items()}
    for name in found:
        rows, others = unit_rows(taught[name]), unit_rows(tried[name])
        for held in folds:
            ridge = Ridge(rows[~held].var(axis=0).sum()).fit(rows[~held], truth[~held])
            found[name][held] = ridge.predict(others[held]).reshape(-1, truth.shape[1])
    return found


def by_family(found):
    return [sum(found[it] for it in found if it.startswith(own)) for own in FAMILIES.values()]


def mean_aps(taught, concepts, tried, folds):
    truth = np.array([[name in own for name in sorted(set().union(*concepts))] for own in concepts])
    places = [(held, at) for held in folds for at in range(truth.shape[1])]
    return [
        float(np.mean([average_precision(truth[place], fused[place]) for place in places]))
        for fused in by_family(scores(taught, truth * 1.0, tried, folds))
    ]


def shares_told_from_backwards(forwards, backwards, folds):
    both = {name: np.vstack([forwards[name], backwards[name]]) for name in forwards}
    truth = np.repeat([1.0, 0.0], len(folds[0]))[:, None]
    found = by_family(scores(both, truth, both, [np.tile(held, 2) for held in folds]))
    return [float(np.mean(np.sign(np.subtract(*np.split(it, 2)))) + 1) / 2 for it in found]


def rows():
    paths, concepts, _ = training_rows("dark")
    shots = [views(*read(path, np.inf)) for path in paths]
    codes = describe(shots, SEEING, learn_vocabularies(SEEING, shots, concepts))
    yield "`dark`", *mean_aps(codes, concepts, codes, halves_of_dark(paths))

    paths, concepts, groups = training_rows("workout")
    firsts = np.unique(groups, return_index=True)[1]
    concepts, treated = [concepts[row] for row in firsts], []
    folds = [np.arange(len(firsts)) % FOLDS == fold for fold in range(FOLDS)]
    for at, row in enumerate(firsts):
        pictures, rate = read(paths[row], SECONDS)
        [scene], _ = read(paths[np.random.default_rng(at).choice(firsts)], 0.01)
        each = pictures, darkened(pictures), shrunk(pictures, scene, at), pictures[::-1]
        treated.append([views(own, rate) for own in each])
    vocabularies = learn_vocabularies(SEEING, [own[0] for own in treated], concepts)
    plain, dark, small, backwards = (
        describe(shots, SEEING, vocabularies) for shots in zip(*treated, strict=True)
    )
    for name, codes in ("as it is", plain), ("darkened", dark), ("shrunk", small):
        yield f"`workout`, {name}", *mean_aps(plain, concepts, codes, folds)
    yield "Share told from backwards", *shares_told_from_backwards(plain, backwards, folds)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print_table(["Mean AP", *FAMILIES], rows())
