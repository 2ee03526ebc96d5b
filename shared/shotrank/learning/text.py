"""The chance that a shot shows what a text says, from the text alone.

A network's cosine is no chance: each picture has its own level with all texts, and each text its
own with all pictures. Taking away the mean of everyday texts removes the first, and with it the
level at which one network's cosines differ from another's. The second is told from how broad the
text is. No footage plays a part, so a collection may be empty, or all dogs.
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

GAIN = 34.0
"""Logits for a unit of cosine."""

BASE, BY_PLAINNESS, BY_REACH = -8.75, 18.0, 81.0

THRESHOLD = 0.4
"""Where scores are chances, the cut with the best F1 is half of that F1."""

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


def captions(text: str) -> list[str]:
    """What the network reads. It is the same for "dog", "a dog" and "A photo of a dog."."""
    subject = _LEAD_IN.sub("", text.lower().rstrip(". "), count=1)
    article = "an" if subject.startswith(tuple("aeiou")) else "a"
    return [template.format(f"{article} {subject}") for template in _TEMPLATES]


STOCK = ("", *(caption for subject in EVERYDAY for caption in captions(subject)))
"""The texts that every other is compared with."""


def describe(feature: str, own: Floats, stock: Floats) -> Description:
    """From the unit embeddings of a text's `captions`, and of the `STOCK`."""
    blank = stock[0]
    everyday = _unit(stock[1:].reshape(len(EVERYDAY), *own.shape).mean(axis=1))
    vector = _unit(_unit(own.mean(axis=0)) - everyday.mean(axis=0))
    plainness, reach = vector @ blank, (everyday @ vector).std()
    return Description(feature, vector, float(BASE + BY_PLAINNESS * plainness + BY_REACH * reach))


def model_from_text(description: Description) -> Model:
    feature, vector, offset = description
    detector = round_weights(feature, Plane(vector, 0.0), np.zeros_like(vector))
    calibrated = replace(detector, slope=GAIN, offset=offset)
    return Model((calibrated,), "platt", "odds", 0.0, THRESHOLD, base_rate=0.0)


def _unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-6)
    return scaled
