"""The learner beside linear probes, with each file of a data set as one shot.

    python -m benchmarks.probes all|groups|curves workout|dark|photos [--cache FOLDER] [--test]

`all` trains on every training row, `groups` on three groups a concept, and `curves` on 1 to 50
positives and 300 negatives. A third of the `train` groups are held out and scored, or with
`--test` the `test` rows, which is for settings that are frozen.
"""

import argparse
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks import crossval
from benchmarks.measure import print_table
from shotrank.features.catalogue import detector_set
from shotrank.features.describe import describe
from shotrank.learning.learner import Learner
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import Scorer, unit_rows
from shotrank.training.material import material_of
from shotrank.training.method import Method

PROBES = {"SigLIP": "keyframe-language", "DINOv2": "keyframe-vision", "X-CLIP": "film-video"}
COUNTS, NEGATIVES, DRAWS = (1, 2, 5, 10, 20, 50), 300, 3


@dataclass
class Files:
    codes: dict
    truth: np.ndarray
    groups: np.ndarray

    def __getitem__(self, rows):
        codes = {name: values[rows] for name, values in self.codes.items()}
        return Files(codes, self.truth[rows], self.groups[rows])


def load(data_set: str, cache: Path | None) -> tuple[Files, Files]:
    """The `train` and the `test` files. A cache holds a row for each, in that order."""
    (paths, concepts, groups), test = (crossval.rows_of(data_set, it) for it in ("train", "test"))
    file = cache and cache / f"{data_set}.all.npz"
    if file and file.exists():
        codes = dict(np.load(file))
    else:
        shots = [crossval.stored_views(path) for path in paths + test[0]]
        features = detector_set("neural").features
        vocabularies = crossval.learn_vocabularies(features, shots[: len(paths)], concepts)
        codes = describe(shots, features, vocabularies)
        if file:
            cache.mkdir(parents=True, exist_ok=True)
            np.savez(file, **codes)
    names = sorted(frozenset.union(*concepts))
    truth = np.array([[name in own for name in names] for own in concepts + test[1]])
    seen = {name: values for name, values in codes.items() if values.any()}
    files = Files(seen, truth, np.concatenate([groups, test[2]]))
    return files[: len(paths)], files[len(paths) :]


def contest(taught: Files, scored: Files, concept: int, methods: list[Method]) -> list:
    """The AP and the number of detectors of each method, and then of each probe."""
    positive, truth, results = taught.truth[:, concept], scored.truth[:, concept], []
    lessons = Lessons.of_shots(positive, np.zeros_like(positive), taught.groups)
    for method in methods:
        codes = {name: taught.codes[name] for name in method.features if name in taught.codes}
        model = Learner(material_of(codes), lessons, method.recipe()).model()
        scores = Scorer([model]).score(scored.codes)[:, 0]
        results.append((average_precision(truth, scores), len(model.detectors)))
    for name in filter(taught.codes.__contains__, PROBES.values()):
        probe = LinearSVC(class_weight="balanced").fit(unit_rows(taught.codes[name]), positive)
        margins = probe.decision_function(unit_rows(scored.codes[name]))
        results.append((average_precision(truth, margins), 1))
    return results


def draws(task: str, files: Files, concepts: list[int]):
    """For each line of the table, the concepts and the rows that they are trained on."""
    rng = np.random.default_rng(0)

    def some(values, count):
        return rng.permutation(values)[:count]

    if task == "all":
        yield "All", [(at, slice(None)) for at in concepts]
    elif task == "groups":
        own = [np.unique(files.groups[column]) for column in files.truth.T]
        chosen = [np.concatenate([some(it, 3) for it in own]) for _ in range(DRAWS)]
        yield "Three groups", [(at, np.isin(files.groups, it)) for it in chosen for at in concepts]
    else:
        sides = [(np.flatnonzero(column), np.flatnonzero(~column)) for column in files.truth.T]
        sides = [(some(yes, None), some(no, NEGATIVES)) for yes, no in sides]
        for count in COUNTS:
            yield count, [(at, np.append(sides[at][0][:count], sides[at][1])) for at in concepts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=["all", "groups", "curves"])
    parser.add_argument("data_set", choices=["workout", "dark", "photos"])
    parser.add_argument("--cache", type=Path, help="keeps the features between runs")
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    taught, scored = load(arguments.data_set, arguments.cache)
    if not arguments.test:
        held = np.array([zlib.crc32(str(it).encode()) % 3 == 0 for it in taught.groups])
        taught, scored = taught[~held], taught[held]
    concepts = np.flatnonzero(taught.truth.any(axis=0) & scored.truth.any(axis=0)).tolist()
    selections = [None, "none"] if arguments.task == "all" else [None]
    methods = [Method(name, it) for name in ("default", "neural") for it in selections]
    titles = [f"{it.detectors} {it.selection or ''}" for it in methods]
    titles += [f"{title} probe" for title, name in PROBES.items() if name in taught.codes]

    def rows():
        for title, each in draws(arguments.task, taught, concepts):
            means = np.mean([contest(taught[rows], scored, at, methods) for at, rows in each], 0)
            yield title, *(f"{ap:.3f} ({size:.1f})" for ap, size in means)

    with threadpool_limits(1):
        print_table(["Mean AP (detectors)", *titles], rows())


if __name__ == "__main__":
    main()
