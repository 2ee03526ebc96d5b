"""What a model learns from: windows, and what is known or believed of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.learning.scenes import appearance

NO_BAG = -1

KIN_COSINE = 0.4
MOST_KIN = 16
"""Shots in one family. A whole camera's must not be one, or no fold would learn that camera."""

_NEIGHBOURS = 8


@dataclass(frozen=True, eq=False)
class Lessons:
    """Arrays with a value for each window. Numbers only say which windows belong together.

    Attributes:
        groups: Windows of a group stay in one fold.
        background: Unlabelled, and so negative unless it seems otherwise.
        bags: A bag is a take with a yes that does not say where. Others have `NO_BAG`.
        kinds: Footage of one kind, such as a camera's, has one share of positives.
        trust: How much each counts. Zero leaves it out.
    """

    positive: Flags
    groups: Integers
    background: Flags
    shots: Integers
    bags: Integers
    kinds: Integers
    trust: Floats

    @classmethod
    def of_shots(cls, positive: Flags, background: Flags, groups: Integers | None = None) -> Self:
        """For short shots of one kind, by default each in a group of its own."""
        shots = np.arange(len(positive))
        alike = np.full(len(shots), NO_BAG), np.zeros_like(shots), np.ones(len(shots))
        return cls(positive, shots if groups is None else groups, background, shots, *alike)

    @property
    def taught(self) -> Flags:
        return self.trust > 0

    @property
    def negative(self) -> Flags:
        """Taught as such, by a label or as background."""
        return self.taught & ~self.positive

    def with_families(self, looks: Sequence[Codes]) -> Self:
        """Group unlabelled shots by their looks, since nobody has said which share a scene.

        Unlabelled positives of one scene would otherwise vouch for each other as negatives.
        """
        rows = np.flatnonzero(~np.isin(self.groups, self.groups[~self.background]))
        names, shots = np.unique(self.shots[rows], return_inverse=True)
        family = np.arange(len(names))
        most = min(MOST_KIN, len(names) // 3)
        alike = [codes[rows] for codes in looks]
        for pair in shots[_kin(alike, shots)] if alike and most > 1 else ():
            if (members := np.isin(family, family[pair])).sum() <= most:
                family[members] = family[pair[0]]
        groups = self.groups.copy()
        groups[rows] = groups.max() + 1 + family[shots]
        return replace(self, groups=groups)


def best_of(values: Floats, owners: Integers) -> Floats:
    """For each value, the greatest of those with its owner."""
    names, owner = np.unique(owners, return_inverse=True)
    best = np.full(len(names), -np.inf)
    np.maximum.at(best, owner, values)
    return best[owner]


def _kin(looks: list[Codes], shots: Integers) -> Integers:
    """Pairs of windows of different shots that look alike, the closest first."""
    units = appearance(looks)
    cosines = units @ units.T
    cosines[shots[:, None] >= shots] = 0
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :_NEIGHBOURS]
    closeness = np.take_along_axis(cosines, nearest, axis=1)
    rows, columns = np.nonzero(closeness > KIN_COSINE)
    pairs = np.stack([rows, nearest[rows, columns]], axis=1)
    return pairs[np.argsort(-closeness[rows, columns], kind="stable")]
