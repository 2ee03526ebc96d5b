"""Mean AP on `workout` from a text, from a few positives, and from suggested labels.

    python -m benchmarks.few_labels crossval [--cache FOLDER]
    python -m benchmarks.few_labels suggestions [--cache FOLDER] [--seeds N]
    python -m benchmarks.few_labels test [--home FOLDER]

A concept's text is its name in words, such as "jump rope". Only `test` reads `test` rows, through
a collection; it is for settings that are frozen.
"""

import argparse
import csv
import re
import statistics
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import DATA, print_table
from benchmarks.neural import network, probe_ap, training_codes
from shotrank import Collection
from shotrank.evidence.texts import describe_text
from shotrank.features.catalogue import DEFAULT_FEATURES, LANGUAGE
from shotrank.features.sketch import sketch
from shotrank.formats.labels import Label, LabelFile
from shotrank.learning.learner import Learner
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import Scorer
from shotrank.learning.suggestion import choose
from shotrank.learning.text import Description, model_from_text
from shotrank.training.judgements import BORROWED_NEGATIVES
from shotrank.training.material import material_of
from shotrank.training.syllabus import BACKGROUND_WINDOWS

FOLDS = 3
ROUND = 10
"""How many suggestions are labelled before the concept is trained again."""


def in_words(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r" \1", name).lower()


@dataclass
class Trial:
    """One concept, with a third of the groups held out and the rest in a random order."""

    codes: dict
    groups: np.ndarray
    truth: np.ndarray
    held_out: np.ndarray
    pool: np.ndarray
    description: Description | None

    def scores(self, labelled) -> np.ndarray:
        """Every shot's score, after training as a started concept is."""
        if self.truth[labelled].any():
            spare = self.pool[~np.isin(self.pool, labelled)][:BACKGROUND_WINDOWS]
            rows = np.concatenate([labelled, spare])
            borrowed = np.isin(rows, spare)
            own = {name: values[rows] for name, values in self.codes.items()}
            positive = self.truth[rows] & ~borrowed
            lessons = Lessons.of_shots(positive, borrowed, self.groups[rows])
            material = material_of(own, texts=[self.description] if self.description else [])
            model = Learner(material, lessons, Recipe(weighed=True)).model()
        else:
            model = model_from_text(self.description)
        return Scorer([model]).score(self.codes)[:, 0]

    def ap(self, scores) -> float:
        return average_precision(self.truth[self.held_out], scores[self.held_out])

    def examples(self, count: int) -> np.ndarray:
        return self.pool[self.truth[self.pool]][:count]


def trials(cache: Path | None, start: str, seeds: int):
    """Each seed holds out another fold for each concept."""
    codes, concepts, groups = training_codes("workout", cache)
    if start == "examples, default set":
        codes = {name: codes[name] for name in codes if name in DEFAULT_FEATURES}
    text_model = network("text_model") if start == "text" else None
    for seed, (at, name) in product(range(seeds), enumerate(sorted(frozenset.union(*concepts)))):
        held_out = groups % FOLDS == (seed + at) % FOLDS
        pool = np.random.default_rng([seed, at]).permutation(np.flatnonzero(~held_out))
        text = text_model and describe_text(text_model, in_words(name))
        yield Trial(
            codes, groups, np.array([name in own for own in concepts]), held_out, pool, text
        )


def cross_validate(arguments) -> None:
    counts = [0, 1, 2, 5, 9]

    def rows():
        for start in ["text", "examples, neural", "examples, default set"]:
            every = list(trials(arguments.cache, start, arguments.seeds))
            aps = (
                statistics.fmean(own.ap(own.scores(own.examples(count))) for own in every)
                if count or start == "text"
                else "-"
                for count in counts
            )
            yield start, *aps
        every = list(trials(arguments.cache, "examples, neural", arguments.seeds))
        aps = (statistics.fmean(probe(own, count) for own in every) for count in counts[1:])
        yield "SigLIP-base probe, with true negatives", "-", *aps

    def probe(trial, count):
        known = ~trial.truth & np.isin(np.arange(len(trial.truth)), trial.pool[:BORROWED_NEGATIVES])
        known[trial.examples(count)] = True
        rows = known | trial.held_out
        return probe_ap(trial.codes[LANGUAGE][rows], trial.truth[rows], trial.held_out[rows])

    print_table(["Positives", *map(str, counts)], rows())


def simulate(arguments) -> None:
    budgets = [10, 20, 40, 60]

    def both_ways(trial, sketches):
        first = trial.examples(0 if trial.description else 1)
        labelled, scores, suggested = first, trial.scores(first), {}
        while (spent := len(labelled) - len(first)) < max(budgets):
            free = trial.pool[~np.isin(trial.pool, labelled)]
            aim = 0.5 if trial.truth[labelled].any() else 1.0
            labelled = np.append(labelled, free[choose(scores[free], sketches[free], ROUND, aim)])
            scores = trial.scores(labelled)
            suggested[spent + ROUND] = trial.ap(scores)
        # Reversed, since the example was the pool's first positive, and none comes before it.
        drawn = [np.union1d(first, trial.pool[::-1][: 3 * budget]) for budget in budgets]
        return [suggested[n] for n in budgets], [trial.ap(trial.scores(own)) for own in drawn]

    def rows():
        for start in ["examples, default set", "text"]:
            every = list(trials(arguments.cache, start, arguments.seeds))
            sketches = sketch(every[0].codes)
            suggested, drawn = np.mean([both_ways(own, sketches) for own in every], axis=0).tolist()
            for budget, ours, theirs in zip(budgets, suggested, drawn, strict=True):
                yield start, budget, ours, 3 * budget, theirs

    print_table(["Start", "Suggested labels", "Mean AP", "Random labels", "Mean AP"], rows())


def score_test_rows(arguments) -> None:
    with (DATA / "workout/labels.csv").open() as file:
        labels = [
            Label(str(DATA / "workout" / row["path"]), row["concept"], True, None, None, *rest)
            for row in csv.DictReader(file)
            for rest in [(row["group"], row["split"])]
        ]
    names = sorted({label.concept for label in labels})
    test = [label for label in labels if label.split == "test"]
    shuffled = [labels[at] for at in np.random.default_rng(0).permutation(len(labels))]
    train = [label for label in shuffled if label.split == "train"]
    five = [label for name in names for label in [own for own in train if own.concept == name][:5]]

    with tempfile.TemporaryDirectory() as home, Collection(arguments.home or home) as collection:

        def mean_ap():
            return statistics.fmean(result.ap for result in collection.evaluate())

        def rows():
            collection.ingest([label.source for label in test + five])
            for name in names:
                collection.concepts.add(name, text=in_words(name))
            collection.labels.import_labels(LabelFile(test, exhaustive=True))
            yield "Text alone", mean_ap()
            # Forced, so that the test rows have no say in which model is active.
            collection.labels.import_labels(LabelFile(test + five, exhaustive=True))
            collection.train(force=True)
            yield "Text and five positives a concept", mean_ap()
            for name in names:
                collection.concepts.remove(name)
            collection.labels.import_labels(LabelFile(test + five, exhaustive=True))
            collection.train(detectors="neural")
            yield "Five positives a concept", mean_ap()

        print_table(["On `test` rows", "Mean AP"], rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tasks = {"crossval": cross_validate, "suggestions": simulate, "test": score_test_rows}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--cache", type=Path, help="keeps the features between runs")
    parser.add_argument("--home", type=Path, help="an empty folder to keep the collection in")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        tasks[arguments.task](arguments)


if __name__ == "__main__":
    main()
