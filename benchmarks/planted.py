"""Generated features and detector scores whose worth is known, for tests and benchmarks."""

from collections.abc import Mapping, Sequence

import numpy as np

from shotrank.arrays import Codes, Flags, Floats
from shotrank.learning.candidates import Candidates
from shotrank.learning.learner import Learner, Material
from shotrank.learning.merit import Trait
from shotrank.learning.model import WEIGHT_BUDGET, Detector, Model
from shotrank.learning.pool import Pool, fit_pool
from shotrank.learning.recipe import Recipe
from shotrank.learning.training import select_model


def planted_codes(
    classes: np.ndarray, strengths: Mapping[str, float], size: int = 64, seed: int = 0
) -> dict[str, Codes]:
    """Histogram-like codes in which each class is shifted by `strength` standard deviations."""
    rng = np.random.default_rng(seed)
    codes = {}
    for feature, strength in strengths.items():
        shifts = rng.standard_normal((classes.max() + 1, size), np.float32) * strength / size**0.5
        values = rng.standard_normal((len(classes), size), np.float32)
        values += shifts[classes.astype(int)]
        codes[feature] = np.clip(50 + 15 * values, 0, 127).astype(np.int8)
    return codes


def planted_margins(positive: Flags, strengths: Sequence[float], seed: int = 0) -> Floats:
    """Shape (n_shots, n_detectors): unit noise, with the positives raised by `strengths`."""
    noise = np.random.default_rng(seed).normal(size=(len(positive), len(strengths)))
    return noise + np.outer(positive, strengths)


def pool_of(margins: Floats, positive: Flags) -> Pool:
    """A pool with these validation margins, whose detectors are named by their column."""
    names = [f"{column:02}" for column in range(margins.shape[1])]
    detectors = tuple(Detector(name, np.ones(1, np.int16), 1.0, 0.0) for name in names)
    return Pool(detectors, margins, positive)


def learn_model(codes, lessons, recipe=None, texts=(), earlier=None) -> Model:
    """As `train` does. Names say what the catalogue would: "keyframe-" looks, and so on."""
    traits = {
        name: Trait(
            scene_free=name.startswith("subject-"),
            of_photos=name.startswith("keyframe-"),
            hears=name.startswith("sound-"),
        )
        for name in codes
    }
    looks = [name for name in codes if traits[name].of_photos]
    material = Material(codes, traits, looks, texts=texts)
    return Learner(material, lessons, recipe or Recipe(weighed=True), earlier).model()


def train_model(codes, positive, groups, recipe: Recipe, trained_on=None) -> Model:
    """The steps of training one concept, with no collection around them."""
    pool = fit_pool(codes, positive, groups, recipe.seed, trained_on or {})
    return select_model(Candidates(pool, recipe), recipe.selection, recipe.keep)


def random_model(
    features: Sequence[str],
    size: int,
    rng: np.random.Generator,
    fusion: str = "harmonic",
    calibration: str = "platt",
) -> Model:
    """An untrained model that spends nearly all of its weight budget."""
    detectors = []
    for feature in features:
        weights = rng.normal(size=size)
        whole = (weights * WEIGHT_BUDGET / np.abs(weights).sum()).clip(-32767, 32767).astype("i2")
        detectors.append(Detector(feature, whole, float(1 / whole.std()), 0.0, 0.3, 0.4))
    return Model(tuple(detectors), calibration, fusion, 0.5, 0.5, 0.1)
