"""What "more like these" and "less like those" gain, on a third of the `train` rows of `photos`.

    python -m benchmarks.refining [--cache FOLDER] [--grid]

The first five results of a query are marked by their labels, and the AP is that of the rest.
`--grid` tries other constants.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import texts
from benchmarks.measure import print_table
from benchmarks.neural import network
from shotrank.evidence.texts import describe_text
from shotrank.features.catalogue import LANGUAGE
from shotrank.features.describe import quantise
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import unit_rows
from shotrank.search import refining

MARKED = 5
BROAD = {
    "an animal": "bird cat cow dog horse sheep",
    "a vehicle": "aeroplane bicycle boat bus car motorbike train",
    "a room": "bottle chair diningtable pottedplant sofa tvmonitor",
}


class Trials:
    def __init__(self, cache: Path) -> None:
        shown = texts.concepts_by_path(texts.read_rows("photos", "train"))
        paths, pinned = list(shown)[::3], network("text_model")
        self.units = texts.embedded(paths, pinned, cache)
        self.codes = quantise(self.units)
        names = sorted(set().union(*shown.values()))
        self.truths = {it: np.array([it in shown[path] for path in paths]) for it in names}
        self.named = [(describe_text(pinned, texts.named(it)), it) for it in names]
        broad = {text: describe_text(pinned, text) for text in BROAD}
        self.broad = [(broad[text], it) for text, own in BROAD.items() for it in own.split()]

    def by_text(self, asked):
        def rescore(description, taste):
            return self.units @ description.plus(taste.lean(self.units.mean(axis=0))).vector

        trials = (self.gain(self.units @ it.vector, name, it, rescore) for it, name in asked)
        return np.mean(list(trials), axis=0).tolist()

    def by_example(self):
        def rescore(at, taste):
            return self.units @ unit_rows(taste.applied_to(self.example(at))[LANGUAGE])[0]

        firsts = [(at, name) for name, it in self.truths.items() for at in np.flatnonzero(it)[:3]]
        trials = (self.gain(self.units @ self.units[at], name, at, rescore) for at, name in firsts)
        return np.mean(list(trials), axis=0).tolist()

    def example(self, at):
        return {LANGUAGE: self.codes[at : at + 1]}

    def gain(self, scores, name, term, rescore):
        """Where none of the first results is right, the first right one is marked too."""
        truth, order = self.truths[name], np.argsort(-scores)
        marked = np.union1d(order[:MARKED], order[truth[order]][:1])
        liked, unliked = ([self.example(at) for at in marked if truth[at] == it] for it in (1, 0))
        rest = np.setdiff1d(order, marked)
        refined = rescore(term, refining.Taste(liked, unliked))
        return [average_precision(truth[rest], it[rest]) for it in (scores, refined)]

    def measure(self):
        return *self.by_text(self.named), *self.by_text(self.broad), *self.by_example()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, help="keeps the embeddings between runs")
    parser.add_argument("--grid", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(arguments.cache or Path(folder))
    own = [(refining.PULL, refining.AGAINST)]
    grid = [(2, 0.125), (4, 0.25), (8, 0.5), (16, 0.75)]

    def rows():
        for constants in grid if arguments.grid else own:
            refining.PULL, refining.AGAINST = constants
            yield *constants, *trials.measure()

    terms = "Its name", "A broader text", "One example"
    print_table(
        ["Pull", "Against", *(f"{it}{how}" for it in terms for how in ("", ", refined"))],
        rows(),
    )


if __name__ == "__main__":
    main()
