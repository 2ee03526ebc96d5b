"""Features that summarise a view's local descriptors over a vocabulary."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from shotrank.arrays import Arrays, Floats, Image
from shotrank.features.catalogue import VOCABULARIES, Feature, Vocabulary
from shotrank.features.patches import Patches
from shotrank.features.words import count_words

PUBLISHED_SIGMA = 90 / 512
SIGMA = 0.12


def encode(
    images: Sequence[Image], features: Sequence[Feature], vocabularies: Mapping[str, Arrays]
) -> dict[str, Floats]:
    sharing: dict[str, dict[str, str]] = defaultdict(dict)
    for feature in features:
        assert feature.vocabulary
        assert feature.encoding
        sharing[feature.vocabulary][feature.encoding] = feature.name
    values = {each.name: np.empty((len(images), each.size), np.float32) for each in features}
    for row, image in enumerate(images):
        patches = Patches(image)
        for vocabulary, names in sharing.items():
            vectors = _encode(patches, VOCABULARIES[vocabulary], vocabularies[vocabulary], [*names])
            for encoding, vector in vectors.items():
                values[names[encoding]][row] = vector.ravel()
    return dict(values)


def project(blocks: Sequence[Floats], vocabulary: Arrays) -> Floats:
    """Join a descriptor's channels, on the vocabulary's principal axes if it has any."""
    if "axes" not in vocabulary:
        return np.hstack(blocks)
    axes = np.split(vocabulary["axes"], len(blocks))
    points: Floats = blocks[0] @ axes[0]
    for block, block_axes in zip(blocks[1:], axes[1:], strict=True):
        points += block @ block_axes
    return points


def _encode(
    patches: Patches, recipe: Vocabulary, vocabulary: Arrays, encodings: list[str]
) -> dict[str, Floats]:
    points = project(patches.descriptors(recipe), vocabulary)
    heights = patches.positions(recipe)[:, 0]
    if recipe.dimensions is None:
        return count_words(points, heights, vocabulary["words"], encodings, PUBLISHED_SIGMA)
    counts = count_words(points, heights, vocabulary["words"], encodings, SIGMA)
    return {encoding: np.sqrt(counted) for encoding, counted in counts.items()}
