"""A model from a description, from a few labels, or from both.

Calibrating and selecting detectors takes more positives than there are at first. Until then, one
ridge regression over all the features at once corrects what the description alone would say. It
aims at 1 for positives and 0 for the rest. Each feature's part of it is stored as a detector.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from shotrank.arrays import Codes, Flags, Floats
from shotrank.learning.calibration import Belief
from shotrank.learning.deciding import Rehearsal, decide
from shotrank.learning.lessons import Lessons
from shotrank.learning.model import Model
from shotrank.learning.pool import round_weights
from shotrank.learning.scoring import unit_rows
from shotrank.learning.sifting import sift
from shotrank.learning.svm import Plane
from shotrank.learning.text import GAIN, Description

ENOUGH_GROUPS = 10
"""With positives in this many groups, selection takes over."""

ENOUGH_TO_DROP_TEXT = 100
"""Selection cannot use a text, which is worth keeping until there are this many positives."""

MOST_EXAMPLES = 600
"""Of the positives, the negatives and the background. The cost grows with their sum's square."""

RIDGE, BACKGROUND_RIDGE = 0.2, 0.5
JUDGING_TRUST = 0.05

SUSPICIONS = (0.5, 0.7)
"""A regression bears a wrong negative better than the loss of those that are nearly positive."""

TEXT_GAIN = 4.0
"""What a description says of a shot is this times their cosine, less the mean of that."""

MOST_TEXT_SPREAD = 0.2
"""A text that varies more over the shots is toned down, so that labels can overrule it."""

ORDINARY_LOGIT, LOGITS_A_DEVIATION, DOUBT = -3.7, 1.0, 1.5
"""What is expected without a text: the logit of an ordinary shot, its rise with each standard
deviation by which a shot stands out, and how far off that may well be."""

LEAST_DEVIATION = 0.005


def train_from_few(
    codes: Mapping[str, Codes],
    lessons: Lessons,
    description: Description | None = None,
    emphasis: Mapping[str, float] = {},
    of_photos: Collection[str] = (),
) -> Model:
    """Train on at least one positive and one other window.

    Args:
        emphasis: How many times as much say a feature has as the others.
        of_photos: The features that a photo has.
    """
    regression = _Regression(codes, lessons, description, emphasis, of_photos)
    lessons = lessons.with_families(codes[name] for name in of_photos)
    lessons = sift(lessons, regression.judge, codes, SUSPICIONS)
    model, rehearsal = regression.fit(lessons)
    return decide(model, rehearsal, lessons)


