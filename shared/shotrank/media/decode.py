"""Opening untrusted video files, and decoding whatever is sound in them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, BinaryIO

import av
from av import VideoFrame
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media.pictures import Geometry, Picture

MAX_FRAME_PIXELS = 8192 * 4352
"""The largest frame that H.264 and HEVC allow: a little over 8K."""

# Containers that hold their own media. Playlists and concat scripts name other files.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,mxf,asf,flv,ogg,dv,rm,gif,nut,ivf,yuv4mpegpipe,"
    "h264,hevc,m4v,"
    "mp3,wav,flac,aac,aiff"  # Opened only to say that they hold no video.
)
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"[playlist]")
_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS)}


def open_container(file: BinaryIO) -> InputContainer:
    """Open a seekable file so that FFmpeg can reach nothing else."""
    file.seek(0)
    head = file.read(512)
    if not head:
        raise UnreadableMediaError("the file is empty")
    file.seek(0)
    options = {"protocol_whitelist": "none", "format_whitelist": _FORMATS, **_LIMITS}
    try:
        return av.open(_Nameless(file), "r", options=options)
    except av.FFmpegError as error:
        if any(mark in head for mark in _PLAYLIST_MARKS):
            cause = "the file is a playlist, not a video; ingest the files that it names"
        elif head[4:8] == b"ftyp":
            cause = "the video's index is missing or damaged; it may be only partly copied"
        else:
            cause = "the file is not a video or a photo in a known format"
        raise UnreadableMediaError(cause) from error


def main_stream(container: InputContainer) -> VideoStream:
    """The first video stream that is not cover art, set to decode on one thread."""
    for stream in container.streams.video:
        if stream.disposition & Disposition.attached_pic:
            continue
        decoder = stream.codec_context
        if decoder is None:
            raise UnreadableMediaError("the video's codec is not known; convert it to H.264")
        if decoder.width * decoder.height > MAX_FRAME_PIXELS:
            raise UnreadableMediaError(
                f"frames of {decoder.width}x{decoder.height} are too large; the limit is "
                f"{MAX_FRAME_PIXELS:,} pixels, so scale the video down"
            )
        decoder.thread_count = 1
        decoder.options = dict(_LIMITS)
        return stream
    if container.streams.audio:
        raise UnreadableMediaError("the file is audio only: it has no video stream")
    raise UnreadableMediaError("the file has no video stream")


def frame_rate(stream: VideoStream) -> Fraction:
    """The rate at which the stream was shot, or its average if it has no steady one."""
    rates = (fraction(stream.guessed_rate), fraction(stream.average_rate))
    return next((rate for rate in rates if rate and rate <= 1000), Fraction(25))


def pixel_aspect(stream: VideoStream) -> Fraction | None:
    return fraction(stream.sample_aspect_ratio)


def fraction(ratio: Any) -> Fraction | None:
    """One of PyAV's ratios, which are None, 0/1 or 0/0 when unknown."""
    known = ratio is not None and ratio.numerator and ratio.denominator
    return Fraction(ratio.numerator, ratio.denominator) if known else None


def upright_rgb(frame: VideoFrame, stream: VideoStream, longer_side_px: int | None = None) -> Image:
    """A frame as a player shows it, with even sides. It is shrunk, but never enlarged."""
    geometry = Geometry.of(frame, pixel_aspect(stream))
    full_px = max(geometry.width, geometry.height)
    return Picture.of(frame, geometry.scaled(min(full_px, longer_side_px or full_px))).rgb()


@dataclass
class Faults:
    """How much of a stream could not be decoded."""

    count: int = 0


def decode_packets(
    container: InputContainer, stream: VideoStream, faults: Faults
) -> Iterator[list[VideoFrame]]:
    """Yield the frames that each packet releases, skipping and counting what is damaged."""
    frames: list[VideoFrame] = []
    for packet in _packets(container, stream, faults):
        if packet is not None and not packet.size:
            # Theora's way to repeat a frame. A decoder would take it for the end.
            frames = frames[-1:] if stream.codec_context.name == "theora" else []
            for frame in frames:
                frame.pts = packet.pts
        else:
            try:
                frames = stream.decode(packet)
                faults.count += any(frame.is_corrupt for frame in frames)
            except av.FFmpegError:
                frames = []
                faults.count += 1
        for frame in frames:
            frame.time_base = stream.time_base
        yield frames


def _packets(
    container: InputContainer, stream: VideoStream, faults: Faults
) -> Iterator["av.Packet[VideoStream] | None"]:
    """The packets that can be read, then None to drain the decoder."""
    try:
        for packet in container.demux(stream):
            if packet.size or packet.pts is not None:
                yield packet
    except av.FFmpegError:
        faults.count += 1
    yield None


class _Nameless(io.RawIOBase):
    """A file without its name, so that its content alone decides how it is read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)
