"""A video's sound as one channel on the video's clock, for features and for speech."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import Any, BinaryIO, NamedTuple, cast

import av
import numpy as np
from av.stream import Discard

from shotrank.arrays import Floats
from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.joins import Timeline
from shotrank.media.reading import Reader, packet_length_s
from shotrank.media.sound import SEAM_S, Recording, Track

RATE = 16_000
CHUNK = RATE // 4

_LEAD_S = 10
"""How far the pictures may be from the sound that is stored beside them."""

_MAX_LAG_S, _QUIET_S = 2, 9
"""A track has ended if it is the first behind the others, or the second goes by without it."""

_TRUSTED_RUN_S, _USUAL_PACKET_S = 1, 0.04
_ALMOST_A_CHUNK_S = (CHUNK - 1) / RATE
_MOST_WAITING = 50_000
_SOUND_FORMATS = "mp3,wav,flac,aac,aiff,caf,amr,ac3,eac3,ogg,mov,matroska,asf,flv,avi,mpeg,mpegts"


class Chunk(NamedTuple):
    """Samples at `RATE`, as float32 from -1 to 1. Time counts from the first frame shown."""

    start_s: float
    samples: Floats


class Ear:
    """Is shown a demuxer's packets in order, and mixes those of sound into chunks.

    Args:
        streams: Those that are mixed.
        clock: The timestamp of the first frame shown, or a timeline if that may start again.
        renews: As for `Track`.
        batch_s: How much may gather, of pictures and sound together, before it is decoded. That
            is faster, as decoding a picture empties the CPU's caches.

    Attributes:
        until_s: How far the sound has been handed out.
    """

    def __init__(
        self,
        streams: Sequence[av.AudioStream],
        clock: float | Timeline,
        *,
        renews: bool = False,
        batch_s: float = 2,
    ) -> None:
        self.until_s = self._gathered_s = self._quiet_s = 0.0
        self._batch_s = batch_s
        self._timeline = clock if isinstance(clock, Timeline) else None
        self._zero_at = clock.zero_s if isinstance(clock, Timeline) else lambda _: clock
        self._gain, self._renews = np.float32(1 / max(len(streams), 1)), renews
        self._waiting: deque[av.Packet[Any]] = deque()
        self._tracks: dict[av.AudioStream, Track] = {}
        self._reached_s: dict[av.AudioStream, float] = dict.fromkeys(streams, 0.0)

    def hear(self, packet: av.Packet[Any]) -> Iterator[Chunk]:
        """The chunks that a packet completes. Seconds without a sample have none."""
        length_s = min(packet_length_s(packet) or _USUAL_PACKET_S, 1)
        self._gathered_s, self._quiet_s = self._gathered_s + length_s, self._quiet_s + length_s
        if isinstance(packet.stream, av.AudioStream):
            self._waiting.append(packet)
            self._quiet_s = 0.0
        elif self._timeline:
            self._timeline.follow(packet)
        if self._gathered_s < self._batch_s:
            return
        # A join shows in the pictures, so sound waits until they have passed it.
        self._gathered_s, passed = 0.0, self._timeline.position if self._timeline else math.inf
        while (waiting := self._waiting) and (
            (waiting[0].pos or 0) <= passed or len(waiting) > _MOST_WAITING
        ):
            self._decode(waiting.popleft())
        times_s = self._reached_s.values() or [0]
        if self._quiet_s > _QUIET_S and not self._waiting:
            yield from self._hand_out(max(times_s) + _ALMOST_A_CHUNK_S)
        else:
            yield from self._hand_out(max(min(times_s), max(times_s) - _MAX_LAG_S) - 2 * SEAM_S)

    def finish(self) -> Iterator[Chunk]:
        while self._waiting:
            self._decode(self._waiting.popleft())
        end_s = max((track.due_s for track in self._tracks.values()), default=0)
        yield from self._hand_out(end_s + _ALMOST_A_CHUNK_S)

    def _decode(self, packet: av.Packet[Any]) -> None:
        stream, reached_s = cast(av.AudioStream, packet.stream), self._reached_s
        if (track := self._tracks.get(stream)) is None:
            how: dict[str, Any] = {"can_be_joined": bool(self._timeline), "renews": self._renews}
            track = Track(stream, Recording(1, RATE), slice(0, 1), self._zero_at, **how)
            self._tracks[stream] = track
        track.add(packet)
        # After a leap it must run on for a while, or a stray timestamp would end the sound.
        leap_s = track.start_s - reached_s.get(stream, 0)
        if track.due_s - track.start_s >= min(leap_s, _TRUSTED_RUN_S):
            reached_s[stream] = track.due_s

    def _hand_out(self, ready_s: float) -> Iterator[Chunk]:
        first, after = round(self.until_s * RATE), int(ready_s * RATE) // CHUNK * CHUNK
        if after <= first:
            return
        for track in self._tracks.values():
            track.flush()
        recordings = [track.into for track in self._tracks.values()]
        for second in sorted({second for each in recordings for second in each.seconds}):
            for at in range(max(first, second * RATE), min(after, (second + 1) * RATE), CHUNK):
                mixed = np.sum([each.get(at, at + CHUNK)[0] for each in recordings], axis=0)
                mixed[np.isnan(mixed)] = 0
                yield Chunk(at / RATE, np.clip(self._gain * mixed, -1, 1))
            if (second + 1) * RATE <= after:
                for each in recordings:
                    each.seconds.pop(second, None)
        self.until_s = after / RATE


def listen(
    file: BinaryIO, start_s: float = 0, end_s: float = math.inf, *, renews: bool = False
) -> Iterator[Chunk] | None:
    """A video's sound within a time range, or None if it has no track. Silence is zeros.

    Chunks last a quarter of a second, and follow on unless the file has no sound for a whole
    second between them. Only the first picture is decoded. Raises UnreadableMediaError if the
    file is no video.

    Args:
        renews: As for `Track`.
    """
    with closing(Reader(file)) as reader:
        if (first := next(reader.frames(), None)) is None:
            raise UnreadableMediaError("no frame of the video can be decoded")
        has_track = bool(reader.heard_streams())
    if not (has_track or reader.format == "mpegts"):  # There, a track may come with a join.
        return None
    chunks = _within(_chunks(file, reader, first, start_s, renews), start_s, end_s)
    if has_track:
        return chunks
    return chain([chunk], chunks) if (chunk := next(chunks, None)) else None


def _chunks(
    file: BinaryIO, earlier: Reader, first: av.VideoFrame, start_s: float, renews: bool
) -> Generator[Chunk]:
    with closing(Reader(file, earlier.tracks, hears=True)) as reader:
        clock = clock_of(reader, first)
        ear = Ear(reader.heard_streams(), clock, renews=renews)
        if not isinstance(clock, Timeline):
            if start_s > _LEAD_S and first.pts is not None:
                offset = first.pts + int((start_s - _LEAD_S) / float(reader.stream.time_base))
                with suppress(av.FFmpegError):  # Then reading starts at the beginning.
                    reader.container.seek(offset, stream=reader.stream)
            if reader.format == "mov":  # Its index lets the pictures stay unread.
                reader.stream.discard = Discard.all
        for packet in reader.packets(decode.ReadLog()):
            # Without an index, a seek can land anywhere. Walking is cheaper than decoding.
            is_early = isinstance(clock, Timeline) and clock.end_s < start_s - _LEAD_S
            if not (is_early and isinstance(packet.stream, av.AudioStream)):
                yield from ear.hear(packet)
        yield from ear.finish()


def listen_to_sound_file(file: BinaryIO) -> Iterator[Chunk]:
    """The first track of a file without pictures. Time counts from its start."""
    with decode.open_container(file, {"format_whitelist": _SOUND_FORMATS}) as container:
        streams = [each for each in container.streams.audio if each.codec_context][:1]
        ear = Ear(streams, (container.start_time or 0) / av.time_base)
        with suppress(av.FFmpegError):  # It ends where it can no longer be read.
            for packet in container.demux(*streams) if streams else ():
                yield from ear.hear(packet)
        yield from ear.finish()


def clock_of(reader: Reader, first: av.VideoFrame) -> float | Timeline:
    """For an ear that is shown a file's packets from its start, given its first frame."""
    origin_s = first.time or 0.0
    if reader.can_be_joined and first.pts is not None:
        return Timeline(origin_s, decode.frame_rate(reader.stream), reader.max_gap_s)
    return origin_s


def _within(chunks: Iterable[Chunk], start_s: float, end_s: float) -> Iterator[Chunk]:
    for time_s, samples in chunks:
        if time_s >= end_s:
            return
        first, after = (round(min(max(at - time_s, 0), 1) * RATE) for at in (start_s, end_s))
        if len(kept := samples[first:after]):
            yield Chunk(time_s + first / RATE, kept)
