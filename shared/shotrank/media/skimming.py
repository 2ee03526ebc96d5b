"""Leaving out the frames that no other needs, in such a way that any of them can still be had.

A frame that was left out is *recalled* by a second decoder, which starts at the keyframe before
it. That is dear, so the first one decodes a frame anyway where a cut is likely. Such a guess
changes only the cost: whoever reads the frames cannot tell.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import av
from av import VideoFrame
from av.video.stream import VideoStream

from shotrank.media import decode
from shotrank.media.references import CODECS, References

type Packet = av.Packet[Any]

MOST_APART_S = 0.13
"""Frames that are decoded lie no further apart: every third, at 24 to 30 a second."""

MOST_GROUP_BYTES = 64 << 20
"""Further from a keyframe, packets are no longer kept, so none is left out."""

MOST_BYTES_A_SECOND = 128 << 20
"""Packets are held for three seconds, which at a higher rate would take too much memory."""

SETTLING_PACKETS = 16
"""None is left out for so long after damage, or a jump of the clock."""

MOST_UNPLACED = 100
"""More than any decoder holds back. One that has stopped at damage would let them pile up."""

SHORT_GROUP_PACKETS = 16
"""This near to a keyframe, recalling is cheaper than guessing."""

SURGE = 2
"""A cut is likely before a frame that is this many times as large as the last of its kind."""

REFERENCE_COST = 1.5
"""Of decoding a reference, in spare frames."""

MOST_SAVED = 200
"""How many frames' savings, or losses, are remembered."""


def can_be_skimmed(decoder: av.VideoCodecContext) -> bool:
    return _is_intra(decoder) or (decoder.name in CODECS and decoder.has_b_frames)


def _is_intra(decoder: av.VideoCodecContext) -> bool:
    return decoder.codec.intra_only or "Intra" in (decoder.profile or "")


@dataclass
class _Group:
    """The packets from a keyframe on, and whether each is spare.

    Attributes:
        paid_for: How many of its references a recall has needed, or would have but for a guess.
    """

    first_pts: int
    packets: list[tuple[Packet, bool]]
    size_bytes: int = 0
    references: int = 0
    paid_for: int = 0

    @property
    def is_full(self) -> bool:
        return self.size_bytes >= MOST_GROUP_BYTES

    def add(self, packet: Packet, is_spare: bool) -> None:
        if not self.is_full:
            self.packets.append((packet, is_spare))
            self.size_bytes += packet.size
            self.references += not is_spare


@dataclass
class Skipped:
    """The place of a frame that was left out."""

    pts: int
    duration: int
    time_base: av.AVRational
    key_frame: bool
    _want: Callable[[], None]
    _decode: Callable[[], VideoFrame | None]
    _guessed: VideoFrame | None = None

    def put_aside[Small](self, shrink: Callable[[VideoFrame], Small]) -> Callable[[], Small | None]:
        """What recalls it, if it can be decoded. Frames must be recalled in their order."""
        small, self._guessed = shrink(self._guessed) if self._guessed else None, None

        def recall() -> Small | None:
            self._want()
            return shrink(frame) if small is None and (frame := self._decode()) else small

        return recall


