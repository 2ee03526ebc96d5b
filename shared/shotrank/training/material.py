"""What the catalogue knows of features, in the learner's terms."""

from collections.abc import Collection, Mapping, Sequence

from shotrank.arrays import Codes
from shotrank.features.catalogue import LOOKS, encoder_of, trained_on
from shotrank.features.encoder import Encoder
from shotrank.learning.learner import Material
from shotrank.learning.merit import Trait
from shotrank.learning.text import Description


def material_of(
    codes: Mapping[str, Codes],
    foils: Mapping[str, Codes] = {},
    texts: Sequence[Description] = (),
    paid: Collection[str] = (),
) -> Material:
    """`paid` has features that new shots get anyway. Those of one vocabulary share their work."""
    encoders = {name: encoder_of(name) for name in codes}
    of_photos = [name for name, it in encoders.items() if it.inputs[0] == "keyframe"]
    has_videos = any(codes[name].any() for name in codes.keys() - of_photos)
    free = {_work(name) for name in (*paid, *(text.feature for text in texts))}

    def trait(name: str, encoder: Encoder) -> Trait:
        share = 1 if has_videos else 1 / len(encoder.inputs)  # A photo has one view.
        return Trait(
            encoder.promise,
            encoder.scene_free,
            0 if _work(name) in free else share * encoder.cost_ms,
            name in of_photos,
            encoder.inputs[0] == "sound",
            _work(name),
        )

    traits = {name: trait(name, encoder) for name, encoder in encoders.items()}
    looks = [name for name in LOOKS if name in codes] or of_photos[: len(LOOKS)]
    return Material(codes, traits, looks, trained_on(codes), foils, texts)


def _work(feature: str) -> str:
    return encoder_of(feature).vocabulary or feature
