"""The learner, for one label or many: sift, fit the pool, select, weigh, and calibrate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.learning.calibration import Belief, logit
from shotrank.learning.candidates import Candidates
from shotrank.learning.deciding import Rehearsal, decide
from shotrank.learning.folds import can_hold_out
from shotrank.learning.genetic import evolve
from shotrank.learning.jury import Jury
from shotrank.learning.lessons import Lessons
from shotrank.learning.merit import (
    ROOM_PROMISE,
    Merit,
    Showing,
    Trait,
    confinement,
    expected_separations,
)
from shotrank.learning.model import Model
from shotrank.learning.pool import Pool, fit_pool
from shotrank.learning.recipe import Recipe
from shotrank.learning.scenes import find_scenes
from shotrank.learning.scoring import LEAST_FUSED, Panel
from shotrank.learning.sifting import sift, thinned
from shotrank.learning.text import Description
from shotrank.learning.training import refit_model, select_model

SUSPICIONS = (0.1, 0.2)
"""An SVM learns each negative by heart, so in doubt it is not given one."""

SIGHT_COST, HEARING_COST = 5.0, 0.3
"""The SVMs' C, unless the method is one of the papers'. Actions differ in faint directions. A sound
may be in negatives too, and a close fit would tell those apart by their recordings."""

LEAST_MERGED = 0.1
"""Unless this share of the positives have other groups in their scene, groups serve as scenes."""

LEAST_SEEN = 1
"""Pictures that separate less than this are not worth describing beside the sound."""

_UNCHANGED = Belief(1.0, 0.0, low=-2.0, high=1.0, spread=4.0)


@dataclass(frozen=True, eq=False)
class Material:
    """The features of the windows, and what else there is to know of each feature.

    Attributes:
        looks: Those that tell one scene from another.
        trained_on, foils: As for `fit_pool`.
        texts: The concept's description, in each feature that reads text.
    """

    codes: Mapping[str, Codes]
    traits: Mapping[str, Trait]
    looks: Sequence[str] = ()
    trained_on: Mapping[str, str] = field(default_factory=dict)
    foils: Mapping[str, Codes] = field(default_factory=dict)
    texts: Sequence[Description] = ()


class Learner:
    """A concept's detectors, fitted to its sifted lessons: a positive and another window, or more.

    Args:
        earlier: A model whose selection and weights are kept.
    """

    def __init__(
        self, material: Material, lessons: Lessons, recipe: Recipe, earlier: Model | None = None
    ) -> None:
        looks = [material.codes[name] for name in material.looks]
        self._scenes = find_scenes(looks, lessons.groups)
        if earlier:
            kept = {*earlier.features, *map(material.trained_on.get, earlier.features)}
            codes = {name: values for name, values in material.codes.items() if name in kept}
            material = replace(material, codes=codes)
        self._material, self._recipe, self._earlier = material, recipe, earlier
        self._is_video = np.zeros(len(lessons.positive), bool)
        for name, values in material.codes.items():
            if not material.traits[name].of_photos:
                self._is_video |= values.any(axis=1)
        self.lessons = sift(lessons.with_families(looks), self._judge, material.codes, SUSPICIONS)
        self._pool = self._fit(self.lessons)

    @property
    def n_scenes(self) -> int:
        """Of the positives."""
        return len(set(self._scenes[self.lessons.positive]))

    @cached_property
    def candidates(self) -> Candidates:
        """For the papers' selections."""
        return Candidates(self._pool.of_shots(self.lessons.taught), self._recipe)

    def model(self) -> Model:
        recipe, earlier, pool, lessons = self._recipe, self._earlier, self._pool, self.lessons
        if recipe.weighed or not self._can_validate(lessons, lessons.groups):
            jury = self._jury(pool, lessons)
            return decide(*self._assemble(jury, self._weigh(jury), lessons), lessons)
        if earlier:
            model = refit_model(self.candidates, earlier)
        else:
            model = select_model(self.candidates, recipe.selection, recipe.keep)
        features = [detector.feature for detector in pool.detectors]
        margins = pool.margins[:, [features.index(name) for name in model.features]]
        model, logits, whole, deaf = self._rehearse(model, margins)
        return decide(model, Rehearsal(logits, whole, deaf, (_UNCHANGED,) * 3), lessons)

    def _weigh(self, jury: Jury) -> Floats:
        """The weights of the detectors that are selected, and zero for the rest."""
        if self._recipe.selection == "none":
            return np.ones(len(jury.features))
        if self._earlier:
            shares = {it.feature: it.share for it in self._earlier.detectors}
            kept = np.array([shares.get(name, 0.0) for name in jury.features])
            # A text and the SVM on its feature divide that feature's share anew.
            weights = self._merit(jury, self.lessons).weights(np.ones(len(kept), bool))
            totals = np.equal.outer(jury.features, jury.features) @ weights
            return kept * (weights / totals) if kept.any() else weights
        merit = self._merit(jury, self.lessons, self._across_scenes(jury))
        rng, hears = np.random.default_rng(self._recipe.seed), self._hears(jury.features)
        chosen = evolve(merit, rng).overall[0]
        if chosen[hears].any():  # Footage without a track keeps what pictures can tell.
            seeing = evolve(merit.deaf(hears), rng).overall[0]
            chosen |= seeing & (merit.separation(seeing[None])[0] >= LEAST_SEEN)
        return merit.weights(chosen)

    def _hears(self, features: Iterable[str]) -> Flags:
        return np.array([self._material.traits[name].hears for name in features])

    def _judge(self, lessons: Lessons) -> Floats:
        jury = self._jury(self._fit(lessons), lessons)
        weights = self._merit(jury, lessons).weights(np.ones(len(jury.features), bool))
        rehearsal = self._assemble(jury, weights, lessons)[1]
        return rehearsal.calibrated(rehearsal.lines(lessons))

    def _fit(self, lessons: Lessons) -> Pool:
        material, groups = self._material, lessons.groups
        if not can_hold_out(lessons.negative, groups):  # Their spread must be measured somehow.
            groups = np.where(lessons.positive, groups, groups.max() + 1 + np.arange(len(groups)))
        labels = lessons.positive, groups, self._recipe.seed
        taught = material.trained_on, lessons.trust, material.foils
        costs = {
            name: HEARING_COST if trait.hears else SIGHT_COST
            for name, trait in material.traits.items()
        }
        return fit_pool(material.codes, *labels, *taught, costs if self._recipe.weighed else {})

    def _jury(self, pool: Pool, lessons: Lessons) -> Jury:
        codes = self._material.codes
        texts = [it for it in self._material.texts if it.feature in codes]
        return Jury(pool, lessons.negative, texts, codes)

    @staticmethod
    def _can_validate(lessons: Lessons, groups: Integers) -> bool:
        sides = lessons.positive & lessons.taught, lessons.negative
        return all(can_hold_out(rows, groups) for rows in sides)

    def _across_scenes(self, jury: Jury) -> Showing:
        """How the detectors do where knowing the scene is of no use."""
        lessons, scenes = self.lessons, self._scenes
        rows = lessons.positive & lessons.taught
        deviations, credit = jury.deviations, 1.0
        firsts = np.unique(np.stack([scenes, lessons.groups]), axis=1)[0]
        if not self._can_validate(lessons, scenes):
            # Within a scene, the only fair test is against the negatives of that scene.
            beside = lessons.negative & np.isin(scenes, scenes[rows])
            offsets = np.nansum(deviations[beside], axis=0) / max(int(beside.sum()), 1)
            deviations = deviations - offsets * jury.learned
            credit = beside.sum() / (beside | rows).sum() * can_hold_out(rows, lessons.groups)
        elif np.mean(np.bincount(firsts)[scenes[rows]] > 1) >= LEAST_MERGED:
            trust = lessons.trust * thinned(lessons.negative) * thinned(rows)
            by_scene = replace(lessons, groups=scenes, trust=trust)
            other = self._jury(self._fit(by_scene), by_scene)
            fitted = np.isin(jury.features, other.features[other.learned]) | ~jury.learned
            deviations = np.full_like(deviations, np.nan)
            deviations[:, fitted] = other.deviations
        shown = Showing.of(deviations[rows], scenes[rows], lessons.shots[rows])
        return shown._replace(counts=shown.counts * np.where(jury.learned, credit, 1))

    def _merit(self, jury: Jury, lessons: Lessons, fair: Showing | None = None) -> Merit:
        """Unless it is told how they do across scenes, it takes groups for scenes."""
        rows, deviations = lessons.positive & lessons.taught, jury.deviations
        easy = Showing.of(deviations[rows], lessons.groups[rows], lessons.shots[rows])
        is_unseen = ~jury.learned | can_hold_out(rows, lessons.groups)
        fair = fair or easy._replace(counts=easy.counts * is_unseen)

        traits = [self._material.traits[name] for name in jury.features]
        n_positives = float(easy.counts.max())
        confined = confinement(self._scenes, lessons.shots, rows, lessons.negative)
        promises = np.array([it.promise for it in traits], float)
        sees_room = jury.learned & ~np.array([it.scene_free for it in traits])
        promises[sees_room] *= (ROOM_PROMISE / promises[sees_room]) ** confined
        promises[jury.learned] *= (n_positives + 0.5) / (n_positives + 1.5)  # A text needs none.

        # A view that older videos lack is worth less, however well it does on the others.
        has_view, others = np.isfinite(deviations), self._is_video & ~lessons.positive
        hears = self._hears(jury.features)  # Videos without a track are calibrated on their own.
        of_others = np.where(hears, 1, (has_view[others].sum(axis=0) + 1) / (others.sum() + 1))
        reach = np.minimum(has_view[rows].mean(axis=0), of_others)
        expected = expected_separations(promises, fair, easy, jury.learned, hears)
        separations = expected * np.sqrt(reach)
        return Merit(separations + 1e-6, deviations[lessons.negative], traits, n_positives)

    def _assemble(self, jury: Jury, weights: Floats, lessons: Lessons) -> tuple[Model, Rehearsal]:
        kept = jury.features if self._earlier else jury.features[weights > 0]
        each = (jury.detector(name, weights) for name in sorted(set(kept.tolist())))
        detectors, margins = zip(*each, strict=True)
        base_rate = float(lessons.positive[lessons.taught].mean())
        model = Model(detectors, "platt", "odds", 0.0, 0.0, base_rate)
        model, logits, whole, deaf = self._rehearse(model, np.transpose(margins))

        others = ~lessons.positive
        videos = others & whole if others[whole].any() else others
        beliefs = tuple(map(jury.belief, logits, (videos, others, videos), strict=False))
        n_groups = len(set(lessons.groups[lessons.positive & lessons.taught]))
        return model, Rehearsal(logits, whole, deaf, beliefs, n_groups)

    def _rehearse(self, model: Model, margins: Floats) -> tuple[Model, Floats, Flags, Flags]:
        """The model, told what its detectors need; and a `Rehearsal`'s first three parts."""
        in_photos = np.array([self._material.traits[name].of_photos for name in model.features])
        hears = self._hears(model.features)
        each = zip(model.detectors, in_photos.tolist(), hears.tolist(), strict=True)
        told = (replace(it, of_photos=sees, hears=listens) for it, sees, listens in each)
        panel, missing = Panel([model := replace(model, detectors=tuple(told))]), np.isnan(margins)
        whole, deaf = ~panel.as_photos(missing)[:, 0], panel.as_deaf(missing)[:, 0] & hears.any()
        senses = [np.ones_like(hears), in_photos, ~hears][: 2 + hears.any()]
        fused = [panel.fuse(np.where(it, margins, np.nan))[:, 0] for it in senses]
        return model, logit(np.maximum(fused, LEAST_FUSED)), whole, deaf
