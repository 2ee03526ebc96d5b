"""What an editor needs to know of a file besides its pictures: timecode, reel and channels."""

import io
import re
import struct
from collections import ChainMap
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import BinaryIO

from shotrank.media import decode
from shotrank.media.files import WatchedFile
from shotrank.media.reading import Reader
from shotrank.media.shots import Header

_MAX_REEL_LENGTH = 100
_MAX_BOXES = 1000
_MXF_HEAD_BYTES = 1 << 19
# SMPTE 377's timecode component, and within it the tag and length of its rounded base.
_MXF_BASE = re.compile(
    re.escape(bytes.fromhex("060e2b34025301010d01010101011400")) + b".{0,120}?\x15\x02\x00\x02(..)",
    re.DOTALL,
)


def read_header(reader: Reader) -> Header:
    sounds = [each.codec_context for each in reader.every_sound_stream()]
    reel = _tags(reader).get("reel_name", "")[:_MAX_REEL_LENGTH]
    return {
        "reel": "".join(filter(str.isprintable, reel)).strip() or None,
        "channels": [each.channels for each in sounds],
        "sample_rate": sounds[0].sample_rate if sounds else None,
    }


def start_timecode(reader: Reader, file: BinaryIO) -> str | None:
    """The first frame's, counted in the video's own frames.

    Cameras that shoot 50 frames a second often count 25, so their 10:00:00:20 is 10:00:00:40.
    """
    tags = _tags(reader)
    label = tags.get("timecode") or tags.get("TIMECODE")
    parts = re.fullmatch(r"(.*[:;.])(\d{1,3})", label or "")
    if parts and int(parts[2]) and (base := _counted_per_second(reader.format, file)):
        return f"{parts[1]}{int(parts[2]) * round(decode.frame_rate(reader.stream)) // base:02}"
    return label


def _tags(reader: Reader) -> Mapping[str, str]:
    streams = (stream.metadata for stream in reader.container.streams)
    return ChainMap(reader.stream.metadata, reader.container.metadata, *streams)


def _counted_per_second(format: str, source: BinaryIO) -> int | None:
    """The rate of the timecode track. FFmpeg reads it, but PyAV does not pass it on."""
    file = WatchedFile(source)
    if format == "mxf":
        found = _MXF_BASE.search(file.read(_MXF_HEAD_BYTES))
        return found and int.from_bytes(found[1])
    if format == "mov":
        path = b"moov trak mdia minf stbl stsd".split()
        for start in _boxes(file, 0, file.seek(0, io.SEEK_END), path):
            file.seek(start)
            kind, scale, duration = struct.unpack(">12x4s16xII", file.read(40).ljust(40, b"\0"))
            if kind == b"tmcd" and duration:
                return round(float(scale / duration))
    return None


def _boxes(file: WatchedFile, start: int, end: int, path: list[bytes]) -> Iterator[int]:
    """Where the content of each QuickTime box at the end of a path begins."""
    for kind, inner, after in islice(_siblings(file, start, end), _MAX_BOXES):
        if kind == path[0]:
            yield from _boxes(file, inner, after, path[1:]) if path[1:] else [inner]
            if kind != b"trak":  # Of the others there is only one.
                return


def _siblings(file: WatchedFile, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    while at + 8 <= end:
        file.seek(at)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        head, size = (16, long_size) if size == 1 else (8, size or end - at)
        if size < head:
            return
        yield kind, at + head, min(at + size, end)
        at += size
