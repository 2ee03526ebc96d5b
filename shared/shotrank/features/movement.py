"""Features of how a subject moves. They need no vocabulary, and see nothing of the scene.

Each takes descriptors from the `subject` view and from its mirror image, and averages their random
Fourier features. Descriptors keep the order of time, but not when in the window a thing happens.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shotrank.arrays import Arrays, Floats
from shotrank.features.encoder import Encoder
from shotrank.features.waves import mean_waves
from shotrank.media.tiles import STEPS_PER_SECOND, TILE_PX, to_velocities

MOST_DESCRIPTORS = 200
"""Only those that move most are used."""

STILL = 0.01
"""A subject whose busiest part moves by this share of its box a second is half still."""

BANDS_HZ = (0.15, 0.4, 0.8, 1.3, 2, 2.9, 4.2)
"""A walk bobs at about the fifth, and a run at the sixth."""

_SIDE, _SPECTRUM_STEPS = 8, 128


@dataclass(frozen=True)
class MovementEncoder(Encoder):
    """Its first value tells of stillness, so that a still window does not abstain."""

    inputs: tuple[str, ...] = ("subject",)
    size: int = 1025
    _: KW_ONLY
    cost_ms: float = 1
    promise: float = 2.5
    scene_free: bool = True

    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        return np.array([self._encode(to_velocities(shot["subject"])) for shot in shots])

    def example(self, rng: np.random.Generator) -> Arrays:
        return {"subject": rng.integers(0, 256, (12 * TILE_PX, TILE_PX, 3), np.uint8)}

    @abstractmethod
    def describe(self, velocities: Floats) -> tuple[Floats, Floats]:
        """Descriptors, a row each, that count as alike within a distance of 1; and their weights.

        Args:
            velocities: As (x, y), on a square grid, shape (n_steps, n_cells, 2).
        """

    def _encode(self, tiles: Floats) -> Floats:
        velocities = _pool(tiles.reshape(len(tiles), -1, 2), _SIDE)
        flipped = np.arange(_SIDE**2).reshape(_SIDE, _SIDE)[:, ::-1].ravel()
        mirrored = velocities[:, flipped] * np.array([-1, 1], np.float32)
        waves = np.zeros(self.size - 1, np.float32)
        for descriptors, weights in map(self.describe, (velocities, mirrored)):
            best = np.argsort(-weights, kind="stable")[:MOST_DESCRIPTORS]
            shares = weights[best] / (weights[best].sum() + 1e-12)
            waves += mean_waves(descriptors[best], shares, len(waves))
        stillness = STILL**4 / (STILL**4 + np.square(velocities).mean(axis=0).max() ** 2)
        return np.append(stillness * np.sqrt(len(waves)), (1 - stillness) * waves)


class TracksEncoder(MovementEncoder):
    """The course of each part's velocity over a second and a half."""

    def describe(self, velocities: Floats) -> tuple[Floats, Floats]:
        parts = _pool(velocities, 4)
        roots = parts / np.sqrt(_lengths(parts)[..., None] + 0.01)
        runs = _runs(roots, 3 * STEPS_PER_SECOND // 2)
        descriptors, levels = _shapes_and_levels(runs, shape_say=2, level_say=0.7)
        return descriptors, levels**2


class PosesEncoder(MovementEncoder):
    """Which quarters move in which of eight directions, at five moments of a second."""

    def describe(self, velocities: Floats) -> tuple[Floats, Floats]:
        speeds, angles = _lengths(velocities)[..., None], np.arange(8, dtype=np.float32) * np.pi / 4
        cosines = velocities / (speeds + 1e-9) @ [np.cos(angles), np.sin(angles)]
        histograms = _pool(np.square(np.square(np.maximum(cosines, 0))) * speeds, 2)
        runs = _runs(np.sqrt(histograms).reshape(len(histograms), 1, -1), 9, stride=2)
        return _shapes_and_levels(runs, shape_say=2.5, level_say=0.6)


class RhythmEncoder(MovementEncoder):
    """The spectra of the parts' and of the whole's motion, and how far up or down it all leads."""

    def describe(self, velocities: Floats) -> tuple[Floats, Floats]:
        parts, whole = _pool(velocities, 4), _pool(velocities, 1)
        powers = np.array([_band_powers(parts), _band_powers(whole)])
        total = powers[0].sum() + 1e-9
        across, down = whole.sum(axis=(0, 1)) / (_lengths(whole).sum() + 0.01)
        level = np.log(total / len(parts) / _SPECTRUM_STEPS + 1e-6)
        spectra = 2 * np.sqrt(powers.ravel() / total)
        return np.array([[*spectra, abs(across), down, level / 8]]), np.ones(1, np.float32)


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return lengths


def _pool(cells: Floats, side: int) -> Floats:
    """From a square grid, shape (n_steps, n_cells, n_values), to the means over a coarser one."""
    return _means(round(cells.shape[1] ** 0.5) // side, side) @ cells


@cache
def _means(factor: int, side: int) -> Floats:
    along = np.eye(side, dtype=np.float32).repeat(factor, axis=1) / factor
    return np.kron(along, along)


def _runs(series: Floats, n_steps: int, stride: int = 1) -> Floats:
    """Every run of each series, a row each, with stillness before and after the window.

    Args:
        series: Shape (n_steps, n_series, n_values).
    """
    padded = np.pad(series, [(n_steps // 2, n_steps // 2), (0, 0), (0, 0)])
    runs = sliding_window_view(padded, n_steps, axis=0)[..., ::stride]
    return runs.reshape(-1, runs.shape[2] * runs.shape[3])


def _shapes_and_levels(runs: Floats, shape_say: float, level_say: float) -> tuple[Floats, Floats]:
    """Descriptors in which a run's shape counts apart from its level; and the levels themselves."""
    lengths = _lengths(runs)
    levels = lengths / runs.shape[1] ** 0.5
    shapes = runs * (shape_say / (lengths[:, None] + 1e-9))
    return np.column_stack([shapes, level_say * np.log(levels + 0.02)]), levels


def _band_powers(series: Floats) -> Floats:
    """Averaged over the series, shape (n_bands, n_values)."""
    hertz = np.fft.rfftfreq(_SPECTRUM_STEPS, 1 / STEPS_PER_SECOND)
    octaves = np.log2((hertz + BANDS_HZ[0]) / np.array(BANDS_HZ)[:, None])
    powers = np.abs(np.fft.rfft(series, _SPECTRUM_STEPS, axis=0)) ** 2
    banded: Floats = np.exp(-0.5 * (octaves / 0.3) ** 2) @ powers.mean(axis=1)
    return banded
