"""Reading exactly one time range of a video: its frames and its sound."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from itertools import chain, dropwhile, groupby, takewhile
from typing import BinaryIO, NamedTuple, cast

import av
from av.filter import Graph

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.joins import Timeline
from shotrank.media.pictures import Geometry
from shotrank.media.reading import Reader, Stretch
from shotrank.media.soundtrack import Soundtrack
from shotrank.media.timing import TimedFrame, timed

_SLACK_S = 0.0006
"""Times this close are the same, so that bounds rounded to milliseconds still name their frames."""

_SEEK_LEADS_S = (0, 2, 10, 60)
_SOUND_LEAD_S = 1.5
_ANIMATIONS = ("apng", "webp_anim")
"""Their frames are painted over earlier ones, whatever their flags say."""


class _SeekPoint(NamedTuple):
    time_s: float
    offset: int
    in_bytes: bool


class Shown(NamedTuple):
    frame: av.VideoFrame
    stream: av.VideoStream
    until_s: float
    """When it ends, counted from the passage's start."""


class Passage:
    """What a video shows from `start_s` up to `end_s`, counted from its first frame.

    Args:
        pulse: Called often while it reads, on the way to the passage too.
        length_s: The whole video's, as ingest found it. In a format that has no index, it tells
            whether timestamps can be sought, or all before the passage must be read.
    """

    def __init__(
        self,
        file: BinaryIO,
        start_s: float,
        end_s: float,
        pulse: Callable[[], object] = lambda: None,
        length_s: float | None = None,
    ) -> None:
        self._file, self._start_s, self._end_s, self._pulse = file, start_s, end_s, pulse
        with closing(Reader(file)) as reader:
            first = next(reader.frames(), None)
            if first is None:
                raise UnreadableMediaError("no frame of the video can be decoded")
            self.geometry = Geometry.of(first, decode.pixel_aspect(reader.stream))
            self.frame_rate = decode.frame_rate(reader.stream)
            self._tick_s = decode.fraction(reader.stream.time_base) or Fraction(1)
            last_pts = (reader.stream.start_time or 0) + (reader.stream.duration or 0)
        self._tracks, self._origin_pts = reader.tracks, first.pts
        origin_s = float((first.pts or 0) * self._tick_s)
        self._timeline = Timeline(origin_s, self.frame_rate, reader.max_gap_s)
        self._inserts: list[Stretch] = []
        self._points: list[_SeekPoint] = []
        if first.pts is not None and reader.can_be_joined:
            # A clock that started again would leave the last timestamp at odds with the length.
            drift_s = float(last_pts * self._tick_s) - origin_s - (length_s or math.inf)
            is_steady = abs(drift_s) * self.frame_rate < 1.5
            leads = self._points_before(start_s - _SOUND_LEAD_S)[1:] if is_steady else []
            for point in [*leads, None]:
                if self._walk(point):
                    break
        elif first.pts is not None and reader.format not in _ANIMATIONS:
            self._points = self._points_before(start_s)

    def pictures(self, longer_side_px: int) -> Iterator[tuple[Image, float]]:
        """Each upright frame, with the time since the passage's start at which it ends."""
        for frame, stream, until_s in self.frames():
            yield decode.upright_rgb(frame, stream, longer_side_px), until_s

    def frames(self, *, keep_fields: bool = False) -> Generator[Shown]:
        """The same as they were decoded. Unless their fields are kept, they are deinterlaced."""
        for point in [*self._points, None]:
            with closing(self._frames(point, keep_fields)) as frames:
                if first := next(frames, None):
                    yield from chain([first], frames)
                    return
        raise UnreadableMediaError(f"the video has no frame at {self._start_s:.3f} s")

    @contextmanager
    def sound(self, *, apart: bool = False) -> Iterator[Soundtrack]:
        """The first sound in stereo or, `apart`, every channel that the video has."""
        early = (point for point in self._points if point.time_s <= self._start_s - _SOUND_LEAD_S)
        with ExitStack() as stack:
            readers = [stack.enter_context(self._open(next(early, None)))]
            for stretch in self._inserts:
                readers.append(stack.enter_context(closing(Reader(self._file, stretch=stretch))))
            yield Soundtrack(readers, self._zero_s, self._end_s - self._start_s, apart=apart)

    def _points_before(self, latest_s: float) -> list[_SeekPoint]:
        return [
            _SeekPoint(time_s, (self._origin_pts or 0) + int(time_s / self._tick_s), in_bytes=False)
            for lead_s in _SEEK_LEADS_S
            if (time_s := latest_s + _SLACK_S - lead_s) > 2 * _SLACK_S
        ]

    def _zero_s(self, position: int) -> float:
        return self._timeline.zero_s(position) + self._start_s

    @contextmanager
    def _open(self, point: _SeekPoint | None) -> Iterator[Reader]:
        with closing(Reader(self._file, self._tracks)) as reader:
            if point and reader.format != "dhav":  # A seek there loses the milliseconds.
                with suppress(av.FFmpegError):  # Then reading starts at the beginning.
                    reader.container.seek(
                        point.offset, stream=reader.stream, unsupported_byte_offset=point.in_bytes
                    )
            yield reader

    def _walk(self, point: _SeekPoint | None) -> bool:
        """Note where the file's clock starts again, and the keyframes before that.

        It has no index, so a seek can land anywhere. Walking is still far cheaper than decoding.
        Returns False if the first keyframe after `point` comes too late to start from.
        """
        with self._open(point) as reader:
            packets = reader.packets(decode.ReadLog())
            if point:
                next(packets, None)  # It may have its neighbour's timestamp.
                key = next((it for it in packets if it.is_keyframe and it.pts is not None), None)
                if key is None or key.stream is not reader.stream:
                    return False
                key_s = float(((key.pts or 0) - (self._origin_pts or 0)) * self._tick_s)
                if key_s > self._start_s - _SOUND_LEAD_S:
                    return False
                self._timeline.skip_to(key_s)
                packets = chain([key], packets)
            for packet in packets:
                self._pulse()
                if (time_s := self._timeline.follow(packet)) is None:
                    continue
                if time_s > self._end_s + _SOUND_LEAD_S:
                    break
                is_key = packet.is_keyframe and packet.stream is reader.stream
                can_start = self._timeline.is_steady and is_key
                if can_start and packet.pos and time_s <= self._start_s + _SLACK_S:
                    self._points.append(_SeekPoint(time_s, packet.pos, in_bytes=True))
            self._inserts = reader.inserts
        self._points.reverse()
        return True

    def _frames(self, point: _SeekPoint | None, keep_fields: bool) -> Generator[Shown]:
        """The passage's frames, or none if the seek finds no key frame early enough."""
        with self._open(point) as reader:
            decoded = reader.frames(point.offset if point and point.in_bytes else 0)
            frames = timed(decoded, self.frame_rate, self._origin_pts, reader.max_gap_s)
            frames = _until_next(self._from_key_frame(frames, point) if point else frames)
            frames = dropwhile(self._is_early, frames)
            frames = takewhile(lambda shown: shown.start_s < self._end_s - _SLACK_S, frames)
            for frame, _, end_s in frames if keep_fields else _deinterlaced(frames):
                yield Shown(frame, reader.stream, min(end_s, self._end_s) - self._start_s)

    def _is_early(self, shown: TimedFrame) -> bool:
        self._pulse()
        return shown.end_s <= self._start_s + _SLACK_S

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