class Skimmer:
    """Stands on both sides of a stream's decoder: `packets` feeds it, and `frames` reads it."""

    def __init__(self, stream: VideoStream, options: Mapping[str, str]) -> None:
        self._stream, self._decoder = stream, stream.codec_context
        self._references = References(self._decoder)
        self._is_intra = _is_intra(self._decoder)
        self._second = float(1 / stream.time_base) if stream.time_base else 0.0
        self._step = self._second / float(decode.frame_rate(stream))
        self._apart = MOST_APART_S * self._second
        self._is_in_fields = self._decoder.name == "h264"
        self._settings: list[tuple[Packet, bool]] = []
        self._groups: deque[_Group] = deque(maxlen=2)
        self._decoded_pts: deque[int] = deque(maxlen=SETTLING_PACKETS)
        self._unplaced: dict[int, Skipped] = {}
        self._unsettled, self._anchor_bytes, self._surges = 0, 0, False
        self._saved = MOST_SAVED / 4
        self._follower = _Follower(stream, options)

    def packets(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            is_left_out = self._leaves_out(packet)
            if not (is_left_out and self._is_intra):  # Its headers may hold for later frames.
                self._decoder.skip_frame = "NONREF" if is_left_out else "DEFAULT"
                yield packet

    def frames(self, frames: Iterable[VideoFrame]) -> Iterator[VideoFrame | Skipped]:
        last_pts = None
        for frame in frames:
            # In H.264, each field may have a packet of its own, which is no frame.
            self._is_in_fields = frame.interlaced_frame and self._decoder.name == "h264"
            if frame.pts in self._unplaced:
                self._unplaced[frame.pts]._guessed = frame
                continue
            restarts = frame.pts is None or frame.pts < (last_pts or 0)
            yield from self._place(last_pts, None if restarts else frame.pts)
            yield frame
            last_pts = frame.pts
        yield from self._place(last_pts, None)

    def _leaves_out(self, packet: Packet) -> bool:
        pts, self._unsettled = packet.pts, max(self._unsettled - 1, 0)
        if pts is None or packet.is_corrupt or packet.stream is not self._stream:
            self._start_afresh()
            return False
        latest = max(self._decoded_pts, default=pts)
        if abs(pts - latest) > self._second or pts in (*self._decoded_pts, *self._unplaced):
            self._start_afresh()
        if pts > latest:
            self._surges, self._anchor_bytes = packet.size > SURGE * self._anchor_bytes, packet.size
        if packet.is_keyframe:
            self._groups.append(_Group(pts, self._settings.copy()))
        if packet.has_sidedata("new_extradata"):  # The second decoder will have to be told too.
            self._settings = [(packet, False)]
        is_spare = self._is_spare(packet, pts) and not (self._unsettled or packet.is_discard)
        # The frames that lead an open group are predicted from the one before, too.
        group = next((it for it in reversed(self._groups) if it.first_pts <= pts), None)
        for each in self._groups:
            if each is self._groups[-1] or pts <= self._groups[-1].first_pts:
                each.add(packet, is_spare)
        if is_spare and group and not group.is_full and len(self._unplaced) < MOST_UNPLACED:
            return self._keep_place(packet, pts, group)
        self._decoded_pts.append(pts)
        return False

    def _start_afresh(self) -> None:
        self._groups.clear()
        self._decoded_pts.clear()
        self._unsettled = SETTLING_PACKETS

    def _keep_place(self, packet: Packet, pts: int, group: _Group) -> bool:
        """Keep a spare frame's place, and say whether decoding it now would be a waste."""
        is_likely = self._surges and len(group.packets) > SHORT_GROUP_PACKETS
        references = group.references

        def want() -> None:
            if not is_likely:
                self._save(-1 - REFERENCE_COST * max(references - group.paid_for, 0))
                group.paid_for = references

        times = packet.duration or 0, packet.time_base, packet.is_keyframe
        self._unplaced[pts] = Skipped(pts, *times, want, partial(self._follower.frame, group, pts))
        self._save(not is_likely)
        return self._is_intra or (self._saved > 0 and not is_likely)

    def _save(self, frames: float) -> None:
        """Count what leaving out gains, or would. In lively footage it loses, and then it rests."""
        self._saved = min(max(self._saved + frames, -MOST_SAVED), MOST_SAVED)

    def _is_spare(self, packet: Packet, pts: int) -> bool:
        earlier = [it for it in self._decoded_pts if it < pts]
        if self._is_intra:  # By the clock, so that it does not matter where decoding began.
            is_needed = round(pts / self._step) % max(self._apart // self._step, 1) == 0
        else:
            is_last = len(earlier) == len(self._decoded_pts)
            is_needed = self._references.include(packet) or is_last or self._is_in_fields
        if is_needed or packet.size * self._second / self._step > MOST_BYTES_A_SECOND:
            return False
        end = pts + max(packet.duration or 0, self._step)
        return end - max(earlier, default=-math.inf) <= self._apart

    def _place(self, after_pts: int | None, before_pts: int | None) -> list[Skipped]:
        """Those that come next. One that follows no decoded frame could not be decoded either."""
        due = sorted(pts for pts in self._unplaced if before_pts is None or pts < before_pts)
        placed = [self._unplaced.pop(pts) for pts in due]
        return [it for it in placed if after_pts is not None and it.pts <= after_pts + self._apart]


class _Follower:
    """The second decoder. Within a group it only goes forwards."""

    def __init__(self, stream: VideoStream, options: Mapping[str, str]) -> None:
        self._stream, self._decoder = stream, decode.another_decoder(stream, options=options)
        self._group: _Group | None = None
        self._frames: Iterator[VideoFrame] = iter(())
        self._wanted_pts = 0

    def frame(self, group: _Group, pts: int) -> VideoFrame | None:
        self._wanted_pts = pts
        if group is not self._group:
            self._decoder.flush_buffers()
            batches = decode.decoded(
                self._stream, self._decoder, self._packets(group), decode.ReadLog()
            )
            self._group, self._frames = group, (frame for batch in batches for frame in batch)
        return next((frame for frame in self._frames if frame.pts == pts), None)

    def _packets(self, group: _Group) -> Iterator[Packet]:
        for packet, is_spare in group.packets:
            is_passed = is_spare and (packet.pts or 0) < self._wanted_pts
            self._decoder.skip_frame = "NONREF" if is_passed else "DEFAULT"
            yield packet
