"""Features that summarise a view's patches over a vocabulary, which is learned from a sample."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.features.encoder import Concepts, Encoder
from shotrank.settings import Settings

if TYPE_CHECKING:
    from shotrank.features.patches import Sample

BANDS = 3
"""Word histograms cover the whole view, then this many horizontal bands."""

PHOTO_GROUPS = 4
POINTS_PER_PHOTO = 200


@dataclass(frozen=True, kw_only=True)
class LocalEncoder(Encoder):
    """Which patches of a view are described, and how their descriptors are summed up.

    Attributes:
        extractor: A key of `extractors.EXTRACTORS`.
        encoding: "hard" or "soft" counts of words, or a "fisher" vector.
        dimensions: Values left after square roots and PCA. None keeps the papers' descriptors.
        layout: How much a patch's row and column count beside its looks, in a Fisher vector.
        temporal: Describe a tomograph's change from row to row, without the still background.
        mirrored: Whether a Fisher vector takes a patch and its mirror image for the same.
        group: Learn from this one of `PHOTO_GROUPS` stratified groups of the sample.
    """

    dtype_kinds = "f"

    channels: tuple[str, ...]
    extractor: str
    encoding: str
    words: int = 1000
    dimensions: int | None = 64
    layout: tuple[float, float] = (0, 0)
    temporal: bool = False
    mirrored: bool = False
    group: int | None = None
    shots: int = 300
    points_per_word: int = 60
    seed: int = 0

    @property
    def rooted(self) -> bool:
        return self.dimensions is not None

    def fit(self, shots: Sequence[Arrays], concepts: Concepts, settings: Settings) -> Arrays:
        from shotrank.features import fisher, words

        rng = np.random.default_rng(self.seed)
        if self.group is not None and len(shots) >= PHOTO_GROUPS:
            shots = [shots[row] for row in stratified_groups(concepts, PHOTO_GROUPS)[self.group]]
        learn = fisher.learn if self.encoding == "fisher" else words.learn
        return learn(self.sample_patches(shots, rng), self, rng)

    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        return self.encode_together(shots, [(self, vocabulary)])[0]

    @classmethod
    def encode_together(
        cls, shots: Sequence[Arrays], fitted: Sequence[tuple[Self, Arrays]]
    ) -> list[Floats]:
        """Each channel is described once, and a vocabulary's encodings share one product."""
        from shotrank.features import fisher, words
        from shotrank.features.patches import Patches

        values: list[Floats] = [np.empty((len(shots), own.size), np.float32) for own, _ in fitted]
        sharing: dict[object, dict[int, str]] = defaultdict(dict)
        for at, (encoder, vocabulary) in enumerate(fitted):
            sharing[encoder.vocabulary, id(vocabulary)][at] = encoder.encoding
        for row, shot in enumerate(shots):
            patches = Patches(shot[fitted[0][0].inputs[0]])
            for encodings in sharing.values():
                encoder, vocabulary = fitted[min(encodings)]
                sum_up = fisher.encode if encoder.encoding == "fisher" else words.encode
                blocks, positions = patches.descriptors(encoder), patches.positions(encoder)
                vectors = sum_up(blocks, positions, vocabulary, encodings.values())
                for at, encoding in encodings.items():
                    values[at][row] = vectors[encoding].ravel()
        return values

    def is_coarse(self, vocabulary: Arrays) -> bool:
        """The vocabulary says, so that a model always gets codes like those it was trained on."""
        return "coarse" in vocabulary

    def sample_patches(self, shots: Sequence[Arrays], rng: np.random.Generator) -> Sample:
        """Draw patches evenly from the shots.

        If none has the view, keyframes stand in, so that videos may join photos later.
        """
        from shotrank.features.patches import Patches, Sample

        having = [shot for shot in shots if self.inputs[0] in shot]
        view, shots = (self.inputs[0], having) if having else ("keyframe", shots)
        per_shot = math.ceil(self.words * self.points_per_word / len(shots))
        if self.group is not None:
            per_shot = min(per_shot, POINTS_PER_PHOTO)

        # Filled in place: the photo paper's sample is over a gigabyte.
        mirror = Patches(shots[0][view]).mirror(self)
        descriptors = np.empty((per_shot * len(shots), len(mirror)), np.float32)
        positions = np.empty((len(descriptors), 2))
        end = 0
        for shot in shots:
            patches = Patches(shot[view])
            drawn = rng.permutation(len(patches.positions(self)))[:per_shot]
            start, end = end, end + len(drawn)
            descriptors[start:end] = np.hstack([own[drawn] for own in patches.descriptors(self)])
            positions[start:end] = patches.positions(self)[drawn]
        return Sample(descriptors[:end], positions[:end], mirror)


def stratified_groups(concepts: Concepts, n_groups: int) -> list[list[int]]:
    """Deal shots into groups with nearly equal shares of each concept, the rarest most exactly."""
    counts = Counter(concept for positives in concepts for concept in positives)
    rarest_first = [sorted((counts[name], name) for name in positives) for positives in concepts]
    order = sorted(range(len(concepts)), key=rarest_first.__getitem__)
    return [order[group::n_groups] for group in range(n_groups)]
