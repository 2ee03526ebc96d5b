"""Selection by Artificial Bee Colony (Karaboga and Basturk 2007), reconstructed in binary form.

A food source is a point in [0, 1] per detector, and stands for the detectors above 0.5. The bees
of one phase fly together, so that their subsets are judged in one batch.
"""

import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.learning.candidates import Candidates

SOURCES = 62
"""Half of a colony of 125 are employed, one to a source, and half look on."""


def forage(candidates: Candidates, keep: int | None) -> Flags:
    """The best subset that the colony finds, whatever its size."""
    rng = candidates.rng(2)
    n_detectors = len(candidates.detectors)

    def judge(points: Floats) -> Floats:
        subsets = points > 0.5
        return np.where(subsets.any(axis=1), candidates.fitness(subsets), 0)

    sources = rng.random((SOURCES, n_detectors))
    nectar = judge(sources)
    failures = np.zeros(SOURCES, int)

    def visit(visited: Integers) -> None:
        bees = np.arange(len(visited))
        axes = rng.integers(n_detectors, size=len(bees))
        others = (visited + rng.integers(1, SOURCES, size=len(bees))) % SOURCES
        trials = sources[visited]
        shifts = rng.uniform(-1, 1, len(bees)) * (trials[bees, axes] - sources[others, axes])
        trials[bees, axes] = np.clip(trials[bees, axes] + shifts, 0, 1)
        moved = np.flatnonzero((trials[bees, axes] > 0.5) != (sources[visited, axes] > 0.5))
        np.add.at(failures, visited, 1)
        for bee, found in zip(moved, judge(trials[moved]), strict=True):
            source = visited[bee]
            if found > nectar[source]:
                sources[source], nectar[source], failures[source] = trials[bee], found, 0

    best, most_nectar = np.ones(n_detectors, bool), 0.0
    for _ in range(250 + 25 * min(n_detectors, 30)):
        visit(np.arange(SOURCES))
        visit(rng.choice(SOURCES, SOURCES, p=nectar / nectar.sum()))
        if nectar.max() > most_nectar:
            best, most_nectar = sources[nectar.argmax()] > 0.5, float(nectar.max())
        stalest = failures.argmax()
        if failures[stalest] > SOURCES * n_detectors:
            sources[stalest], failures[stalest] = rng.random(n_detectors), 0
            nectar[stalest] = judge(sources[stalest, None])[0]
    return best