def _until_next(frames: Iterator[TimedFrame]) -> Iterator[TimedFrame]:
    """Each frame, ending when it leaves the screen."""
    shown = next(frames, None)
    while shown:
        following = next(frames, None)
        yield shown._replace(end_s=following.start_s) if following else shown
        shown = following


def _deinterlaced(frames: Iterable[TimedFrame]) -> Iterator[TimedFrame]:
    """Both fields' detail where the picture is still, and no combing where it moves."""

    def shape(shown: TimedFrame) -> tuple[int, int, str] | None:
        frame = shown.frame
        is_interlaced = frame.interlaced_frame and min(frame.width, frame.height) >= 16
        return (frame.width, frame.height, frame.format.name) if is_interlaced else None

    for kind, run in groupby(frames, shape):
        if kind is None:
            yield from run
            continue
        graph, waiting = Graph(), deque[TimedFrame]()
        source = graph.add_buffer(
            None, kind[0], kind[1], av.VideoFormat(kind[2]), None, Fraction(1)
        )
        bwdif = graph.add("bwdif", "mode=send_frame")
        graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
        for shown in chain(run, [None]):
            graph.push(shown.frame if shown else None)
            waiting.extend([shown] if shown else [])
            with suppress(av.BlockingIOError, av.EOFError):
                while whole := cast(av.VideoFrame, graph.pull()):
                    yield waiting.popleft()._replace(frame=whole)
