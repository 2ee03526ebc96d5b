"""A file's footage as one run of packets. Ingest and clips both read through this."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, dropwhile
from typing import Any, BinaryIO, NamedTuple

import av
from av import VideoFrame
from av.container import InputContainer

from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.decode import ReadLog
from shotrank.media.timing import MAX_BROADCAST_GAP_S
from shotrank.media.tracks import (
    Tracks,
    count_different,
    for_hearing,
    for_playing,
    sound_streams,
    survey,
)
from shotrank.media.transparency import through_matte

_TAIL_BYTES = 4 << 20
_BREAK_S = 0.25
"""A longer wait between two packets of a transport stream may hide other footage."""


class Stretch(NamedTuple):
    """A range of a transport stream's bytes, and the PIDs in it that are known already."""

    start: int = 0
    end: int | None = None
    video_ids: frozenset[int] = frozenset()
    sound_ids: frozenset[int] = frozenset()


class Reader:
    """An open file and its main stream.

    Args:
        tracks: Those of an earlier reader, which saves choosing again.
        hears: Whether `packets` also gives those of the `heard_streams`.

    Attributes:
        can_be_joined: Whether the format has no index, and a clock that may start again.
        inserts: The stretches so far in which other streams stood in for the main one.
    """

    def __init__(
        self,
        file: BinaryIO,
        tracks: Tracks | None = None,
        stretch: Stretch | None = None,
        *,
        hears: bool = False,
    ) -> None:
        self._file, self._stretch, self._hears = file, stretch or Stretch(), hears
        self.container = self._open()
        if tracks is None and (stretch or len(decode.picture_streams(self.container)) > 1):
            with self.container:
                tracks = survey(self.container, self._stretch.video_ids)
            self.container = self._open()
        self.stream = decode.main_stream(self.container, tracks.main if tracks else None)
        self.codec = self.stream.codec_context.codec.canonical_name
        self.tracks = tracks or Tracks(self.stream.index)
        self.format = self.container.format.name.split(",")[0]
        self.max_gap_s = MAX_BROADCAST_GAP_S if self.format in ("mpeg", "mpegts") else math.inf
        self.can_be_joined = self.format in ("mpeg", "mpegts", "dhav")
        self.inserts: list[Stretch] = []

    def close(self) -> None:
        self.container.close()

    def packets(self, log: ReadLog) -> Iterator[av.Packet[Any]]:
        """The picture's packets from here on, as far as the file can be read."""
        heard = {each.index for each in self.heard_streams()} if self._hears else ()
        packets = decode.read_packets(self.container, self.stream, log, heard)
        return self._across_joins(packets, log) if self.format == "mpegts" else packets

    def frames(self, position: int = 0) -> Iterator[VideoFrame]:
        """Decode from the first packet at or after a byte."""
        log = ReadLog()
        packets = dropwhile(lambda packet: (packet.pos or 0) < position, self.packets(log))
        return chain.from_iterable(self.batches(packets, log))

    def batches(
        self, packets: Iterator[av.Packet[Any]], log: ReadLog
    ) -> Iterator[list[VideoFrame]]:
        """The frames that each packet releases."""
        batches = decode.frames_of(packets, log)
        if self.tracks.matte is None:
            yield from batches
            return
        with closing(Reader(self._file, Tracks(self.tracks.matte))) as reader:
            mattes = reader.frames()
            for frames in batches:
                yield [through_matte(frame, mattes) for frame in frames]

    def sound_streams(self) -> list[av.AudioStream]:
        return for_playing(sound_streams(self.container, self.stream, self._stretch.sound_ids))

    def every_sound_stream(self) -> list[av.AudioStream]:
        streams = sound_streams(self.container, self.stream, self._stretch.sound_ids)
        return [each for each in streams if each.codec_context.channels]

    def heard_streams(self) -> list[av.AudioStream]:
        return for_hearing(sound_streams(self.container, self.stream, self._stretch.sound_ids))

    def count_left_out(self, log: ReadLog) -> int:
        """Having read to the end, how many other streams hold footage that the main one lacks."""
        main, others, _ = self.tracks
        if not others:
            return 0
        end_s = log.ends_s[main] + 1
        alike = tuple(each for each in others if self.can_be_joined or log.ends_s[each] < end_s)
        with self._open() as container:
            return len(others) - len(alike) + count_different(container, Tracks(main, alike))

    def changes_codec(self) -> bool:
        """Whether a transport stream ends with another codec under the main stream's PID."""
        if self.format != "mpegts":
            return False
        size = self.container.size or 0
        tail = Stretch(size - min(size // 10, _TAIL_BYTES))
        try:
            with closing(Reader(self._file, stretch=tail)) as end:
                return end.stream.id == self.stream.id and end.codec != self.codec
        except UnreadableMediaError:
            return False

    def _open(self) -> InputContainer:
        start, end, *_ = self._stretch
        return decode.open_container(self._file, {"skip_initial_bytes": str(start)}, end)

    def _across_joins(
        self, packets: Iterator[av.Packet[Any]], log: ReadLog
    ) -> Iterator[av.Packet[Any]]:
        """Where recordings were joined or a broadcaster switched, the picture may change PID.

        PyAV hides streams that begin late, so each break is opened as a file of its own.
        """
        held: deque[av.Packet[Any]] = deque()
        position: int | None = None
        decoded_s: float | None = None
        for packet in packets:
            if packet.stream is not self.stream:
                yield packet
                continue
            step_s = 0.0
            if packet.dts is not None:
                time_s = packet.dts * float(packet.time_base)
                step_s, decoded_s = time_s - (time_s if decoded_s is None else decoded_s), time_s
            is_break = not 0 <= step_s <= _BREAK_S + packet_length_s(packet)
            insert = None
            if packet.is_keyframe:
                if position and packet.pos and (is_break or any(it.is_corrupt for it in held)):
                    insert = self._open_between(position, packet.pos)
                if insert or not (is_break and 0 < step_s <= MAX_BROADCAST_GAP_S):
                    # A join upsets the packet counter, for which FFmpeg blames what came before.
                    for each in held:
                        each.is_corrupt = False
            while held and (insert or len(held) > 1):
                yield held.popleft()
            yield from self._packets_of(insert, log)
            held.append(packet)
            position = packet.pos or position
        yield from held
        if position:
            yield from self._packets_of(self._open_between(position, self._stretch.end), log)

    def _open_between(self, last_packet_at: int, end: int | None) -> Reader | None:
        videos = {self.container.streams[index].id for index in self.tracks.others}
        own = (*self.sound_streams(), *self.heard_streams())
        sounds = self._stretch.sound_ids | {each.id for each in own}
        stretch = Stretch(last_packet_at, end, frozenset({self.stream.id, *videos}), sounds)
        try:
            return Reader(self._file, stretch=stretch, hears=self._hears)
        except UnreadableMediaError:
            return None

    def _packets_of(self, insert: Reader | None, log: ReadLog) -> Iterator[av.Packet[Any]]:
        if insert:
            self.inserts.append(insert._stretch)
            insert.inserts = self.inserts
            yield from insert.packets(log)


def packet_length_s(packet: av.Packet[Any]) -> float:
    return (packet.duration or 0) * float(packet.time_base)
