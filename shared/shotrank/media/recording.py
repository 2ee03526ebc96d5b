"""A live stream's packets, as they came, in short segments that can be joined again.

Segments are NUT files, which hold any codec and keep timestamps exact. One may end at any
packet, so that a shot can be played without waiting for the stream's next keyframe.
"""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, BinaryIO

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.clock import TICK_S, TICKS_PER_SECOND

SEGMENT_S = 10
SEGMENT_BYTES = 32 << 20

_LEAD_S = 10
"""Files run this far ahead of stream time, so that each frame can be decoded before it shows."""


@dataclass(frozen=True)
class Segment:
    """`start_s` is the earliest time in it, and `keyframe_s` that of its first keyframe."""

    data: bytes
    start_s: float
    keyframe_s: float | None


class Recorder:
    """Gathers packets that a `StreamClock` has stamped."""

    def __init__(self, video: Stream, audio: Stream | None) -> None:
        with av.open(io.BytesIO(), "w", format="nut") as trial:
            fits = audio and audio.codec_context and audio.codec_context.codec.canonical_name
            self._streams = [video, audio] if audio and fits in trial.supported_codecs else [video]
        self._begin()

    def _begin(self) -> None:
        self.start_s = math.inf
        self._keyframe_s: float | None = None
        self._file = io.BytesIO()
        self._writer = _Writer(self._file, self._streams)

    def add(self, packet: av.Packet[Any]) -> bool:
        """Returns whether the segment is now long enough to `take`."""
        if packet.stream not in self._streams:
            return False
        track, time_s = self._streams.index(packet.stream), (packet.pts or 0) / TICKS_PER_SECOND
        self._writer.write(track, packet, time_s + _LEAD_S)
        self.start_s = min(self.start_s, time_s)
        if track == 0 and packet.is_keyframe and self._keyframe_s is None:
            self._keyframe_s = time_s
        return time_s - self.start_s >= SEGMENT_S or self._file.tell() >= SEGMENT_BYTES

    def take(self) -> Segment:
        self._writer.close()
        segment = Segment(self._file.getvalue(), self.start_s, self._keyframe_s)
        self._file.close()  # The muxer refers to it until the garbage collector comes.
        self._begin()
        return segment


def is_segment(container: InputContainer) -> bool:
    """Whether a `Recorder` wrote this. Other NUT files start near zero."""
    start_s = (container.start_time or 0) / av.time_base
    return (
        container.format.name == "nut"
        and start_s > _LEAD_S / 2
        and any(decode.fraction(each.time_base) == TICK_S for each in container.streams.video)
    )


def join(segments: Iterable[bytes], out: BinaryIO) -> float:
    """Write consecutive segments as one file. Returns the stream time of its first frame."""
    writer, has_begun = None, False
    with ExitStack() as stack:
        for data in segments:
            with decode.open_container(io.BytesIO(data)) as segment:
                if writer is None:
                    writer = _Writer(out, list(segment.streams))
                    stack.callback(writer.close)
                for packet in segment.demux():
                    has_begun = has_begun or (packet.stream_index == 0 and packet.is_keyframe)
                    if packet.pts is not None and (has_begun or packet.stream_index):
                        time_s = packet.pts * float(packet.time_base)
                        writer.write(packet.stream_index, packet, time_s)
    with decode.open_container(out) as joined:
        log = decode.ReadLog()
        packets = decode.read_packets(joined, decode.main_stream(joined), log)
        first = next(filter(None, decode.frames_of(packets, log)), None)
    if not first:
        raise UnreadableMediaError("no frame of the recording can be decoded")
    out.seek(0)
    return (first[0].time or 0) - _LEAD_S


class _Writer:
    def __init__(self, file: BinaryIO, templates: Sequence[Stream]) -> None:
        self._nut: OutputContainer = av.open(file, "w", format="nut")
        self._tracks = [self._nut.add_stream_from_template(each, opaque=True) for each in templates]
        self._tracks[0].time_base = TICK_S
        self._decoded = [0] * len(templates)

    def write(self, track: int, packet: av.Packet[Any], time_s: float) -> None:
        """Write a copy. NUT stores no decoding times, but its muxer wants some that rise."""
        self._nut.start_encoding()
        stream = self._tracks[track]
        ticks_per_second = 1 / float(stream.time_base)
        copy: av.Packet[Any] = av.Packet(bytes(packet))
        copy.stream, copy.time_base, copy.is_keyframe = stream, stream.time_base, packet.is_keyframe
        earliest = round((time_s - _LEAD_S) * ticks_per_second)
        copy.dts = self._decoded[track] = max(self._decoded[track] + 1, earliest)
        copy.pts = max(round(time_s * ticks_per_second), self._decoded[track])
        self._nut.mux_one(copy)

    def close(self) -> None:
        self._nut.close()
