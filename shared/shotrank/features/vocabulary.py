"""Learning a vocabulary from a sample of training shots."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Arrays, Floats, Views
from shotrank.errors import ShotrankError
from shotrank.features.catalogue import PHOTO_GROUPS, VOCABULARIES, Vocabulary
from shotrank.features.patches import Patches
from shotrank.features.words import learn_words

POINTS_PER_PHOTO = 200
PCA_POINTS = 20_000


def learn_vocabulary(
    name: str, shots: Sequence[Views], concepts: Sequence[frozenset[str]], seed: int
) -> Arrays:
    """Learn the named vocabulary. The same arguments give the same arrays.

    Args:
        shots: At most `shots_wanted(name)` training shots. If none has the vocabulary's view,
            their keyframes stand in, so that videos that join photos later can be described.
        concepts: Each shot's positive concepts.
    """
    recipe = VOCABULARIES[name]
    rng = np.random.default_rng(seed)
    if recipe.group is not None and len(shots) >= PHOTO_GROUPS:
        shots = [shots[row] for row in stratified_groups(concepts, PHOTO_GROUPS)[recipe.group]]
    return cluster(_sample_descriptors(recipe, shots, rng), recipe, rng)


def cluster(descriptors: Floats, recipe: Vocabulary, rng: np.random.Generator) -> Arrays:
    """Find the principal axes and words of float32 descriptors, shape (n_points, n_values)."""
    if recipe.dimensions is None:
        return {"words": learn_words(descriptors, recipe.words, rng)}
    axes = _principal_axes(descriptors, recipe.dimensions)
    return {"axes": axes, "words": learn_words(descriptors @ axes, recipe.words, rng)}


def stratified_groups(concepts: Sequence[frozenset[str]], n_groups: int) -> list[list[int]]:
    """Deal shots into groups with nearly equal shares of each concept, the rarest most exactly."""
    counts = Counter(concept for positives in concepts for concept in positives)
    rarest_first = [sorted((counts[name], name) for name in positives) for positives in concepts]
    order = sorted(range(len(concepts)), key=rarest_first.__getitem__)
    return [order[group::n_groups] for group in range(n_groups)]


def _sample_descriptors(
    recipe: Vocabulary, shots: Sequence[Views], rng: np.random.Generator
) -> Floats:
    view = recipe.view if any(recipe.view in shot for shot in shots) else "keyframe"
    shots = [shot for shot in shots if view in shot]
    if not shots:
        raise ShotrankError(f"No shots to learn the vocabulary {recipe.name!r} from. Ingest some.")
    per_shot = math.ceil(recipe.words * recipe.points_per_word / len(shots))
    if recipe.group is not None:
        per_shot = min(per_shot, POINTS_PER_PHOTO)
    sample = []
    for shot in shots:
        blocks = Patches(shot[view]).descriptors(recipe)
        chosen = rng.permutation(len(blocks[0]))[:per_shot]
        sample.append(np.hstack([block[chosen] for block in blocks]).astype(np.float16))
    return np.concatenate(sample, dtype=np.float32)


def _principal_axes(descriptors: Floats, dimensions: int) -> Floats:
    sample = descriptors[:: len(descriptors) // PCA_POINTS + 1]
    centred = sample - sample.mean(axis=0)
    _, vectors = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    return np.ascontiguousarray(vectors[:, ::-1][:, :dimensions], np.float32)
