"""The sound of a time range, as stereo, in step with its pictures."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np

from shotrank.media.reading import Reader
from shotrank.media.timing import MAX_STEP_BACK_S
from shotrank.media.writing import SAMPLE_RATE, Sound

_MAX_DRIFT_S = 0.05
_MAX_STRAYS = 50
"""More frames than this, all past the end, are no stray timestamps."""


class Clock(NamedTuple):
    """From this byte of a file on, the passage starts at this timestamp."""

    position: int
    zero_s: float


class Recording:
    """Sound kept by the second, so that a gap takes no memory."""

    def __init__(self) -> None:
        self.seconds: dict[int, Sound] = {}

    def put(self, first: int, samples: Sound, channels: slice) -> None:
        for second, inner, outer in _by_second(first, first + samples.shape[1]):
            if second not in self.seconds:
                self.seconds[second] = np.zeros((2, SAMPLE_RATE), np.float32)
            self.seconds[second][channels, inner] = samples[:, outer]

    def get(self, first: int, after: int) -> Sound:
        samples = np.zeros((2, after - first), np.float32)
        for second, inner, outer in _by_second(first, after):
            if second in self.seconds:
                samples[:, outer] = self.seconds[second][:, inner]
        return samples


def _by_second(first: int, after: int) -> Iterator[tuple[int, slice, slice]]:
    """Each second from zero on that a range of samples touches, and their overlap in both."""
    for second in range(max(first, 0) // SAMPLE_RATE, -(-after // SAMPLE_RATE)):
        zero = second * SAMPLE_RATE
        start, end = max(first, zero), min(after, zero + SAMPLE_RATE)
        yield second, slice(start - zero, end - zero), slice(start - first, end - first)


def record(reader: Reader, clocks: Sequence[Clock], length_s: float, into: Recording) -> bool:
    """Add what a file has for the next `length_s`. Returns whether it has any sound at all."""
    if not (streams := reader.sound_streams()):
        return False
    is_pair = len(streams) == 2
    tracks = {each.index: _Track(is_pair, clocks[0], reader.can_be_joined) for each in streams}
    channels = {each.index: slice(n, n + 1 if is_pair else 2) for n, each in enumerate(streams)}
    n_late = dict.fromkeys(tracks, 0)
    with suppress(av.FFmpegError):
        for packet in reader.container.demux(tuple(streams)):
            track = tracks[index := packet.stream_index]
            if packet.pos:
                latest = bisect_right(clocks, packet.pos, key=lambda clock: clock.position) - 1
                track.next_clock = clocks[latest]
            with suppress(av.FFmpegError):  # Damaged sound becomes silence.
                for frame in packet.decode():
                    first, samples = track.place(frame)
                    is_late = first >= length_s * SAMPLE_RATE
                    n_late[index] = n_late[index] + 1 if is_late else 0
                    if not is_late:
                        into.put(first, samples, channels[index])
            if min(n_late.values()) > _MAX_STRAYS:
                break
    return True


class _Track:
    """Converts one stream's frames, and gives each its first sample."""

    def __init__(self, is_mono: bool, clock: Clock, has_clocks: bool) -> None:
        self.next_clock, self._zero_s, self._has_clocks = clock, clock.zero_s, has_clocks
        self._layout = "mono" if is_mono else "stereo"
        self._resampler: av.AudioResampler | None = None
        self._kind = "", "", 0
        self._due_s, self._position = 0.0, 0

    def place(self, frame: av.AudioFrame) -> tuple[int, Sound]:
        stamp_s = self._due_s + self._zero_s if frame.time is None else frame.time
        step_s = stamp_s - self._zero_s - self._due_s
        # Sound may lag in the file, so it keeps its clock until its own timestamps jump.
        if self._has_clocks and (abs(step_s) > _MAX_DRIFT_S or not self._resampler):
            self._zero_s = self.next_clock.zero_s
        elif self._resampler and step_s < -MAX_STEP_BACK_S:
            self._zero_s += step_s  # Time runs on, as it does for the pictures.
        time_s = stamp_s - self._zero_s
        # Timestamps are often rounded, so samples run on unbroken until they really drift apart.
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if not self._resampler or kind != self._kind or abs(time_s - self._due_s) > _MAX_DRIFT_S:
            self._resampler = av.AudioResampler("fltp", self._layout, SAMPLE_RATE)
            self._kind, self._due_s, self._position = kind, time_s, round(time_s * SAMPLE_RATE)
        self._due_s += frame.samples / frame.sample_rate
        pieces = [piece.to_ndarray() for piece in self._resampler.resample(frame)]
        samples = np.hstack(pieces or [np.empty((1, 0))], dtype=np.float32)
        self._position += samples.shape[1]
        return self._position - samples.shape[1], samples
