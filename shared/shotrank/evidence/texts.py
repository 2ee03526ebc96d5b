"""A text as a pinned network reads it."""

import numpy as np

from shotrank.arrays import Arrays
from shotrank.features.catalogue import LANGUAGE
from shotrank.features.neural import embed_stock, embed_text
from shotrank.learning.text import STOCK, Description, captions, describe


def describe_text(pinned: Arrays, text: str) -> Description:
    own = np.stack([embed_text(pinned, caption) for caption in captions(text)])
    return describe(LANGUAGE, text, own, embed_stock(pinned, STOCK))
