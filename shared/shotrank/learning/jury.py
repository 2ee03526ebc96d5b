"""The pool's detectors and the concept's texts on one scale, and the model that weights make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shotrank.arrays import Codes, Flags, Floats
from shotrank.learning.calibration import Belief
from shotrank.learning.model import Detector
from shotrank.learning.pool import Pool, round_weights
from shotrank.learning.scoring import Bank
from shotrank.learning.svm import Plane
from shotrank.learning.text import GAIN, Description, model_from_text

ORDINARY_LOGIT, LOGITS_A_DEVIATION, DOUBT = -3.7, 1.0, 1.5
"""What is expected without a text: the logit of an ordinary shot, its rise with each standard
deviation by which a shot stands out, and how far off that may well be."""

USUAL_SPREAD, LEAST_SPREAD = 0.2, 0.02


class Jury:
    """Margins in standard deviations of the negatives, which needs no positive to be held out.

    Attributes:
        features: Of each juror: the pool's detectors, which are `learned`, and then the texts.
        deviations: Out of fold, shape (n_windows, n_jurors); NaN where a window lacks the view.
    """

    def __init__(
        self, pool: Pool, negative: Flags, texts: Sequence[Description], codes: Mapping[str, Codes]
    ) -> None:
        readers = [model_from_text(it).detectors[0] for it in texts]
        cosines = [Bank([it]).margins(codes) for it in readers]
        self._said = GAIN * np.nan_to_num(cosines[0][:, 0]) + texts[0].offset if texts else None
        self._jurors = [*pool.detectors, *readers]
        self.features = np.array([it.feature for it in self._jurors])
        self.learned: Flags = np.arange(len(self._jurors)) < len(pool.detectors)

        margins = np.hstack([pool.margins, *cosines])
        counts = np.maximum(np.isfinite(margins[negative]).sum(axis=0), 1)
        self._means = np.nansum(margins[negative], axis=0) / counts
        squares = np.nansum((margins[negative] - self._means) ** 2, axis=0)
        # A few negatives may agree by chance, so one more is imagined, a usual way off.
        usual = np.where(self.learned, USUAL_SPREAD, LEAST_SPREAD)
        self._spreads = np.maximum(np.sqrt((squares + usual**2) / counts), LEAST_SPREAD)
        self.deviations: Floats = (margins - self._means) / self._spreads

    def detector(self, feature: str, weights: Floats) -> tuple[Detector, Floats]:
        """The feature's jurors as one, and its deviations: a text joins the SVM on its feature."""
        own = np.flatnonzero(self.features == feature)
        share, jurors = float(weights[own].sum()), [self._jurors[at] for at in own]
        parts = weights[own] / share if share else self.learned[own] * 1.0
        scales = parts / self._spreads[own]
        plane = Plane(
            scales @ np.array([it.scale * it.weights for it in jurors]),
            float(scales @ (np.array([it.bias for it in jurors]) - self._means[own])),
        )
        detector = round_weights(feature, plane, np.zeros_like(plane.weights))
        detector = replace(detector, slope=LOGITS_A_DEVIATION, offset=ORDINARY_LOGIT, share=share)
        return detector, self.deviations[:, own] @ parts

    def belief(self, logits: Floats, others: Flags) -> Belief:
        """The line to expect for fused logits, going by windows not known to be positive."""
        ordinary, deviation = _bell(logits[others])
        level, rise = ORDINARY_LOGIT, LOGITS_A_DEVIATION
        if self._said is not None:  # A text knows whether the footage is full of the thing.
            level, spread = _bell(self._said[others])
            rise = max(rise, spread)
        slope = rise / deviation
        sure = ordinary + max(-level, 1) / slope
        return Belief(slope, level - slope * ordinary, ordinary, sure, DOUBT)


def _bell(values: Floats) -> tuple[float, float]:
    """The mean and deviation of a bell curve through the lowest, which hidden positives are not."""
    lowest, low = np.quantile(values, [0.097, 0.309])  # At -1.3 and -0.5 deviations.
    deviation = max(float(low - lowest) / 0.8, 0.1 + 1 / len(values))
    return float(low) + 0.5 * deviation, deviation
