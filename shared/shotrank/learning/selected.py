"""The learner for enough labels: sift them, fit the pool, select from it, and calibrate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.learning.calibration import Belief, logit
from shotrank.learning.candidates import Candidates
from shotrank.learning.deciding import Rehearsal, decide
from shotrank.learning.lessons import Lessons
from shotrank.learning.model import Model
from shotrank.learning.pool import Pool, fit_pool
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import LEAST_FUSED, Panel
from shotrank.learning.sifting import sift
from shotrank.learning.training import refit_model, select_model

SUSPICIONS = (0.1, 0.2)
"""An SVM learns each negative by heart, so in doubt it is not given one."""

_UNCHANGED = Belief(1.0, 0.0, low=-2.0, high=1.0, spread=4.0)


@dataclass(frozen=True, eq=False)
class Material:
    """The features of the windows, and what else there is to know of each feature.

    Attributes:
        of_photos: Those that a photo has.
        trained_on, foils: As for `fit_pool`.
    """

    codes: Mapping[str, Codes]
    of_photos: Collection[str]
    trained_on: Mapping[str, str] = field(default_factory=dict)
    foils: Mapping[str, Codes] = field(default_factory=dict)


class Selector:
    """A concept's detectors, fitted to its sifted lessons."""

    def __init__(self, material: Material, lessons: Lessons, recipe: Recipe) -> None:
        self._material, self._recipe = material, recipe
        looks = (material.codes[name] for name in material.of_photos)
        self.lessons = sift(lessons.with_families(looks), self._judge, material.codes, SUSPICIONS)
        self._pool = self._fit(self.lessons)
        self.candidates = Candidates(self._pool.of_shots(self.lessons.taught), recipe)

    def model(self, earlier: Model | None = None) -> Model:
        """Given an earlier model, its selection is kept."""
        if earlier:
            model = refit_model(self.candidates, earlier)
        else:
            model = select_model(self.candidates, self._recipe.selection, self._recipe.keep)
        return decide(model, self._rehearse(model, self._pool), self.lessons)

    def _judge(self, lessons: Lessons) -> Floats:
        pool = self._fit(lessons)
        candidates = Candidates(pool.of_shots(lessons.taught), Recipe(fusion="geometric"))
        rehearsal = self._rehearse(select_model(candidates, "none"), pool)
        return rehearsal.calibrated(rehearsal.lines(lessons))

    def _fit(self, lessons: Lessons) -> Pool:
        material = self._material
        labels = lessons.positive, lessons.groups, self._recipe.seed
        return fit_pool(material.codes, *labels, material.trained_on, lessons.trust, material.foils)

    def _rehearse(self, model: Model, pool: Pool) -> Rehearsal:
        features = [detector.feature for detector in pool.detectors]
        margins = pool.margins[:, [features.index(name) for name in model.features]]
        in_photos = [name in self._material.of_photos for name in model.features]
        panel = Panel([model])
        fused = [panel.fuse(it)[:, 0] for it in (margins, np.where(in_photos, margins, np.nan))]
        whole = np.isfinite(margins.sum(axis=1))
        fused[1] = np.where(whole, fused[1], fused[0])
        return Rehearsal(logit(np.maximum(fused, LEAST_FUSED)), whole, (_UNCHANGED, _UNCHANGED))
