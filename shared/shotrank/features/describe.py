"""From views to stored codes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Protocol

import numpy as np

from shotrank.arrays import Arrays, Codes, Floats, Image, Views
from shotrank.features.catalogue import Feature, feature

BATCH_SHOTS = 32


class Encoder(Protocol):
    """What a module named in `Feature.module` provides."""

    def encode(
        self,
        images: Sequence[Image],
        features: Sequence[Feature],
        vocabularies: Mapping[str, Arrays],
    ) -> dict[str, Floats]:
        """Compute features of one view: shape (n_images, size) by name, at any scale."""


def describe(
    shots: Sequence[Views], features: Collection[str], vocabularies: Mapping[str, Arrays]
) -> dict[str, Codes]:
    """Compute the named features and no others, reading each view of each shot once.

    A shot's codes depend on neither the other shots nor the other features. A shot that lacks
    a feature's view gets a row of zeros.
    """
    wanted = [feature(name) for name in dict.fromkeys(features)]
    sizes = {each.name: size_of(each, vocabularies.get(str(each.vocabulary))) for each in wanted}
    codes = {name: np.zeros((len(shots), size), np.int8) for name, size in sizes.items()}
    plan: dict[str, dict[str, list[Feature]]] = defaultdict(lambda: defaultdict(list))
    for each in wanted:
        for view in each.views:
            plan[view][each.module].append(each)
    for start in range(0, len(shots), BATCH_SHOTS):
        batch = [shots[row] for row in range(start, min(start + BATCH_SHOTS, len(shots)))]
        sums = {name: np.zeros((len(batch), size), np.float32) for name, size in sizes.items()}
        for view in sorted(plan):
            images = {row: shot[view] for row, shot in enumerate(batch) if view in shot}
            if not images:
                continue
            for module, members in plan[view].items():
                encoder: Encoder = import_module(f"shotrank.features.{module}")
                for name, rows in encoder.encode([*images.values()], members, vocabularies).items():
                    sums[name][[*images]] += rows
        for name, values in sums.items():
            codes[name][start : start + len(batch)] = quantise(values)
    return codes


def size_of(recipe: Feature, vocabulary: Arrays | None) -> int:
    return recipe.size or int((vocabulary or {})["size"].item())


def quantise(rows: Floats) -> Codes:
    peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-30)
    codes: Codes = np.rint(rows * (127 / peaks)).astype(np.int8)
    return codes
