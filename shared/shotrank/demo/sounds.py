"""What the demo sounds like: a bell, and other sounds to tell it from. No picture shows any."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator

from shotrank.arrays import Floats

SAMPLE_RATE = 16_000

type Event = tuple[str, float, float]
"""A sound's name, with its start and end in seconds."""

_HISS = 0.002
# A church bell's partials, as multiples of its prime: hum, prime, tierce, quint and nominal.
_BELL_PARTIALS = 0.5, 1, 1.2, 1.5, 2


def render_track(events: Iterable[Event], seconds: float, rng: Generator) -> Floats:
    """One channel of faint hiss, with each event at a pitch, pace and level of its own."""
    track = rng.normal(0, _HISS, round(seconds * SAMPLE_RATE))
    for name, start_s, end_s in events:
        own = track[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)]
        own += rng.uniform(0.1, 0.4) * _SOUNDS[name](np.arange(len(own)) / SAMPLE_RATE, rng)
    return track


def _tones(times_s: Floats, hertz: Floats) -> Floats:
    return np.asarray(np.sin(2 * np.pi * np.outer(hertz, times_s)).mean(axis=0))


def _bell(times_s: Floats, rng: Generator) -> Floats:
    since_stroke_s = times_s % rng.uniform(0.5, 0.8)
    partials = rng.uniform(600, 1100) * np.array(_BELL_PARTIALS)
    return np.asarray(2 * _tones(times_s, partials) * np.exp(-4 * since_stroke_s))


def _horn(times_s: Floats, rng: Generator) -> Floats:
    return _tones(times_s, rng.uniform(140, 320) * np.arange(1.0, 7))


def _bird(times_s: Floats, rng: Generator) -> Floats:
    phases = times_s * rng.uniform(3, 6) % 1
    hertz = rng.uniform(1800, 2600) * (1 + phases / 2)
    return np.asarray(np.sin(2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE) * (phases < 0.5))


def _steps(times_s: Floats, rng: Generator) -> Floats:
    since_step_s = times_s % rng.uniform(0.4, 0.7)
    return np.asarray(rng.normal(0, 0.5, len(times_s)) * np.exp(-25 * since_step_s))


_SOUNDS: dict[str, Callable[[Floats, Generator], Floats]] = {
    "bell": _bell,
    "horn": _horn,
    "bird": _bird,
    "steps": _steps,
}
SOUNDS = tuple(_SOUNDS)
