"""Mean AP of detector sets, by cross-validation over the groups of a data set's `train` rows.

    python -m benchmarks.crossval workout A13 A25 default

Vocabularies are learned once from all `train` rows; detectors, calibration and selection are
learned again in each fold. `test` rows are never read. A fold of `dark` leaves whole scenes out.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, print_table
from shotrank.features.catalogue import detector_set, encoder_of, learner_of
from shotrank.features.describe import describe, fit
from shotrank.learning.learner import Learner
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import Scorer
from shotrank.media.evidence import KINDS
from shotrank.media.images import decode_view, encode_view
from shotrank.media.segment import Segmenter
from shotrank.media.shots import Span
from shotrank.media.spectrogram import heard
from shotrank.settings import Settings
from shotrank.training.material import material_of
from shotrank.training.method import Method

FOLDS = 5

# Groups of different concepts share scenes. Each half has every concept, and no scene of the other.
DARK_HALF = {"Jump_11", "Run_11", "Walk_14", "Sit_2", "Stand_2", "Stand_9", "Turn_7"}


def training_rows(data_set: str):
    return rows_of(data_set, "train")


def rows_of(data_set: str, split: str) -> tuple[list[Path], list[frozenset[str]], np.ndarray]:
    """Each file's path, concepts and group number."""
    concepts, groups = defaultdict(set), {}
    with (DATA / data_set / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            if row["split"] == split:
                path = DATA / data_set / row["path"]
                concepts[path].add(row["concept"])
                groups[path] = row.get("group", row["path"])
    numbers = np.unique([*groups.values()], return_inverse=True)[1]
    return [*concepts], [*map(frozenset, concepts.values())], numbers


def halves_of_dark(paths: list[Path]) -> list[np.ndarray]:
    half = np.array([path.stem.rpartition("_")[0] in DARK_HALF for path in paths])
    return [half, ~half]


def stored_views(path: Path) -> dict[str, np.ndarray]:
    """The views of a file's longest shot, as they come back from storage."""
    with path.open("rb") as file, Segmenter(file) as segmenter:
        shot = max(segmenter.shots(), key=lambda shot: shot.frames)
        span = Span.of((shot.frames, shot.start_s, shot.end_s))
        [(_, sound)] = heard(file, [span], KINDS) if shot.end_s else [(span, {})]
    return {name: decode_view(encode_view(it, name)) for name, it in shot.views.items()} | sound


def learn_vocabularies(features, shots, concepts) -> dict:
    order = np.random.default_rng(0).permutation(len(shots))
    vocabularies = {}
    for name in {encoder_of(name).vocabulary for name in features} - {None}:
        rows = order[: learner_of(name).shots]
        sample = [shots[row] for row in rows], [concepts[row] for row in rows]
        vocabularies[name] = fit(learner_of(name), *sample, Settings.load())
    return vocabularies


def cross_validate(codes, concepts, groups, recipes, folds=None) -> np.ndarray:
    """Each recipe's AP and number of detectors, averaged over folds and concepts."""
    results = []
    for held in folds or [groups % FOLDS == fold for fold in range(FOLDS)]:
        seen = {name: values[~held] for name, values in codes.items()}
        unseen = {name: values[held] for name, values in codes.items()}
        for concept in sorted(frozenset.union(*concepts)):
            positive = np.array([concept in own for own in concepts])
            lessons = Lessons.of_shots(positive[~held], held[~held], groups[~held])
            models = [Learner(material_of(seen), lessons, it).model() for it in recipes]
            scores = Scorer(models).score(unseen).T
            aps = [average_precision(positive[held], column) for column in scores]
            results.append([aps, [len(model.detectors) for model in models]])
    return np.mean(results, axis=0).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_set", choices=["workout", "dark", "photos", "sounds"])
    parser.add_argument("sets", nargs="+")
    arguments = parser.parse_args()
    paths, concepts, groups = training_rows(arguments.data_set)
    shots = [stored_views(path) for path in paths]
    codes, folds = {}, None
    if arguments.data_set == "dark":  # Most concepts have one group in a half, too few for folds.
        groups, folds = np.arange(len(paths)), halves_of_dark(paths)

    def rows():
        for name in arguments.sets:
            chosen = detector_set(name)
            missing = [feature for feature in chosen.features if feature not in codes]
            codes.update(describe(shots, missing, learn_vocabularies(missing, shots, concepts)))
            selections = dict.fromkeys([chosen.selection, "none"])
            recipes = [Method(name, each).recipe() for each in selections]
            own = {feature: codes[feature] for feature in chosen.features}
            results = cross_validate(own, concepts, groups, recipes, folds)
            for selection, result in zip(selections, results.tolist(), strict=True):
                yield name, selection, *result

    print_table(["Set", "Selection", "Mean AP", "Detectors"], rows())


if __name__ == "__main__":
    main()
