"""Reading exactly one time range of a video: its frames and its sound."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import chain
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.pictures import Geometry
from shotrank.media.timing import MAX_STEP_BACK_S, TimedFrame, timed
from shotrank.media.video import MAX_BROADCAST_GAP_S
from shotrank.media.writing import SAMPLE_RATE, Sound

_SLACK_S = 0.0006
"""Times this close are the same, so that bounds rounded to milliseconds still name their frames."""

_SEEK_LEADS_S = (0, 2, 10, 60)
_SOUND_LEAD_S = 1.5
_MAX_SOUND_DRIFT_S = 0.05


class _SeekPoint(NamedTuple):
    time_s: float
    offset: int
    in_bytes: bool


class Passage:
    """What a video shows from `start_s` up to `end_s`, counted from its first frame."""

    def __init__(self, file: BinaryIO, start_s: float, end_s: float) -> None:
        self._file, self._start_s, self._end_s = file, start_s, end_s
        with self._open(None) as (container, stream):
            first = next(_decode(container, stream), None)
            if first is None:
                raise UnreadableMediaError("no frame of the video can be decoded")
            self.geometry = Geometry.of(first, decode.pixel_aspect(stream))
            self.frame_rate = decode.frame_rate(stream)
            self._origin_pts = first.pts
            self._is_broadcast = container.format.name in ("mpegts", "mpeg")
            self._max_gap_s = MAX_BROADCAST_GAP_S if self._is_broadcast else math.inf
            self._tick_s = decode.fraction(stream.time_base) or Fraction(1)
            self._points = (
                [] if first.pts is None else self._seek_points(container, stream, first.pts)
            )

    def pictures(self, longer_side_px: int) -> Iterator[tuple[Image, float]]:
        """Each upright frame, with the time since the passage's start at which it ends."""
        for point in [*self._points, None]:
            with closing(self._frames(point, longer_side_px)) as pictures:
                if first := next(pictures, None):
                    yield from chain([first], pictures)
                    return
        raise UnreadableMediaError(f"the video has no frame at {self._start_s:.3f} s")

    def sound(self) -> Sound | None:
        """The first audio stream, with silence in its gaps, or None if there is none."""
        early = (point for point in self._points if point.time_s <= self._start_s - _SOUND_LEAD_S)
        with self._open(next(early, None)) as (container, _):
            streams = [stream for stream in container.streams.audio if stream.codec_context]
            if not streams:
                return None
            sound = np.zeros((2, round((self._end_s - self._start_s) * SAMPLE_RATE)), np.float32)
            zero_s = float((self._origin_pts or 0) * self._tick_s) + self._start_s
            frames = _audio_frames(container, streams[0])
            for start, samples in _stereo(frames, zero_s, self._max_gap_s):
                if start >= sound.shape[1]:
                    break
                part = samples[:, max(0, -start) : sound.shape[1] - start]
                sound[:, max(0, start) :][:, : part.shape[1]] = part
            return sound

    @contextmanager
    def _open(self, point: _SeekPoint | None) -> Iterator[tuple[InputContainer, VideoStream]]:
        with decode.open_container(self._file) as container:
            stream = decode.main_stream(container)
            if point:
                with suppress(av.FFmpegError):  # Then reading starts at the beginning.
                    container.seek(
                        point.offset, stream=stream, unsupported_byte_offset=point.in_bytes
                    )
            yield container, stream

    def _seek_points(
        self, container: InputContainer, stream: VideoStream, origin_pts: int
    ) -> list[_SeekPoint]:
        """Places before the passage from which to try decoding, the nearest first."""
        if not self._is_broadcast:
            times_s = (self._start_s + _SLACK_S - lead_s for lead_s in _SEEK_LEADS_S)
            return [
                _SeekPoint(time_s, origin_pts + int(time_s / self._tick_s), in_bytes=False)
                for time_s in times_s
                if time_s > 2 * _SLACK_S
            ]
        # With no index, and a clock that may start again, a seek can land anywhere.
        # Walking their packets is still far cheaper than decoding them.
        points: list[_SeekPoint] = []
        latest_s = 0.0
        with suppress(av.FFmpegError):
            for packet in container.demux(stream):
                if packet.pts is None:
                    continue
                time_s = float((packet.pts - origin_pts) * self._tick_s)
                if not -MAX_STEP_BACK_S <= time_s - latest_s <= self._max_gap_s:
                    return []
                if time_s > self._start_s + MAX_STEP_BACK_S:
                    break
                latest_s = max(latest_s, time_s)
                if packet.is_keyframe and packet.pos and time_s <= self._start_s + _SLACK_S:
                    points.append(_SeekPoint(time_s, packet.pos, in_bytes=True))
        return points[::-1]

    def _frames(
        self, point: _SeekPoint | None, longer_side_px: int
    ) -> Generator[tuple[Image, float]]:
        """The passage's pictures, or none if the seek finds no key frame early enough."""
        with self._open(point) as (container, stream):
            decoded = _decode(container, stream)
            frames = timed(decoded, self.frame_rate, self._origin_pts, self._max_gap_s)
            if point:
                frames = self._from_key_frame(frames, point)
            for (frame, start_s, _), end_s in _until_next(frames):
                if start_s >= self._end_s - _SLACK_S:
                    return
                if end_s > self._start_s + _SLACK_S:
                    image = decode.upright_rgb(frame, stream, longer_side_px)
                    yield image, min(end_s, self._end_s) - self._start_s

    def _from_key_frame(
        self, frames: Iterator[TimedFrame], point: _SeekPoint
    ) -> Iterator[TimedFrame]:
        for shown in frames:
            if shown.frame.pts is None or shown.start_s > self._start_s + _SLACK_S:
                return
            if shown.frame.key_frame:
                # Where packets straddle frames, the first can take its neighbour's timestamp.
                if not point.in_bytes or abs(shown.start_s - point.time_s) < _SLACK_S:
                    yield from chain([shown], frames)
                return


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    return chain.from_iterable(decode.decode_packets(container, stream, decode.ReadLog()))


