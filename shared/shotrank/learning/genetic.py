"""Algorithm 1 of Sidiropoulos et al. (2014): a genetic search for the best or worst subsets."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.learning.fitness import Subsets

FIRST_POPULATION = 5000
GENERATIONS = 60
PARENTS = 40
MUTATION_RATE = 0.15
KEPT = 500


class Measure(Protocol):
    """The fitness of subsets, and a `separation` that orders those with the same."""

    n_detectors: int

    def __call__(self, subsets: Subsets) -> Floats: ...
    def separation(self, subsets: Subsets) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Evolution:
    """Distinct subsets, the most extreme first: of the first population, and of all those seen."""

    first: Subsets
    overall: Subsets


def evolve(fitness: Measure, rng: np.random.Generator, worst: bool = False) -> Evolution:
    n_detectors = fitness.n_detectors
    # In a small pool the best and the worst lists would otherwise be the same subsets.
    kept = max(min(KEPT, 2**n_detectors // 4), 1)
    sign = 1 if worst else -1
    fingerprints = rng.integers(2**64, size=n_detectors, dtype=np.uint64)

    def distinct(subsets: Subsets) -> Integers:
        found, rows = np.unique(subsets @ fingerprints, return_index=True)
        return np.compress(found != 0, rows)  # The empty subset has the fingerprint 0.

    def leaders(subsets: Subsets, precisions: Floats, count: int) -> Integers:
        cutoff = np.sort(sign * precisions)[:count][-1]
        rows = np.flatnonzero(sign * precisions <= cutoff)
        order = np.lexsort((sign * fitness.separation(subsets[rows]), sign * precisions[rows]))
        return rows[order[:count]]

    seen: list[tuple[Subsets, Floats]] = []
    population = rng.random((FIRST_POPULATION, n_detectors)) < 0.5
    for _ in range(GENERATIONS):
        population = population[distinct(population)]
        if not len(population):
            break
        precisions = fitness(population)
        rows = leaders(population, precisions, KEPT)
        seen.append((population[rows], precisions[rows]))
        population = mutate(breed(population[rows[:PARENTS]], rng), rng)

    subsets, precisions = (np.concatenate(parts) for parts in zip(*seen, strict=True))
    rows = distinct(subsets)
    return Evolution(seen[0][0], subsets[rows[leaders(subsets[rows], precisions[rows], kept)]])


def breed(parents: Subsets, rng: np.random.Generator) -> Subsets:
    """Two children for each pair. Both keep what the parents share; a mask splits the rest."""
    mothers, fathers = np.triu_indices(len(parents), 1)
    shared = parents[mothers] & parents[fathers]
    half = np.arange(parents.shape[1]) < parents.shape[1] // 2
    masks = half[rng.random(shared.shape, np.float32).argsort(axis=1)]
    return np.concatenate([shared | masks, shared | ~masks])


def mutate(population: Subsets, rng: np.random.Generator) -> Subsets:
    flips = np.zeros(population.size, bool)
    flips[rng.choice(flips.size, round(MUTATION_RATE * flips.size), False, shuffle=False)] = True
    return population ^ flips.reshape(population.shape)
