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
    codes = {each.name: np.zeros((len(shots), each.size), np.int8) for each in wanted}
    plan: dict[str, dict[str, list[Feature]]] = defaultdict(lambda: defaultdict(list))
    for each in wanted:
        plan[each.view][each.module].append(each)
    for start in range(0, len(shots), BATCH_SHOTS):
        batch = {row: shots[row] for row in range(start, min(start + BATCH_SHOTS, len(shots)))}
        for view, modules in plan.items():
            images = {row: got for row in batch if (got := batch[row].get(view)) is not None}
            if not images:
                continue
            for module, members in modules.items():
                encoder: Encoder = import_module(f"shotrank.features.{module}")
                for name, rows in encoder.encode([*images.values()], members, vocabularies).items():
                    codes[name][[*images]] = _quantise(rows)
    return codes


def _quantise(rows: Floats) -> Codes:
    codes: Codes = np.rint(rows * (127 / np.abs(rows).max(axis=1, keepdims=True))).astype(np.int8)
    return codes
