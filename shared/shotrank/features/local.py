"""Features that summarise a view's patches over a vocabulary."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import numpy as np

from shotrank.arrays import Arrays, Floats, Image
from shotrank.features import fisher, words
from shotrank.features.catalogue import VOCABULARIES, Feature, Vocabulary
from shotrank.features.patches import Patches, Sample


class Summary(Protocol):
    """A way to make one vector of many patches."""

    def learn(self, sample: Sample, recipe: Vocabulary, rng: np.random.Generator) -> Arrays: ...

    def encode(
        self,
        blocks: Sequence[Floats],
        positions: Floats,
        vocabulary: Arrays,
        encodings: Collection[str],
    ) -> dict[str, Floats]: ...


SUMMARIES: dict[str, Summary] = {"words": words, "fisher": fisher}


def encode(
    images: Sequence[Image], features: Sequence[Feature], vocabularies: Mapping[str, Arrays]
) -> dict[str, Floats]:
    names: dict[Vocabulary, dict[str, str]] = defaultdict(dict)
    for each in features:
        if each.vocabulary and each.encoding:
            names[VOCABULARIES[each.vocabulary]][each.encoding] = each.name
    values = {each.name: np.empty((len(images), each.size), np.float32) for each in features}
    for row, image in enumerate(images):
        patches = Patches(image)
        for recipe, by_encoding in names.items():
            blocks, positions = patches.descriptors(recipe), patches.positions(recipe)
            summary, vocabulary = SUMMARIES[recipe.summary], vocabularies[recipe.name]
            for encoding, vector in summary.encode(
                blocks, positions, vocabulary, by_encoding
            ).items():
                values[by_encoding[encoding]][row] = vector.ravel()
    return dict(values)
