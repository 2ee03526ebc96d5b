"""Features of sound. They need no vocabulary, and are blind to how it was recorded.

Each reads decibels below the window's own peak, so gain changes nothing. Three hear only what
a sample rate of 8 kHz keeps. The fourth hears the rest, and abstains where that was cut off.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shotrank.arrays import Arrays, Floats
from shotrank.features.encoder import Encoder
from shotrank.features.waves import mean_waves
from shotrank.media.levels import BANDS, FULL_SCALE, ROWS_PER_SECOND, Levels

TREBLE, TOP = 48, 61
"""The first band that reaches over 3.8 kHz, and the first that lies over 6.2 kHz."""

SILENT_DB, FADE_DB = -72, 6
"""A window whose peak is under the first is silent. Within the second above it, it is partly so."""

HEARD_DB = 35
"""What is louder has more say, and what is this far below the peak has none."""

MASKED_DB = 6
"""A dip beside something louder is filled up to this. Ears miss it, so codecs leave holes there."""

CUT_OFF_DB, SHRILL_DB = 50, 15
"""A top that stays the first under the peak was cut off, unless the treble is the second above all
else."""

MOST_PATCHES = 300

EVENT_DB = 18
"""An envelope runs from the first to the last moment that is this near the peak."""

_PATCH = _RANGE = 8
_LEAST_ROWS, _SPECTRUM_ROWS = 16, 512
_RATES = (1, 4, 8, 16, 32, 64, 128, 192)
"""Where each band of an envelope's spectrum begins, in eighths of a hertz."""


@dataclass(frozen=True)
class SoundEncoder(Encoder):
    """Its first value tells of silence, so that only a window without a track abstains."""

    bands: ClassVar[slice] = slice(TREBLE)
    range_db: ClassVar[int] = 50

    inputs: tuple[str, ...] = ("sound",)
    size: int = 1025
    _: KW_ONLY
    cost_ms: float = 1.5

    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        return np.array([self.hear(shot["sound"]) for shot in shots])

    def example(self, rng: np.random.Generator) -> Arrays:
        return {"sound": rng.integers(60, FULL_SCALE, (ROWS_PER_SECOND, BANDS), np.uint8)}

    @abstractmethod
    def describe(self, decibels: Floats) -> tuple[Floats, Floats]:
        """Descriptors and their shares, given levels up to zero, shape (n_rows, n_bands)."""

    def hear(self, levels: Levels) -> Floats:
        own = levels[:, self.bands].astype(np.float32)
        own = np.maximum(own, _loudest(own, 3) - MASKED_DB)
        own = np.pad(own, [(0, max(_LEAST_ROWS - len(own), 0)), (0, 0)], "symmetric")
        peak, waves = own.max(), np.zeros(self.size - 1, np.float32)
        if loudness := np.clip((peak - FULL_SCALE - SILENT_DB) / FADE_DB, 0, 1):
            waves = mean_waves(*self.describe(np.maximum(own - peak, -self.range_db)), len(waves))
        return np.append(1 - loudness, loudness * waves / (np.linalg.norm(waves) or 1))


