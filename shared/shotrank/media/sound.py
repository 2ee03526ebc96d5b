"""Decoding sound, in step with its pictures."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

import av
import numpy as np

from shotrank.media.timing import MAX_STEP_BACK_S
from shotrank.media.writing import SAMPLE_RATE, Sound

ZeroAt = Callable[[int], float]
"""Given a byte of a file, the timestamp at which time is zero for what is stored there."""

RENEWAL_S, SEAM_S = 4, 0.12

_LEAST_RATE = 1000
"""A lower one is damage, and a few bytes at it would fill the memory."""

_QUEUED_SAMPLES = 6000
"""Converting so many at once saves calls, and still fits the CPU's cache."""

_MAX_DRIFT_S = 0.05


class Recording:
    """Sound kept by the second, so that a gap takes no memory."""

    def __init__(self, n_channels: int = 2, rate: int = SAMPLE_RATE) -> None:
        self.seconds: dict[int, Sound] = {}
        self.n_channels, self.rate = n_channels, rate

    def put(self, first: int, samples: Sound, channels: slice) -> None:
        for second, inner, outer in self._by_second(first, first + samples.shape[1]):
            if second not in self.seconds:
                self.seconds[second] = np.zeros((self.n_channels, self.rate), np.float32)
            self.seconds[second][channels, inner] = samples[:, outer]

    def get(self, first: int, after: int) -> Sound:
        samples = np.zeros((self.n_channels, after - first), np.float32)
        for second, inner, outer in self._by_second(first, after):
            if second in self.seconds:
                samples[:, outer] = self.seconds[second][:, inner]
        return samples

    def _by_second(self, first: int, after: int) -> Iterator[tuple[int, slice, slice]]:
        """Each second from zero on that a range of samples touches, and their overlap in both."""
        for second in range(max(first, 0) // self.rate, -(-after // self.rate)):
            zero = second * self.rate
            start, end = max(first, zero), min(after, zero + self.rate)
            yield second, slice(start - zero, end - zero), slice(start - first, end - first)


class Track:
    """Decodes one stream into some channels of a recording. Damage becomes silence.

    Args:
        layout: What its channels are mixed to. None keeps them as they are.
        renews: Whether to forget the past every `RENEWAL_S`, so that readers who began at
            different times get the same samples. That reworks the last `SEAM_S`.

    Attributes:
        start_s, due_s: Where the latest unbroken run of samples began, and how far it has come.
    """

    def __init__(
        self,
        stream: av.AudioStream,
        into: Recording,
        channels: slice,
        zero_at: ZeroAt,
        *,
        layout: str | None = "mono",
        can_be_joined: bool = False,
        renews: bool = False,
    ) -> None:
        self.into, self._channels, self._layout = into, channels, layout
        self._zero_at, self._can_be_joined, self._renews = zero_at, can_be_joined, renews
        self._decoder = decoder = stream.codec_context
        if decoder.name in ("ac3", "eac3"):
            # Its dither would depend on all the past. It mixes down at a third of the cost.
            mixing = {"downmix": "mono"} if into.n_channels == 1 else {}
            decoder.options = {"cons_noisegen": "1", **mixing}
        # Other kinds of AAC send their settings only now and then.
        is_plain = decoder.name != "aac_latm" and not (decoder.profile or "").startswith("HE")
        self._recent: deque[av.Packet[Any]] = deque(maxlen=8 if is_plain else 48)
        self._frames: deque[av.AudioFrame] = deque(maxlen=8)
        self._resampler: av.AudioResampler | None = None
        self._queue, self._kind = av.AudioFifo(), ("", "", 0)
        self._byte = self._sample = 0
        self._zero_s = zero_at(0)
        self.start_s = self.due_s = self._stamped_s = 0.0

    def add(self, packet: av.Packet[Any]) -> None:
        self._byte, period = packet.pos or self._byte, self._stamped_s // RENEWAL_S
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(packet):
                if frame.sample_rate < _LEAST_RATE:
                    return
                self._follow(frame)
                self._frames.append(frame)
                frame.pts = None  # Or the queue would demand exact ones.
                self._queue.write(frame)
            if self._queue.samples >= _QUEUED_SAMPLES:
                self.flush()
            self._recent.append(packet)
            if self._renews and self._stamped_s // RENEWAL_S != period and packet.size:
                self._renew()

    def flush(self) -> None:
        """Put all that has been added into the recording."""
        with suppress(av.FFmpegError):
            if self._resampler and (joined := self._queue.read()):
                self.into.put(self._sample, self._convert([joined]), self._channels)

    def _follow(self, frame: av.AudioFrame) -> None:
        stamp_s = self.due_s + self._zero_s if frame.time is None else frame.time
        step_s = stamp_s - self._zero_s - self.due_s
        # Sound may lag in the file, so it keeps its clock until its own timestamps jump.
        if self._can_be_joined and (abs(step_s) > _MAX_DRIFT_S or not self._resampler):
            self._zero_s = self._zero_at(self._byte)
        elif self._resampler and step_s < -MAX_STEP_BACK_S:
            self._zero_s += step_s  # Time runs on, as it does for the pictures.
        time_s, length_s = stamp_s - self._zero_s, frame.samples / frame.sample_rate
        # Timestamps are often rounded, so samples run on unbroken until they really drift apart.
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if kind != self._kind or abs(time_s - self.due_s) > _MAX_DRIFT_S:
            self.flush()
            self._queue, self._kind, self.start_s = av.AudioFifo(), kind, time_s
            self._recent.clear()
            self._frames.clear()
            self._restart(time_s)
        self.due_s, self._stamped_s = self.due_s + length_s, time_s + length_s

    def _restart(self, time_s: float) -> None:
        # FFmpeg cannot mix a sound field down, but its first channel is what a microphone hears.
        self._is_field = bool(self._layout) and self._kind[1].startswith("ambisonic")
        options = {"rematrix_maxval": "1"} if self.into.n_channels == 1 else {}
        self._resampler = av.AudioResampler(
            "fltp", None if self._is_field else self._layout, self.into.rate, options=options
        )
        self.due_s, self._sample = time_s, round(time_s * self.into.rate)

    def _convert(self, frames: Iterable[av.AudioFrame]) -> Sound:
        assert self._resampler
        pieces = [it.to_ndarray() for frame in frames for it in self._resampler.resample(frame)]
        samples = np.hstack(pieces or [np.empty((1, 0))], dtype=np.float32)
        self._sample += samples.shape[1]
        n_channels = self._channels.stop - self._channels.start
        # A stream whose channels are kept as they are may change their number partway.
        return samples if len(samples) == n_channels and not self._is_field else samples[:1]

    def _renew(self) -> None:
        """Start afresh from the last few packets, and fade over to them, lest the seam click."""
        self.flush()
        frames = list(self._frames)
        if (old := self._decoder).name.startswith("aac"):  # Its noise depends on all the past.
            new = cast(av.AudioCodecContext, av.CodecContext.create(old.name, "r"))
            new.extradata, new.sample_rate, new.layout = old.extradata, old.sample_rate, old.layout
            again = []
            for packet in self._recent:
                with suppress(av.FFmpegError):
                    again += new.decode(packet)
            # The first frame lacks the one before, which it overlaps.
            again = [it for it in again[1:] if (it.layout.name, it.sample_rate) == self._kind[1:]]
            self._decoder, frames = (new, again) if again else (old, frames)
        self._restart(self._stamped_s - sum(it.samples / it.sample_rate for it in frames))
        samples = self._convert(frames)[:, -round(SEAM_S * self.into.rate) :]
        first, self.due_s = self._sample - samples.shape[1], self._stamped_s
        share = np.sin(np.minimum(np.linspace(0, np.pi, samples.shape[1]), np.pi / 2)) ** 2
        before = self.into.get(first, self._sample)[self._channels]
        self.into.put(first, before + share * (samples - before), self._channels)
