"""Opening untrusted video files, and decoding whatever is sound in them."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, groupby
from typing import Any, BinaryIO, cast

import av
from av import VideoFrame
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from shotrank.arrays import Image
from shotrank.errors import UnreadableMediaError
from shotrank.media.colour import BT601_TAG
from shotrank.media.files import WatchedFile
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.transparency import on_white

MAX_FRAME_PIXELS = 8192 * 4352
"""The largest frame that H.264 and HEVC allow: a little over 8K."""

# Containers that hold their own media. Playlists and concat scripts name other files.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,mxf,asf,flv,ogg,dv,rm,gif,nut,ivf,yuv4mpegpipe,"
    "h264,hevc,vvc,m4v,obu,dhav,wtv,gxf,lxf,nuv,ifv,hxvs,apng,webp_anim,mjpeg,jpeg_pipe,"
    "mp3,wav,flac,aac,aiff"  # Opened only to say that they hold no video.
)
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"[playlist]")
_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS)}
_TOLD = ["width", "height", "colorspace", "color_range", "color_trc"]
_TOLD += ["bits_per_coded_sample", "reorder_depth"]

HEADERS_ONLY = {
    "codec_whitelist": "none",
    "probesize": "8192",
    "skip_estimate_duration_from_pts": "1",
}
"""Options that list a file's streams at the least cost. Late ones may be missed."""


def open_container(
    file: BinaryIO, more: Mapping[str, str] | None = None, end: int | None = None
) -> InputContainer:
    """Open a seekable file, up to the byte `end`, so that FFmpeg can reach nothing else."""
    file.seek(0)
    head = file.read(512)
    if not head:
        raise UnreadableMediaError("the file is empty")
    options = {"protocol_whitelist": "none", "format_whitelist": _FORMATS, **_LIMITS}
    try:
        return av.open(WatchedFile(file, end), "r", options={**options, **(more or {})})
    except av.FFmpegError as error:
        if any(mark in head for mark in _PLAYLIST_MARKS):
            cause = "the file is a playlist, not a video; ingest the files that it names"
        elif head[4:8] == b"ftyp":
            cause = "the video's index is missing or damaged; it may be only partly copied"
        else:
            cause = "the file is not a video or a photo in a known format"
        raise UnreadableMediaError(cause) from error


def picture_streams(container: InputContainer) -> list[VideoStream]:
    """The video streams that are not cover art."""
    streams = container.streams.video
    return [stream for stream in streams if not stream.disposition & Disposition.attached_pic]


def main_stream(container: InputContainer, index: int | None = None) -> VideoStream:
    """The video stream with this index, or else the first, set to decode on one thread."""
    for stream in picture_streams(container):
        if index not in (None, stream.index):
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
class ReadLog:
    """How many packets were damaged, and the latest timestamp that each stream has reached."""

    faults: int = 0
    ends_s: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))


def frames_of(packets: Iterable[av.Packet[Any]], log: ReadLog) -> Iterator[list[VideoFrame]]:
    """Yield the frames that each packet releases, skipping what cannot be decoded."""
    for stream, run in groupby(packets, lambda packet: packet.stream):
        video = cast(VideoStream, stream)
        yield from decoded(video, _decoder(video), run, log)


def decoded(
    stream: VideoStream,
    decoder: av.VideoCodecContext,
    packets: Iterable[av.Packet[Any]],
    log: ReadLog,
) -> Iterator[list[VideoFrame]]:
    """As `frames_of`, for one stream and a decoder of it."""
    form = stream.container.format.name
    margins = stream.codec_context.coded_side_data.get("frame_cropping")
    frames: list[VideoFrame] = []
    for packet in chain(packets, [None]):  # None drains the decoder.
        if packet is not None and not packet.size:
            # Theora's way to repeat a frame. A decoder would take it for the end.
            frames = frames[-1:] if decoder.name == "theora" else []
            for frame in frames:
                frame.pts = packet.pts
        else:
            try:
                width, frames = decoder.width, decoder.decode(packet)
                is_torn = packet is not None and packet.is_corrupt
                log.faults += is_torn or any(frame.is_corrupt for frame in frames)
                # AVI pads RGB with zeros, and a browser's canvas is cleared as it is resized.
                is_unused = form == "avi" or width not in (0, decoder.width)
                frames = [on_white(_cropped(frame, margins), is_unused) for frame in frames]
            except av.FFmpegError:
                frames = []
                log.faults += 1
        for frame in frames:
            frame.time_base = stream.time_base
            if decoder.name == "libvpx":  # VP8 has one matrix, which only FFmpeg's decoder states.
                frame.colorspace = BT601_TAG
            if form == "avi":  # It stores no presentation times, and guesses may be out of order.
                frame.pts = frame.dts
            elif form in ("dhav", "gxf"):  # FFmpeg says that each frame lasts one tick.
                frame.duration = 0
        yield frames
    decoder.flush_buffers()  # The stream may resume after another has stood in for it.


def _decoder(stream: VideoStream) -> av.VideoCodecContext:
    """FFmpeg's own VP8 and VP9 decoders drop transparency, so then libvpx takes over."""
    own = stream.codec_context
    name = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(own.name)
    has_alpha = "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
    if not (name and has_alpha) or "display_matrix" in own.coded_side_data:
        return own
    return another_decoder(stream, name)


def another_decoder(
    stream: VideoStream, name: str | None = None, options: Mapping[str, str] | None = None
) -> av.VideoCodecContext:
    """One that has been told all that the container told the stream's own."""
    own = stream.codec_context
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(name or own.name, "r"))
    decoder.thread_count, decoder.options = 1, {**_LIMITS, **(options or {})}
    for told in _TOLD:
        setattr(decoder, told, getattr(own, told))
    if name is None:
        decoder.codec_tag, decoder.extradata = own.codec_tag, own.extradata
    return decoder


def _cropped(frame: VideoFrame, margins: bytes | None) -> VideoFrame:
    """Cut off what the container hides: QuickTime's clean aperture, or Matroska's crop."""
    if margins:
        top, bottom, left, right = struct.unpack_from("<4I", margins)
        if top + bottom < frame.height and left + right < frame.width:
            frame.crop_top, frame.crop_bottom = top, bottom
            frame.crop_left, frame.crop_right = left, right
            frame.apply_cropping(unaligned=True)
    return frame


def read_packets(
    container: InputContainer, stream: VideoStream, log: ReadLog, others: Collection[int] = ()
) -> Iterator[av.Packet[Any]]:
    """One stream's packets and those of some other indexes, as far as the file can be read."""
    ticks_s = [float(fraction(each.time_base) or 0) for each in container.streams]
    try:
        for packet in container.demux(*container.streams):
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None and not packet.size:
                return  # PyAV's own mark for the end.
            end_s = ((stamp or 0) + (packet.duration or 0)) * ticks_s[packet.stream_index]
            log.ends_s[packet.stream_index] = max(log.ends_s[packet.stream_index], end_s)
            if packet.stream_index == stream.index or (
                packet.size and packet.stream_index in others
            ):
                yield packet
    except av.FFmpegError:
        log.faults += 1
