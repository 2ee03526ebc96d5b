"""A text concept where no network is installed, so that only words can show its text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shotrank.features import neural
from shotrank.features.catalogue import LANGUAGE, encoder_of
from shotrank.learning.model import Detector, Model
from shotrank.store import words
from shotrank.store.database import Row
from shotrank.store.store import Store
from shotrank.words.query import THRESHOLD

FEATURE = "keyframe-hsv"
"""A model must have a detector. This one's feature is the cheapest, and needs no vocabulary."""

_NEVER = -40.0


def has_only_words(store: Store) -> bool:
    """Whether a text can be looked for in the collection's words, but not in its pictures."""
    with store.read() as db:
        return not neural.is_installed() and words.exist(db)


def is_unseen(store: Store, active: Row | None, options: Mapping[str, Any]) -> bool:
    """If a network was asked for or is in use, the job is left to a worker that has it."""
    asked = options.get("detectors") or (active and active.method["detectors"])
    in_use = active is not None and LANGUAGE in active.detectors
    return not (in_use or str(asked).casefold() == "neural") and has_only_words(store)


def blind_model() -> Model:
    """It scores every picture 0, and leaves the rest to `store.words_scores`."""
    weights = np.zeros(encoder_of(FEATURE).size, np.int16)
    detector = Detector(FEATURE, weights, scale=0.0, bias=0.0, offset=_NEVER)
    return Model((detector,), "platt", "odds", 0.0, THRESHOLD, base_rate=0.0)
