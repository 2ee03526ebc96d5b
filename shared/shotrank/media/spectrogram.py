"""How loud a video is in each band of pitch over time, and when that changes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shotrank.arrays import Arrays, Floats
from shotrank.media.evidence import Kind
from shotrank.media.hearing import CHUNK, RATE, Chunk, listen
from shotrank.media.levels import BANDS, ROWS_PER_SECOND, Levels, band_edges_hz, to_levels
from shotrank.media.shots import Span, Window

LONGEST_S = 8
"""Of a longer window, only the end is heard."""

CHANGE_DB = 7
"""Over a quarter second, hiss and hum stray by a third of this in the `COARSE` bands."""

COARSE = (0, 8, 14, 20, 26, 32, 38, 44, 50, 57)
FAINTEST_DB, MASKED_DB = -75, 30
"""A band counts as no lower than the first, nor further than the second below the whole."""

MEMORY_S, USUAL_SHARE = 6, 0.2
"""A band's usual level is the one that it was under for this share of the last seconds."""

_FFT, _CHUNKS_PER_SECOND = 512, RATE // CHUNK
_HOP, _ROWS = RATE // ROWS_PER_SECOND, ROWS_PER_SECOND // _CHUNKS_PER_SECOND


class Spectrogram:
    """Is given an ear's chunks in order. Nothing depends on more than `MEMORY_S` of the past.

    Attributes:
        has_track: Without one there are no levels, which differs from silence.
    """

    def __init__(self, *, has_track: bool) -> None:
        self.has_track = has_track
        self._levels: dict[int, Levels] = {}
        self._changes: set[int] = set()
        self._past: deque[Floats] = deque(maxlen=MEMORY_S * _CHUNKS_PER_SECOND)
        self._number, self._has_fallen = -1, False
        self._overlap = np.zeros(_FFT - _HOP, np.float32)
        self._late_half = np.zeros(len(COARSE), np.float32)

    def add(self, chunks: Iterable[Chunk]) -> None:
        for start_s, samples in chunks:
            number = round(start_s * _CHUNKS_PER_SECOND)
            if n_missing := min(number - self._number - 1, MEMORY_S * _CHUNKS_PER_SECOND):
                self._overlap, self._late_half = 0 * self._overlap, 0 * self._late_half
                self._past.extend([self._late_half] * n_missing)
            powers = _band_powers(np.concatenate([self._overlap, samples]))
            self._levels[number] = to_levels(powers)
            early, late = np.add.reduceat(powers.reshape(2, -1, BANDS).sum(axis=1), COARSE, axis=1)
            if number and self._is_change((self._late_half + early) / _ROWS):
                self._changes.add(number)
            self._number, self._overlap, self._late_half = number, samples[_HOP - _FFT :], late
            self.has_track = True

    def changes(self, start_s: float, end_s: float) -> bool:
        """Whether a time range touches a quarter second that differs from those before it.

        Each is centred on the start of its chunk, so that a range which is clear of them has
        no sliver of an event at either end.
        """
        first, last = (round(at * _CHUNKS_PER_SECOND) for at in (start_s - 0.02, end_s + 0.02))
        return any(first <= number <= last for number in self._changes)

    def between(self, start_s: float, end_s: float) -> Levels:
        """The rows that lie wholly within a time range, or at least one. A gap is silence."""
        first = int(max(start_s, end_s - LONGEST_S) * ROWS_PER_SECOND) + 2
        after = max(int(end_s * ROWS_PER_SECOND), first + 1)
        numbers = range(first // _ROWS, -(-after // _ROWS))
        silence = np.zeros((_ROWS, BANDS), np.uint8)
        rows = np.concatenate([self._levels.get(number, silence) for number in numbers])
        return rows[first % _ROWS :][: after - first]

    def evidence(self, span: Span, kinds: Iterable[Kind]) -> Arrays:
        """Of a window. They come in order, so what no later one can need is let go."""
        if not self.has_track:
            return {}
        levels = self.between(span.peak_start_s, span.peak_end_s)
        self.forget(span.end_s)
        made = (kind.from_sound(levels) for kind in kinds if kind.from_sound)
        return {name: array for arrays in made for name, array in arrays.items()}

    def forget(self, time_s: float) -> None:
        oldest = (time_s - LONGEST_S - 1) * _CHUNKS_PER_SECOND
        self._levels = {number: rows for number, rows in self._levels.items() if number >= oldest}
        self._changes = {number for number in self._changes if number >= oldest}

    def _is_change(self, powers: Floats) -> bool:
        """A rise above the usual, or the end of what had been steady. A dropout is neither."""
        past = np.sort(self._past or [powers], axis=0)
        self._past.append(powers)
        usual, ratio = past[int(len(past) * USUAL_SHARE)], 10 ** (CHANGE_DB / 10)
        floor = 10 ** (FAINTEST_DB / 10) + usual.sum() / 10 ** (MASKED_DB / 10)
        rises = np.any(powers + floor > ratio * (usual + floor))
        second_lowest, had_fallen = past[min(1, len(past) - 1)], self._has_fallen
        self._has_fallen = bool(np.any(ratio * (powers + floor) < second_lowest + floor))
        return bool(rises or (self._has_fallen and had_fallen))


def heard(file: BinaryIO, spans: Iterable[Span], kinds: Sequence[Kind]) -> Iterator[Window]:
    """The evidence of sound that a pass over the pictures would give some windows."""
    chunks = listen(file, renews=True)
    sound, until_s = Spectrogram(has_track=chunks is not None), 0.0
    for span in spans:
        while chunks and until_s < span.peak_end_s + 1 and (chunk := next(chunks, None)):
            sound.add([chunk])
            until_s = chunk.start_s
        yield Window(span, sound.evidence(span, kinds))


def levels_of(samples: Floats) -> Levels:
    return to_levels(_band_powers(samples))


def _band_powers(samples: Floats) -> Floats:
    """Shape (n_rows, BANDS). Those of a sine at full scale sum to one."""
    taper, bands = _weights()
    spectra = np.fft.rfft(sliding_window_view(samples, _FFT)[::_HOP] * taper)
    powers: Floats = (spectra.real**2 + spectra.imag**2) @ bands
    return powers


@cache
def _weights() -> tuple[Floats, Floats]:
    taper, edges = np.hanning(_FFT + 1)[:-1], band_edges_hz()
    hertz = np.fft.rfftfreq(_FFT, 1 / RATE)
    bands = [np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(BANDS)]
    scale = 4 / (_FFT * taper @ taper)
    return taper.astype(np.float32), (scale * np.transpose(bands)).astype(np.float32)
