"""Settle what labels leave open: where in a take its yes lies, and what background is positive.

A learner is asked, a few times over, what it makes of each window when it has not seen its group.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.learning.calibration import sigmoid
from shotrank.learning.lessons import NO_BAG, Lessons, best_of
from shotrank.learning.scoring import unit_rows

Judge = Callable[[Lessons], Floats]
"""The out-of-fold logit of every window, taught or not."""

NEAR, FAR = 0.25, 0.5
"""A window that is near its bag's best is positive, and one that is far from it negative. These are
shares of the way from the positives' mean logit to the negatives'."""

GUESSED_TRUST = 0.5
"""How much a negative counts that no label vouches for."""

HOME_SHARE, HOME_WINDOWS = 0.15, 50
"""In a kind of footage that has labelled positives, this share of the background is taken to be
positive, though no more than so many windows on that ground alone."""

FOREIGN_ODDS = 0.25
"""In any other kind, odds count for this much of themselves: the model has not met the like."""

LEAST_NEGATIVE_GROUPS = 2
MOST_ALIKE = 2000
"""More labels of one class than this would only slow a fit that is not the last."""


def sift(
    lessons: Lessons, judge: Judge, codes: Mapping[str, Codes], suspicions: tuple[float, ...]
) -> Lessons:
    """The lessons as they are to be taught.

    Args:
        suspicions: For each round, the chance above which background is left out.
    """
    vague, negative = lessons.bags != NO_BAG, ~lessons.positive & ~lessons.background
    if not (vague | lessons.background).any():
        return lessons
    surplus = ~thinned(negative)
    # Were all of a take believed, its scene would be learned, and would bear that belief out.
    unsure = vague & ~_oddest(lessons.bags, codes)
    believed = replace(lessons, positive=lessons.positive & ~unsure, trust=lessons.trust * ~unsure)
    is_mostly_vague = len(set(lessons.bags[vague])) > int(np.sum(lessons.positive & ~vague))
    for suspicion in suspicions[:1] * is_mostly_vague + suspicions:
        asked = replace(believed, trust=believed.trust * ~surplus)
        logits = judge(asked)
        best = np.where(vague, best_of(logits, lessons.bags), logits)
        way = max(best[asked.positive].mean() - logits[~asked.positive & asked.taught].mean(), 1e-6)
        gaps = (best - logits) / way
        others = gaps[vague & (gaps > 0)]
        # Where most of a take shows it, the rest are more likely hard cases than something else.
        near, far = (
            ((NEAR + FAR) / 2, np.inf) if np.sum(others <= NEAR) > len(others) / 2 else (NEAR, FAR)
        )
        positive = lessons.positive & (gaps <= near)
        unsure = lessons.positive & ~positive & (gaps < far)
        share = float(sigmoid(logits[asked.taught]).mean())
        unsure |= _suspects(lessons, logits, share, suspicion)
        believed = replace(lessons, positive=positive, trust=lessons.trust * ~unsure)
    guessed = ~negative & ~believed.positive
    return replace(believed, trust=believed.trust * np.where(guessed, GUESSED_TRUST, 1))


def thinned(rows: Flags) -> Flags:
    """False for those of the rows that are too many."""
    stride = max(int(rows.sum()) // MOST_ALIKE, 1)
    kept: Flags = ~rows | (np.cumsum(rows) % stride == 0)
    return kept


def _oddest(bags: Integers, codes: Mapping[str, Codes]) -> Flags:
    """The window of each bag that is least like the rest of it."""
    oddest = np.zeros(len(bags), bool)
    for bag in np.unique(bags[bags != NO_BAG]):
        rows = np.flatnonzero(bags == bag)
        units = (unit_rows(values[rows]) for values in codes.values())
        oddest[rows[np.argmin(sum(own @ own.mean(axis=0) for own in units))]] = True
    return oddest


def _suspects(lessons: Lessons, logits: Floats, taught_share: float, suspicion: float) -> Flags:
    """The background shots that may well show the concept."""
    ratios = np.exp(logits.clip(-20, 20)) * (1 - taught_share) / taught_share
    chances: Floats = np.zeros(len(logits))
    for kind in np.unique(lessons.kinds[lessons.background]):
        own = lessons.kinds == kind
        rows, is_home = own & lessons.background, lessons.positive[own].any()
        least = min(HOME_SHARE, HOME_WINDOWS / rows.sum()) if is_home else 0
        found, weight = _chances(ratios[rows], least), 1 if is_home else FOREIGN_ODDS
        chances[rows] = weight * found / (weight * found + 1 - found)
        if not is_home:  # Were they positive, half would reach the median of the labelled ones.
            most = 2 * np.sum(logits[rows] >= np.median(logits[lessons.positive]))
            chances[np.flatnonzero(rows)[np.argsort(-logits[rows], kind="stable")[most:]]] = 0
    chances = best_of(chances, lessons.shots)
    suspects = lessons.background & (chances > suspicion)

    # There must be something left to tell the positives from.
    sure = set(lessons.groups[~lessons.positive & ~suspects])
    for row in np.flatnonzero(suspects)[np.argsort(chances[suspects], kind="stable")]:
        if len(sure) < LEAST_NEGATIVE_GROUPS:
            sure.add(lessons.groups[row])
            suspects[row] = False
    return suspects


def _chances(ratios: Floats, least_share: float) -> Floats:
    """From likelihood ratios, at the share of positives that explains them best (found by EM).

    One odd shot in a broadcast is then a mistake to learn from, where among many it is a find.
    """
    share = 0.1
    for _ in range(30):
        chances: Floats = share * ratios / (share * ratios + 1 - share)
        found = (float(chances.sum()) + 0.05) / (len(ratios) + 5)  # Few windows prove little.
        share = max(found, least_share)
    # Where ratios say little, all would be in doubt, and nothing left to learn from.
    chances[np.argsort(-chances, kind="stable")[int(2 * chances.sum()) + 1 :]] = 0
    return chances
