"""What the catalogue knows of features, in the learner's terms."""

from collections.abc import Mapping, Sequence

from shotrank.arrays import Codes
from shotrank.features.catalogue import LOOKS, encoder_of, trained_on
from shotrank.learning.learner import Material
from shotrank.learning.merit import Trait
from shotrank.learning.text import Description


def material_of(
    codes: Mapping[str, Codes], foils: Mapping[str, Codes] = {}, texts: Sequence[Description] = ()
) -> Material:
    traits = {
        name: Trait(
            it.promise,
            it.scene_free,
            it.cost_ms,
            it.inputs[0] == "keyframe",
            it.inputs[0] == "sound",
        )
        for name, it in zip(codes, map(encoder_of, codes), strict=True)
    }
    of_photos = [name for name in codes if traits[name].of_photos]
    looks = [name for name in LOOKS if name in codes] or of_photos[: len(LOOKS)]
    return Material(codes, traits, looks, trained_on(codes), foils, texts)