class _Regression:
    """In its dual form, which scikit-learn's KernelRidge has too, but with no way to leave out."""

    def __init__(
        self,
        codes: Mapping[str, Codes],
        lessons: Lessons,
        description: Description | None,
        emphasis: Mapping[str, float],
        of_photos: Collection[str],
    ) -> None:
        self._centres, self._centred, scales = {}, {}, {}
        self._whole = np.ones(len(lessons.positive), bool)
        for name, values in codes.items():
            present = np.count_nonzero(values, axis=1) > 0
            if present[lessons.positive].any():  # Example photos say nothing about motion.
                units = unit_rows(values)
                self._centres[name] = centre = units[present].mean(axis=0)
                units[present] -= centre
                self._centred[name] = units
                self._whole &= present
                scales[name] = emphasis.get(name, 1) / max(1 - float(centre @ centre), 1e-4)
        total_say = sum(emphasis.get(name, 1) for name in scales)
        self._scales = {name: scale / total_say for name, scale in scales.items()}
        self._of_photos = [name for name in scales if name in of_photos] or list(scales)
        self._products = np.zeros((2, len(self._whole), len(self._whole)))
        for name, rows in self._centred.items():
            self._products[: 1 + (name in self._of_photos)] += self._scales[name] * (rows @ rows.T)

        self._prior = {name: np.zeros_like(centre) for name, centre in self._centres.items()}
        self._said, self._text_logits = np.zeros(len(self._whole)), None
        if description:
            feature, vector, offset = description
            cosines = self._centred[feature] @ vector
            gain = TEXT_GAIN / max(TEXT_GAIN * float(cosines.std()) / MOST_TEXT_SPREAD, 1)
            self._prior[feature] += gain * vector
            self._said += gain * cosines
            self._text_logits = GAIN * (cosines + self._centres[feature] @ vector) + offset

    def judge(self, lessons: Lessons) -> Floats:
        """Hidden positives may outnumber the labelled ones, and would then cancel them."""
        trust = lessons.trust * np.where(lessons.background, JUDGING_TRUST, 1)
        rehearsal = self.fit(replace(lessons, trust=trust))[1]
        return rehearsal.calibrated(rehearsal.lines(lessons))

    def fit(self, lessons: Lessons) -> tuple[Model, Rehearsal]:
        duals, parts, intercepts = self._solve(lessons)
        weights = {
            name: self._prior[name] + self._scales[name] * (duals.astype(np.float32) @ rows)
            for name, rows in self._centred.items()
        }
        # Shares that follow each part's spread give a photo's few parts the scale of the whole.
        spreads = {name: (self._centred[name] @ it).std() + 1e-6 for name, it in weights.items()}
        shares = {name: float(spread / sum(spreads.values())) for name, spread in spreads.items()}
        detectors = []
        for name in sorted(weights):
            own, centre = weights[name] / shares[name], self._centres[name]
            detector = round_weights(name, Plane(own, float(duals.sum() - own @ centre)), centre)
            detectors.append(replace(detector, share=shares[name]))
        model = Model(tuple(detectors), "platt", "odds", 0.0, 0.0, float(lessons.positive.mean()))

        stretch = 1 / sum(shares[name] for name in self._of_photos)
        logits = (parts + self._said) * [[1], [stretch]] + intercepts
        others = ~lessons.positive
        whole = others & self._whole if others[self._whole].any() else others
        beliefs = self._belief(logits[0], whole), self._belief(logits[1], others)
        if self._text_logits is None and len(set(lessons.groups[lessons.positive])) == 1:
            logits[:, lessons.positive] = np.nan  # Without their group, nothing is known of them.
        return model, Rehearsal(logits, self._whole, beliefs, by_labels_alone=True)

    def _solve(self, lessons: Lessons) -> tuple[Floats, Floats, Floats]:
        """Each window's weight in the correction to what the text says. Then what a regression
        without its group makes of it: by all features and by a photo's, and as an intercept."""
        positive, taught = lessons.positive, lessons.taught
        ridges = np.where(lessons.background, BACKGROUND_RIDGE, RIDGE)
        ridges[positive] *= np.sqrt(positive.sum() / (taught & ~positive).sum())
        ridges /= np.maximum(lessons.trust, 1e-9)
        inverse = np.linalg.inv(self._products[0] + 1 + np.diag(ridges))  # The 1 is an intercept.
        # Background only keeps the correction small. It is no evidence against the text.
        duals = inverse @ np.where(lessons.background, 0, positive - self._said)
        parts, intercepts = np.empty((2, len(duals))), np.empty(len(duals))
        for group in np.unique(lessons.groups):
            rows = np.flatnonzero(lessons.groups == group)
            without = (
                duals - np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows]) @ inverse[rows]
            )
            parts[:, rows], intercepts[rows] = self._products[:, rows] @ without, without.sum()
        return duals, parts, intercepts

    def _belief(self, logits: Floats, others: Flags) -> Belief:
        """A text says how likely an ordinary shot is, and what it is worth to stand out."""
        ordinary, deviation = _bell(logits[others])
        level, rise = ORDINARY_LOGIT, LOGITS_A_DEVIATION
        if self._text_logits is not None:
            level, rise = _bell(self._text_logits[others])
        slope = rise / deviation
        return Belief(slope, level - slope * ordinary, ordinary, ordinary + 4 * deviation, DOUBT)


def _bell(scores: Floats) -> tuple[float, float]:
    """The middle and deviation that fit the lowest scores, which hidden positives do not reach."""
    lowest, low = np.quantile(scores, [0.097, 0.309])  # At -1.3 and -0.5 deviations.
    deviation = max((low - lowest) / 0.8, LEAST_DEVIATION)
    return low + 0.5 * deviation, deviation
