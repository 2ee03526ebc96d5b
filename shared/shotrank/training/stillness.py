"""Made-up windows in which nothing moves, from which detectors of motion learn to say no.

Labelled clips nearly all move, so without these a frozen frame of a push-up would be left to its
looks. Where a concept is not about motion, these detectors know little, and have little say.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np

from shotrank.arrays import Codes
from shotrank.evidence.batches import StoredViews
from shotrank.evidence.codes import compute_codes
from shotrank.features.catalogue import encoder_of
from shotrank.media.shots import Span, Window
from shotrank.store.store import Store

VIEWS = {"energy", "flow"}
"""Those that show motion alone, and so are much the same for any still scene."""

_NOISE_LEVELS = (0, 0.2, 0.35, 0.5, 1, 2)
_SCENE_DETAILS = (4, 12, 40, 120)
_SECONDS, _SHAPE = 2, (9, 120, 160, 1)


def still_codes(store: Store, keys: Mapping[str, str]) -> dict[str, Codes]:
    """For those of the features, given with their keys, that see only motion."""
    chosen = (name for name in keys if VIEWS.issuperset(encoder_of(name).inputs))
    return {name: _codes(store, keys[name]) for name in chosen}


@lru_cache(maxsize=16)
def _codes(store: Store, key: str) -> Codes:
    return compute_codes(store, still_views(), [key])[key]


@cache
def still_views() -> list[StoredViews]:
    from shotrank.media.images import resize
    from shotrank.media.motion import motion_views

    rng, found = np.random.default_rng(0), []
    for detail in _SCENE_DETAILS:
        for level in _NOISE_LEVELS:
            scene = resize(rng.integers(40, 216, (detail, detail, 3), np.uint8), *_SHAPE[2:0:-1])
            frames = np.rint(scene + level * rng.standard_normal(_SHAPE, np.float32))
            views = motion_views(frames.astype(np.uint8), _SECONDS)
            span = Span.of((len(frames), 0, _SECONDS))
            found.append(StoredViews.of(Window(span, {name: views[name] for name in VIEWS})))
    return found
