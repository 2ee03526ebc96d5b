"""Learning a vocabulary from a sample of training shots."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Arrays, Views
from shotrank.errors import ShotrankError
from shotrank.features.catalogue import PHOTO_GROUPS, VOCABULARIES, Vocabulary
from shotrank.features.local import SUMMARIES
from shotrank.features.patches import Patches, Sample

POINTS_PER_PHOTO = 200


def learn_vocabulary(
    name: str, shots: Sequence[Views], concepts: Sequence[frozenset[str]], seed: int
) -> Arrays:
    """Learn the named vocabulary. The same arguments give the same arrays.

    Args:
        shots: At most `shots_wanted(name)` training shots. If none has the vocabulary's view,
            their keyframes stand in, so that videos that join photos later can be described.
        concepts: Each shot's positive concepts.
    """
    if not shots:
        raise ShotrankError(f"There are no shots to learn {name!r} from. Ingest some footage.")
    recipe = VOCABULARIES[name]
    rng = np.random.default_rng(seed)
    if recipe.group is not None and len(shots) >= PHOTO_GROUPS:
        shots = [shots[row] for row in stratified_groups(concepts, PHOTO_GROUPS)[recipe.group]]
    return SUMMARIES[recipe.summary].learn(sample_patches(recipe, shots, rng), recipe, rng)


def stratified_groups(concepts: Sequence[frozenset[str]], n_groups: int) -> list[list[int]]:
    """Deal shots into groups with nearly equal shares of each concept, the rarest most exactly."""
    counts = Counter(concept for positives in concepts for concept in positives)
    rarest_first = [sorted((counts[name], name) for name in positives) for positives in concepts]
    order = sorted(range(len(concepts)), key=rarest_first.__getitem__)
    return [order[group::n_groups] for group in range(n_groups)]


def sample_patches(recipe: Vocabulary, shots: Sequence[Views], rng: np.random.Generator) -> Sample:
    """Draw the recipe's number of patches, evenly from the shots."""
    having = [shot for shot in shots if recipe.view in shot]
    view, shots = (recipe.view, having) if having else ("keyframe", shots)
    per_shot = math.ceil(recipe.words * recipe.points_per_word / len(shots))
    if recipe.group is not None:
        per_shot = min(per_shot, POINTS_PER_PHOTO)

    # Filled in place: the photo paper's sample is over a gigabyte.
    mirror = Patches(shots[0][view]).mirror(recipe)
    descriptors = np.empty((per_shot * len(shots), len(mirror)), np.float32)
    positions = np.empty((len(descriptors), 2))
    end = 0
    for shot in shots:
        patches = Patches(shot[view])
        chosen = rng.permutation(len(patches.positions(recipe)))[:per_shot]
        start, end = end, end + len(chosen)
        descriptors[start:end] = np.hstack([block[chosen] for block in patches.descriptors(recipe)])
        positions[start:end] = patches.positions(recipe)[chosen]
    return Sample(descriptors[:end], positions[:end], mirror)
