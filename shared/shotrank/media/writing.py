"""Encoding to the one format that every browser plays: H.264 and AAC in MP4."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from shotrank.arrays import Image

SAMPLE_RATE = 48_000

Sound = NDArray[np.float32]
"""At `SAMPLE_RATE`, from -1 to 1, shape (n_channels, n_samples)."""

FieldOrder = Literal["tff", "bff"]
"""Whether the top field or the bottom one comes first."""

_BT709 = 1  # FFmpeg's number for it, as a matrix, as primaries and as a transfer curve.


def create_mp4(path: Path) -> OutputContainer:
    """Start an MP4 whose index comes first, so that it plays while it downloads."""
    # Made absolute so that FFmpeg cannot take a name with a colon for a protocol.
    return av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})


class PictureTrack:
    """An H.264 track. Its width and height must be even.

    Args:
        timecode: That of its first frame, which gets a track of its own.
    """

    def __init__(
        self,
        mp4: OutputContainer,
        size_px: tuple[int, int],
        rate: Fraction,
        tick_s: Fraction,
        fast: bool,
        *,
        fields: FieldOrder | None = None,
        timecode: str | None = None,
    ) -> None:
        options = (
            {"preset": "superfast", "crf": "23"} if fast else {"preset": "faster", "crf": "18"}
        )
        options |= {"flags": "+ildct+ilme", "x264-params": f"{fields}=1"} if fields else {}
        stream = mp4.add_stream("libx264", rate, options)
        stream.metadata.update({"timecode": timecode} if timecode else {})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = size_px
        codec.pix_fmt = "yuv420p"
        codec.time_base = stream.time_base = tick_s
        # With a fixed number, the same frames give the same bytes on any machine.
        codec.thread_count, codec.thread_type = 1 if fast else 4, "FRAME"
        codec.max_b_frames = 0  # Packets then leave in the order shown, each with its own duration.
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        self._mp4, self._stream, self._tick_s = mp4, stream, tick_s
        self._reformatter = VideoReformatter()
        self._durations: dict[int | None, int] = {}
        self.n_ticks = 0

    def add(self, picture: Image | av.VideoFrame, n_ticks: int = 1) -> None:
        """Show an image, or a conformed frame, after the previous one, for `n_ticks`."""
        if isinstance(frame := picture, np.ndarray):
            frame = self._reformatter.reformat(
                av.VideoFrame.from_ndarray(frame, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
        frame.pict_type = PictureType.NONE  # Or the source's keyframes would be forced on it.
        frame.pts, frame.time_base = self.n_ticks, self._tick_s
        self._durations[frame.pts] = n_ticks
        self.n_ticks += n_ticks
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._mp4.mux(packet)


class SoundTrack:
    """An AAC track."""

    def __init__(self, mp4: OutputContainer, layout: str = "stereo") -> None:
        self._mp4, self._stream = mp4, mp4.add_stream("aac", SAMPLE_RATE, layout=layout)
        self._layout, self.n_channels = layout, self._stream.codec_context.channels
        self._stream.codec_context.bit_rate = 80_000 * self.n_channels
        self.n_samples = 0

    def add(self, sound: Sound) -> None:
        if sound.size:
            samples = np.clip(
                np.nan_to_num(sound), -1, 1
            )  # Mixing six channels down can overshoot.
            frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=self._layout)
            frame.sample_rate = SAMPLE_RATE
            frame.pts, frame.time_base = self.n_samples, Fraction(1, SAMPLE_RATE)
            self.n_samples += frame.samples
            self._mp4.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mp4.mux(self._stream.encode(None))


def write_video(path: Path, frames: Iterable[Image], frame_rate: Fraction | int = 24) -> None:
    """Encode frames of one even size as a silent MP4."""
    frames, rate = iter(frames), Fraction(frame_rate)
    first = next(frames)
    with create_mp4(path) as mp4:
        track = PictureTrack(mp4, (first.shape[1], first.shape[0]), rate, 1 / rate, fast=True)
        for frame in chain([first], frames):
            track.add(frame)
        track.finish()
