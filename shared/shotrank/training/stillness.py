"""Made-up windows in which nothing happens, from which detectors of motion and sound learn a no.

Labelled clips nearly all move, so without these a frozen frame of a push-up would be left to its
looks. Where a concept is not about motion, these detectors know little, and have little say.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import zip_longest

import numpy as np

from shotrank.arrays import Codes, Image
from shotrank.evidence.batches import StoredViews
from shotrank.evidence.codes import compute_codes
from shotrank.features.catalogue import encoder_of
from shotrank.media.levels import Levels
from shotrank.media.shots import Span, Window
from shotrank.store.store import Store

VIEWS = {"energy", "flow", "mh", "mv", "subject", "sound"}
"""Those that follow what moves or sounds, and so are much the same for any still scene."""

_NOISE_LEVELS = (0, 0.2, 0.35, 0.5, 1, 2)
_N_WINDOWS = 36
_SECONDS, _SHAPE = 2, (9, 120, 160, 1)


def still_codes(store: Store, keys: Mapping[str, str]) -> dict[str, Codes]:
    """For those of the features, given with their keys, that know only motion or sound."""
    chosen = (name for name in keys if VIEWS.issuperset(encoder_of(name).inputs))
    return {name: _codes(store, keys[name]) for name in chosen}


@lru_cache(maxsize=16)
def _codes(store: Store, key: str) -> Codes:
    return compute_codes(store, still_views(), [key])[key]


@cache
def still_views() -> list[StoredViews]:
    from shotrank.media.motion import motion_views
    from shotrank.media.subject import subject_view

    rng, found = np.random.default_rng(0), []
    for level, lull in zip_longest(np.resize(_NOISE_LEVELS, _N_WINDOWS), _lulls()):
        frames = np.rint(_scene(rng) + level * rng.standard_normal(_SHAPE, np.float32))
        cube, times_s = frames.astype(np.uint8), np.linspace(0, _SECONDS, len(frames)).tolist()
        views = motion_views(cube, _SECONDS)
        views["subject"] = subject_view([frame[..., 1].copy() for frame in cube], times_s)
        views |= {} if lull is None else {"sound": lull}
        found.append(StoredViews.of(Window(Span.of((len(frames), 0, _SECONDS)), views)))
    return found


def _lulls() -> list[Levels]:
    """What a room sounds like when nothing happens: silence, hiss, rumble, and hum over hiss."""
    from shotrank.media.hearing import RATE
    from shotrank.media.spectrogram import levels_of

    times_s = np.arange(4 * RATE) / RATE
    hiss = np.random.default_rng(0).normal(0, 0.01, len(times_s))
    rumble = np.convolve(hiss, 0.97 ** np.arange(200), "same")
    hum = sum(np.sin(2 * np.pi * 55 * n * times_s) * 0.1 / n**2 for n in (1, 2, 3))
    return [levels_of(it) for it in (0 * hiss, hiss, rumble, hum + hiss / 5)]


def _scene(rng: np.random.Generator) -> Image:
    """Ever smaller boxes on top of each other, which have the edges and flats of a real scene."""
    size = np.array(_SHAPE[1:3])
    scene = np.full((*size, 3), 128, np.uint8)
    for count in range(1, rng.integers(10, 300)):
        centre, reach = rng.random(2) * size, rng.random(2) * size[0] / count**0.5 + 1
        (top, left), (bottom, right) = np.array([centre - reach, centre + reach], int).clip(0)
        scene[top:bottom, left:right] = rng.integers(30, 226, 3)
    return scene
