"""The last step of learning: make its scores chances, and find where to say yes."""

from dataclasses import dataclass, replace

import numpy as np

from shotrank.arrays import Flags, Floats
from shotrank.learning.calibration import Belief, fit_line, logit, sigmoid
from shotrank.learning.lessons import Lessons, best_of
from shotrank.learning.measures import Curve, average_precision
from shotrank.learning.model import N_CUTS, Model
from shotrank.learning.text import THRESHOLD

LEAST_THRESHOLD = 0.25
CALIBRATION_SHOTS = 5
"""In estimating a precision, what the chances say counts as much as this many labels."""

BENEFIT_PHOTOS = 2
"""The benefit of the doubt: so many photos are taken to be as positive as was expected."""

MOST_UNHEARD = 0.2
"""Where pictures tell nothing, a shot without sound gets the share of positives, up to this."""

AMPLE_GROUPS = 10
"""With positives in fewer, background counts less: those hidden in it would outweigh them."""


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The logits of a model's fused scores, on windows of groups that it had not seen.

    Attributes:
        logits: Shape (2, n_windows): with every view, and with only those that a photo has.
            A model that hears has a third row, without its sound.
        whole: Whether the window is scored as a video, and not as a photo.
        deaf: Whether it is scored as a video without a track, by a model that hears.
        beliefs: What each of the lines is expected to be, before any label is looked at.
        n_groups: Those of the positives. A single one was seen, and so proves nothing.
    """

    logits: Floats
    whole: Flags
    deaf: Flags
    beliefs: tuple[Belief, ...]
    n_groups: int = AMPLE_GROUPS

    def unseen(self, lessons: Lessons) -> Flags:
        return lessons.taught & (~lessons.positive | (self.n_groups > 1))

    def lines(self, lessons: Lessons) -> Floats:
        """Every window is taken for a photo too, since few concepts have positives of both."""
        share = min(self.n_groups / AMPLE_GROUPS, 1) ** 2
        weights = np.where(lessons.background, share, 1.0)
        # Positives that no labelled negative answers must not pass for a high base rate.
        answered = np.sum(lessons.negative & ~lessons.background) / lessons.positive.sum()
        weights[lessons.positive] = min(share + answered, 1)
        videos = self.unseen(lessons) & self.whole
        # Negatives without a track count, or having one would itself raise a shot's chance.
        heard = videos & ~(self.deaf & lessons.positive), self.unseen(lessons), videos
        each = zip(self.logits, heard, self.beliefs, strict=False)
        return np.array(
            [
                fit_line(own[rows], lessons.positive[rows], it, weights[rows])
                for own, rows, it in each
            ]
        )

    def calibrated(self, lines: Floats) -> Floats:
        """The logit of each window's chance."""
        each = self.logits * lines[:, :1] + lines[:, 1:]
        logits: Floats = np.where(self.whole, np.where(self.deaf, each[-1], each[0]), each[1])
        return logits


def decide(model: Model, rehearsal: Rehearsal, lessons: Lessons) -> Model:
    lines, rows = rehearsal.lines(lessons), rehearsal.unseen(lessons)
    # Videos taught the photos' line how common the concept is, but real photos know better.
    photos = rows & ~rehearsal.whole
    expected = sigmoid(rehearsal.calibrated(lines)[photos]).sum()
    found = lessons.positive[~rehearsal.whole].sum()
    lines[1, 1] += min(np.log((found + BENEFIT_PHOTOS) / (expected + BENEFIT_PHOTOS)), 0)
    if len(lines) > 2 and (others := ~lessons.positive).any():
        usual = lines[1:, 0] * np.median(rehearsal.logits[1:, others], axis=1) + lines[1:, 1]
        lines[1:, 1] -= np.maximum(usual - logit(np.array(MOST_UNHEARD)), 0)
    shots = lessons.shots[rows]
    firsts = np.unique(shots, return_index=True)[1]
    chances = best_of(sigmoid(rehearsal.calibrated(lines)[rows]), shots)[firsts]
    positive = best_of(lessons.positive[rows] * 1.0, shots)[firsts] > 0
    if not positive.any():
        return replace(model, lines=lines, threshold=THRESHOLD)
    least = THRESHOLD if rehearsal.n_groups < AMPLE_GROUPS else LEAST_THRESHOLD
    return replace(
        model,
        lines=lines,
        validation_ap=average_precision(positive, chances),
        threshold=max(_best_f1(chances) / 2, least),
        cuts=_cuts(positive, chances),
    )


def _best_f1(chances: Floats) -> float:
    """The best that can be expected. The threshold that gives it is half of it."""
    hits = np.cumsum(np.sort(chances)[::-1])
    return float(np.max(2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])))


def _cuts(positive: Flags, chances: Floats) -> Floats:
    """For each precision, the least threshold from which on it is reached."""
    curve = Curve(positive, chances)
    expected = np.cumsum(curve.levels * np.diff(curve.listed, prepend=0)) / curve.listed
    reached = (curve.found + CALIBRATION_SHOTS * expected) / (curve.listed + CALIBRATION_SHOTS)
    best_beyond = np.maximum.accumulate(reached[::-1])
    wanted = np.linspace(0, 1, N_CUTS)
    cuts: Floats = np.interp(wanted, [0, *best_beyond, 1], [0, *curve.levels[::-1], 1])
    return cuts