class PatchesEncoder(SoundEncoder):
    """The shape, contrast, level and pitch of patches of eight bands and an eighth of a second."""

    range_db = 42

    def describe(self, decibels: Floats) -> tuple[Floats, Floats]:
        grid = sliding_window_view(decibels, (_PATCH, _PATCH))[::2, :: _PATCH // 2]
        peaks = _loudest(decibels, _PATCH)[_PATCH // 2 :: 2, _PATCH // 2 :: _PATCH // 2]
        says = np.cumsum(_says(peaks[: len(grid), : grid.shape[1]]), dtype=float)
        chosen = np.searchsorted(says, (np.arange(MOST_PATCHES) + 0.5) / MOST_PATCHES * says[-1])
        rows, columns = np.divmod(chosen, grid.shape[1])
        patches = grid[rows, columns].reshape(MOST_PATCHES, -1)
        levels, contrasts = patches.mean(axis=1), patches.std(axis=1) + 1
        shapes = (patches - levels[:, None]) / (contrasts[:, None] * _PATCH)
        parts = 2.2 * shapes, 1.4 * np.log(contrasts), 0.03 * levels, 2 * columns / grid.shape[1]
        return np.column_stack(parts), np.ones(MOST_PATCHES, np.float32)


class TextureEncoder(SoundEncoder):
    """How much each range of pitch rises, falls, peaks and glides, and how evenly over time."""

    def describe(self, decibels: Floats) -> tuple[Floats, Floats]:
        scales = [(n_rows, n_bands) for n_rows in (1, 5) for n_bands in (1, 4)]
        each = np.concatenate([_responses(decibels, *scale) for scale in scales])
        courses = _by_range(np.maximum(each, 0))
        says = _says(decibels.max(axis=1))
        shares = says / says.sum()
        means = shares @ courses
        squares = np.square(courses - means[:, None])
        spreads, peaks = np.sqrt(shares @ squares), (shares @ np.square(squares)) ** 0.25
        logs = np.log(np.array([means, spreads, peaks]) + 0.05)
        logs[2] = 2 * (logs[2] - logs[1])
        balance = shares @ _by_range(decibels)
        parts = 1.5 * logs.ravel() / logs.size**0.5, 0.012 * (balance - balance.mean())
        return np.concatenate(parts)[None], np.ones(1, np.float32)


class EnvelopeEncoder(SoundEncoder):
    """How far and how fast each range of pitch swells, whether it repeats, and with what."""

    range_db = 40

    def describe(self, decibels: Floats) -> tuple[Floats, Floats]:
        loud = np.flatnonzero(decibels.max(axis=1) >= -EVENT_DB)
        margin = max(4, (_LEAST_ROWS - (loud[-1] - loud[0])) // 2 + 1)
        event = decibels[max(loud[0] - margin, 0) : loud[-1] + 1 + margin]
        powers = _by_range(10 ** (event / 10))
        ranked = np.sort(10 * np.log10(powers), axis=0)
        depths = np.diff(ranked[np.array([10, 50, 80, 95, 100]) * (len(ranked) - 1) // 100], axis=0)

        swells = powers**0.25 - np.mean(powers**0.25, axis=0)
        swells /= np.linalg.norm(swells, axis=0) + 1e-6
        spectra = np.abs(np.fft.rfft(swells, _SPECTRUM_ROWS, axis=0)) ** 2
        rates = np.add.reduceat(spectra, _RATES) * (2 / _SPECTRUM_ROWS)
        echoes = np.fft.irfft(spectra, axis=0)
        pairs = (swells.T @ swells)[np.triu_indices(swells.shape[1], 1)]
        parts = [
            0.8 * np.log(depths + 0.5).ravel(),
            3 * np.sqrt(rates).ravel(),
            2 * np.concatenate([echoes[4:16].max(axis=0), echoes[16:100].max(axis=0), pairs]),
        ]
        values = np.concatenate(parts)
        return 1.5 * values[None] / len(values) ** 0.5, np.ones(1, np.float32)


class TrebleEncoder(PatchesEncoder):
    """The patches of what only a good recording has."""

    bands = slice(TREBLE - _PATCH // 2, None)

    def hear(self, levels: Levels) -> Floats:
        peak = int(levels.max())
        is_cut_off = levels[:, TOP:].max() < peak - CUT_OFF_DB
        is_shrill = levels[:, :TREBLE].max() < peak - SHRILL_DB
        is_silent = peak <= FULL_SCALE + SILENT_DB
        return super().hear(levels) * (is_shrill or is_silent or not is_cut_off)


def _loudest(decibels: Floats, side: int) -> Floats:
    """In the square around each cell."""
    import cv2

    return np.asarray(cv2.dilate(decibels, np.ones((side, side), np.uint8)), np.float32)


def _by_range(values: Floats) -> Floats:
    """The means of runs of bands, which are the last axis."""
    means = np.eye(values.shape[-1] // _RANGE, dtype=np.float32).repeat(_RANGE, axis=0) / _RANGE
    return values @ means


def _says(decibels: Floats) -> Floats:
    says: Floats = np.maximum(decibels + HEARD_DB, np.float32(1e-3))
    return says


def _responses(decibels: Floats, n_rows: int, n_bands: int) -> Floats:
    """Rises, falls, dips, ridges and glides at one scale, shape (5, n_rows, n_bands)."""
    import cv2

    smooth = cv2.blur(decibels, (n_bands | 1, n_rows))
    padded = cv2.copyMakeBorder(smooth, 0, n_rows, n_bands, n_bands, cv2.BORDER_REPLICATE)
    now, steps = padded[:-n_rows], padded[n_rows:] - padded[:-n_rows]
    lower, here, higher = slice(-2 * n_bands), slice(n_bands, -n_bands), slice(2 * n_bands, None)
    bends = now[:, lower] + now[:, higher] - 2 * now[:, here]
    glides = np.abs(steps[:, higher] - steps[:, lower])
    return np.array([steps[:, here], -steps[:, here], bends, -bends, glides], np.float32)
