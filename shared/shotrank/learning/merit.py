"""How much say each detector deserves: what usually works, corrected by what validation shows.

A detector's separation is by how many standard deviations its positives lie above its negatives.
From the separations and the correlations, Fisher's discriminant gives any subset's weights and
joint separation.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from shotrank.arrays import Flags, Floats, Integers
from shotrank.compiled import kernel
from shotrank.learning.fitness import Subsets

PRIOR_SCENES = 15
"""A promise counts as much as so many held-out positives, each from a scene of its own."""

MOST_SEPARATION = 8
"""A positive that is further out than this is no surer to be found."""

CAMERA_SHOTS, ROOM_PROMISE = 10, 0.3
"""Scenes of more shots than this are those of fixed cameras. What a detector of looks learns there
is mostly the room, and only this much is expected of it elsewhere."""

RIDGE, RIDGE_NEGATIVES = 0.7, 20
"""Added to each variance, and more of it with few negatives, so that weights stay even."""

PRICE, PRICE_A_SECOND = 0.045, 0.4
"""The share by which a detector must raise the joint separation: any, and for its CPU time."""

SURE_POSITIVES = 10
"""With fewer, time is charged in proportion. It never costs more, however many there are."""

LEAST_SAY = 0.05
"""Of the greatest weight. A detector that is computed anyway is heard."""


class Trait(NamedTuple):
    """What is known of a feature before any label is. See `Encoder`.

    Attributes:
        cost_ms: What choosing it would add, which is nothing if it is computed anyway.
        work: Names what it shares with other features, such as a pass of a network.
    """

    promise: float = 2
    scene_free: bool = False
    cost_ms: float = 2
    of_photos: bool = False
    hears: bool = False
    work: str | None = None


class Showing(NamedTuple):
    """Each detector's separation on some positives, and how many independent ones they make."""

    separations: Floats
    counts: Floats

    @classmethod
    def of(cls, deviations: Floats, scenes: Integers, shots: Integers) -> Self:
        """From the positive windows. The n shots of a scene are worth the root of n."""
        _, scene_of, n_windows = np.unique(scenes, return_inverse=True, return_counts=True)
        n_shots = np.bincount(
            scene_of[np.unique(shots, return_index=True)[1]], None, len(n_windows)
        )
        worth = (np.sqrt(np.maximum(n_shots, 1)) / n_windows)[scene_of]
        counts = worth @ np.isfinite(deviations)
        capped = MOST_SEPARATION * np.tanh(np.nan_to_num(deviations) / MOST_SEPARATION)
        return cls(worth @ capped / np.maximum(counts, 1e-9), counts)


def confinement(scenes: Integers, shots: Integers, positive: Flags, negative: Flags) -> float:
    """From 0 to 1, how far the labels invite a detector to learn the room.

    They do not among ever new scenes, nor where the negatives share those of the positives.
    """
    shot_scenes = scenes[np.unique(shots, return_index=True)[1]]
    crowd = float(np.median(np.bincount(shot_scenes)[shot_scenes]))
    fixed = 1 / (1 + (CAMERA_SHOTS / crowd) ** 8)
    elsewhere = float(np.isin(scenes[negative], scenes[positive], invert=True).mean())
    return fixed * min(2 * elsewhere, 1)


def expected_separations(
    promises: Floats, fair: Showing, easy: Showing, learned: Flags, hears: Flags
) -> Floats:
    """What each detector is likely to reach in a new scene.

    Args:
        fair: On scenes that it had not seen.
        easy: Where it may have known the scene. Only a failure there says anything.
        learned: From the labels. Those all do better on an easy concept, which a text need not.
        hears: What is easy to see need not be easy to hear, so each sense has its own level.
    """
    priors = promises.copy()
    for own in filter(np.any, (~hears, hears)):
        heard, hoped = (fair.counts * learned)[own], promises[own]
        level = (heard @ (fair.separations[own] * hoped) + hoped @ hoped) / (
            heard @ hoped**2 + hoped @ hoped
        )
        priors[own & learned] *= max(float(level), 0.2)
    believed = (fair.counts * fair.separations + PRIOR_SCENES * priors) / (
        fair.counts + PRIOR_SCENES
    )
    ceilings = easy.separations + 2 / np.sqrt(np.maximum(easy.counts, 1))
    separations: Floats = np.maximum(np.minimum(believed, ceilings), 0.01)
    return separations


class Merit:
    """The fitness of subsets: the logarithm of their joint separation, less their price.

    Args:
        negatives: Their `Jury.deviations`.
        n_positives: Independent ones. With few, it is not known which detectors can be spared.
    """

    def __init__(
        self, separations: Floats, negatives: Floats, traits: list[Trait], n_positives: float
    ) -> None:
        self.n_detectors, self._separations = len(separations), separations
        known = np.nan_to_num(negatives)
        lengths = np.maximum(np.linalg.norm(known, axis=0), 1e-9)
        self._covariance = known.T @ known / np.outer(lengths, lengths)
        np.fill_diagonal(self._covariance, 1 + RIDGE + RIDGE_NEGATIVES / len(known))
        sureness = (n_positives + 1) / (n_positives + 1 + PRIOR_SCENES / 2)
        self._prices = np.full(len(traits), PRICE * sureness)
        works = [it.work or at for at, it in enumerate(traits)]
        self._needs = np.array([[own == it for it in dict.fromkeys(works)] for own in works], float)
        seconds = (self._needs.T * [it.cost_ms for it in traits]).max(axis=1) / 1000
        self._work_prices = PRICE_A_SECOND * seconds * min(n_positives / SURE_POSITIVES, 1)
        self._of_photos = np.array([it.of_photos for it in traits])

    def __call__(self, subsets: Subsets) -> Floats:
        """A subset that cannot score a photo comes last."""
        is_blind = ~subsets[:, self._of_photos].any(axis=1)
        prices = subsets @ self._prices + (subsets @ self._needs > 0) @ self._work_prices
        merits: Floats = np.log(self.separation(subsets)) - prices - 100 * is_blind
        return merits

    def deaf(self, hears: Flags) -> Self:
        """The same, for footage that has no sound."""
        twin = copy(self)
        twin._prices = self._prices + 100 * hears
        return twin

    def separation(self, subsets: Subsets) -> Floats:
        weights = _discriminants(self._covariance, self._separations, subsets)
        joint: Floats = np.sqrt(weights @ self._separations)
        return joint

    def weights(self, subset: Flags) -> Floats:
        [weights] = _discriminants(self._covariance, self._separations, subset[None])
        return np.where(subset, np.maximum(weights / weights.max(), LEAST_SAY), 0)


@kernel
def _discriminants(covariance: Floats, separations: Floats, subsets: Subsets) -> Floats:
    """Fisher's weights for each subset, none of them negative, by coordinate descent."""
    weights = np.zeros(subsets.shape)
    for row in range(len(subsets)):
        members, own = np.flatnonzero(subsets[row]), weights[row]
        for _ in range(10):
            for one in members:
                left = separations[one]
                for other in members:
                    left -= covariance[one, other] * own[other]
                own[one] = max(own[one] + left / covariance[one, one], 0.0)
    return weights
