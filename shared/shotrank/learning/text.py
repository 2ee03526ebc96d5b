"""The chance that a shot shows what a text says, from the text alone.

A network's cosine is no chance: each picture has its own level with all texts, and each text its
own with all pictures. Taking away the mean of everyday texts removes the first, and with it most
of what sets one network's cosines apart from another's. The second is told from how broad and how
long the text is. No footage plays a part, so a collection may be empty, or all dogs.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Floats
from shotrank.learning.everyday import EVERYDAY
from shotrank.learning.model import Model
from shotrank.learning.pool import round_weights
from shotrank.learning.svm import Plane
from shotrank.words import query

GAIN = 36.9
"""Logits for a unit of cosine."""

BASE, BY_TRAIT = -8.88, np.array([23.4, 77.4, 0.32])
"""A text's offset, from its `traits`. `benchmarks/texts.py` fits these and the gain."""

_LEAST_TRAITS, _GREATEST_TRAITS = (-0.05, 0, 0), (0.15, 0.07, 2.3)
"""Beyond these, a trait says no more."""

THRESHOLD = query.THRESHOLD

_TEMPLATES = ("there is {} in the scene", "a picture with {} in it")
_ARTICLE = r"(?:(?:an?|the) )?"
_LEAD_IN = re.compile(
    rf"{_ARTICLE}(?:(?:photo|photograph|picture|image|video|footage|shot|clip)s? of {_ARTICLE})?"
)


class Description(NamedTuple):
    """A text's logit for a unit embedding x of a feature is `GAIN * (vector @ x) + offset`."""

    feature: str
    vector: Floats
    offset: float

    def plus(self, logits: Plane) -> Description:
        return Description(
            self.feature, self.vector + logits.weights / GAIN, self.offset + logits.bias
        )


def _subject(text: str) -> str:
    return _LEAD_IN.sub("", text.lower().rstrip(". "), count=1)


def captions(text: str) -> list[str]:
    """What the network reads. It is the same for "dog", "a dog" and "A photo of a dog."."""
    subject = _subject(text)
    article = "an" if subject.startswith(tuple("aeiou")) else "a"
    return [template.format(f"{article} {subject}") for template in _TEMPLATES]


STOCK = ("", *(caption for subject in EVERYDAY for caption in captions(subject)))
"""The texts that every other is compared with: the empty one, then the everyday captions."""


def describe(feature: str, text: str, own: Floats, stock: Floats) -> Description:
    """From the unit embeddings of a text's `captions`, and of the `STOCK`."""
    vector, values = traits(text, own, stock)
    return Description(feature, vector, float(BASE + BY_TRAIT @ values))


def traits(text: str, own: Floats, stock: Floats) -> tuple[Floats, Floats]:
    """A text's direction, and three signs that its true matches lie low along it.

    Captions seldom name what is broad, such as a person or a vehicle. Such a text is near the
    empty one, and it splits the everyday texts widely. A long text, too, fits few pictures in full.
    """
    blank = stock[0]
    everyday = _unit(stock[1:].reshape(len(EVERYDAY), *own.shape).mean(axis=1))
    vector = _unit(_unit(own.mean(axis=0)) - everyday.mean(axis=0))
    values = vector @ blank, (everyday @ vector).std(), np.log(_subject(text).count(" ") + 1)
    return vector, np.clip(values, _LEAST_TRAITS, _GREATEST_TRAITS)


def model_from_text(description: Description) -> Model:
    feature, vector, offset = description
    detector = round_weights(feature, Plane(vector, 0.0), np.zeros_like(vector))
    calibrated = replace(detector, slope=GAIN, offset=offset)
    return Model((calibrated,), "platt", "odds", 0.0, THRESHOLD, base_rate=0.0)


def _unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-6)
    return scaled
