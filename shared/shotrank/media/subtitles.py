"""The text subtitles within a video file, on the clock of its picture."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, BinaryIO, NamedTuple

import av
from av.stream import Discard
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from shotrank.media.reading import Reader, packet_length_s
from shotrank.words.cues import MAX_CUE_LENGTH, Cue
from shotrank.words.markup import plain, tidy

_TEXT_CODECS = {"mov_text", "subrip", "srt", "ass", "ssa", "webvtt", "text"}
_FIELDS_BEFORE_TEXT = 8
_ESCAPES = {"\\{{}": "{", "\\{": "{", "\\}": "}", "\u2060": ""}


class Track(NamedTuple):
    """`language` is empty if the file does not say. `faults` counts what could not be read."""

    language: str
    cues: list[Cue]
    faults: int


def text_streams(container: av.container.InputContainer) -> list[SubtitleStream]:
    """Those that are pictures, as on discs and in broadcasts, are left out."""
    streams = container.streams.subtitles
    return [it for it in streams if it.codec_context and it.codec_context.name in _TEXT_CODECS]


def read_tracks(file: BinaryIO, on_progress: Callable[[], None] = lambda: None) -> list[Track]:
    with closing(Reader(file)) as reader:
        if not text_streams(reader.container):
            return []
        first = next(reader.frames(), None)
        origin_s, tracks = (first and first.time) or 0.0, reader.tracks
    with closing(Reader(file, tracks)) as reader:
        streams = text_streams(reader.container)
        cues: dict[int, list[Cue]] = {it.index: [] for it in streams}
        faults = dict.fromkeys(cues, 0)
        for stream in reader.container.streams:
            stream.discard = Discard.none if stream.index in cues else Discard.all
        try:
            for packet in reader.container.demux(*streams):
                on_progress()
                try:
                    cues[packet.stream_index] += _cues(packet, origin_s)
                except av.FFmpegError, ValueError:
                    faults[packet.stream_index] += 1
        except av.InvalidDataError, av.EOFError:
            pass  # Ingest has said that the file is damaged.
        return [
            Track((it.language or "").replace("und", ""), cues[it.index], faults[it.index])
            for it in streams
        ]


def _cues(packet: av.Packet[Any], origin_s: float) -> list[Cue]:
    if packet.pts is None or not packet.size:
        return []
    start_s = packet.pts * float(packet.time_base) - origin_s
    end_s = start_s + packet_length_s(packet)
    # FFmpeg gives every kind of text as a line of ASS.
    lines = (it.ass.decode() for it in packet.decode() if isinstance(it, AssSubtitle))
    text = "\n".join(line.split(",", _FIELDS_BEFORE_TEXT)[-1] for line in lines)
    if len(text) > MAX_CUE_LENGTH:
        raise ValueError("The cue is too long.")
    text = tidy(plain(text))
    for escape, letter in _ESCAPES.items():
        text = text.replace(escape, letter)
    return [Cue(round(max(start_s, 0), 3), round(end_s, 3), text)] if text and end_s > 0 else []