def _until_next(frames: Iterator[TimedFrame]) -> Iterator[tuple[TimedFrame, float]]:
    """Each frame, with the time at which it leaves the screen."""
    shown = next(frames, None)
    while shown:
        following = next(frames, None)
        yield shown, following.start_s if following else shown.end_s
        shown = following


def _audio_frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.FFmpegError):  # Damaged sound becomes silence.
                yield from stream.decode(packet)


def _stereo(
    frames: Iterator[av.AudioFrame], zero_s: float, max_gap_s: float
) -> Iterator[tuple[int, Sound]]:
    """Convert frames, and give each piece's first sample, counted from the time `zero_s`.

    Where the clock starts again, time runs on, as it does for the pictures in `timed`.
    """
    resampler: av.AudioResampler | None = None
    due_s: float | None = None
    kind, position = ("", "", 0), 0
    for frame in frames:
        time_s = (due_s or 0.0) if frame.time is None else frame.time - zero_s
        if due_s is not None and not -MAX_STEP_BACK_S <= time_s - due_s <= max_gap_s:
            zero_s, time_s = zero_s + time_s - due_s, due_s
        # Timestamps are often rounded, so samples run on unbroken until they really drift apart.
        previous, kind = kind, (frame.format.name, frame.layout.name, frame.sample_rate)
        if (
            resampler is None
            or due_s is None
            or kind != previous
            or abs(time_s - due_s) > _MAX_SOUND_DRIFT_S
        ):
            resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
            due_s, position = time_s, round(time_s * SAMPLE_RATE)
        due_s += frame.samples / frame.sample_rate
        for piece in resampler.resample(frame):
            yield position, np.asarray(piece.to_ndarray(), np.float32)
            position += piece.samples
