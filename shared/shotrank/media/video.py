"""A video file as a run of timed frames."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.pictures import Geometry
from shotrank.media.shots import VideoInfo
from shotrank.media.timing import TimedFrame, timed


class Video:
    def __init__(self, file: BinaryIO) -> None:
        self._container = container = decode.open_container(file)
        stream = decode.main_stream(container)
        frames = chain.from_iterable(decode.decode_packets(container, stream, decode.Faults()))
        first = next(frames, None)
        if first is None:
            raise UnreadableMediaError("no frame of the video can be decoded")
        self._frames = chain([first], frames)
        self.frame_rate = decode.frame_rate(stream)
        self.geometry = Geometry.of(first, decode.pixel_aspect(stream))
        duration_s = container.duration and container.duration / 1e6
        timecode = stream.metadata.get("timecode") or container.metadata.get("timecode")
        self.info = VideoInfo(
            self.geometry.width, self.geometry.height, self.frame_rate, timecode, duration_s
        )

    def close(self) -> None:
        self._container.close()

    def frames(self, on_progress: Callable[[float], None]) -> Iterator[TimedFrame]:
        for frame in timed(self._frames, self.frame_rate):
            on_progress(frame.start_s)
            yield frame
