"""The video's clock in a format that can be joined end to end, told from packets alone."""

from bisect import bisect_right
from fractions import Fraction
from typing import Any, NamedTuple

import av

from shotrank.media.reading import packet_length_s
from shotrank.media.timing import MAX_STEP_BACK_S, restarts


class Clock(NamedTuple):
    """From this byte of a file on, time zero is at this timestamp."""

    position: int
    zero_s: float


class Timeline:
    """Is shown the picture's packets in order, and notes where their clock starts again.

    Args:
        origin_s: The timestamp of the first frame shown.

    Attributes:
        position, end_s: The byte and the time that the pictures have reached.
        is_steady: Whether no timestamp has jumped so far.
    """

    def __init__(self, origin_s: float, frame_rate: Fraction, max_gap_s: float) -> None:
        self.position, self.end_s, self.is_steady = 0, 0.0, True
        self._clocks = [Clock(0, origin_s)]
        self._frame_s, self._max_gap_s = float(1 / frame_rate), max_gap_s
        self._latest_s = self._decoded_s = 0.0

    def zero_s(self, position: int) -> float:
        latest = bisect_right(self._clocks, position, key=lambda clock: clock.position) - 1
        return self._clocks[latest].zero_s

    def skip_to(self, time_s: float) -> None:
        """Take it that the clock has run steadily up to a time."""
        self.end_s = self._latest_s = self._decoded_s = time_s

    def follow(self, packet: av.Packet[Any]) -> float | None:
        """When the packet is shown, unless it has no place in time."""
        if packet.pts is None:
            return None
        stamp_s = packet.pts * float(packet.time_base)
        time_s = stamp_s - self._clocks[-1].zero_s
        reorder_s = (packet.pts - (packet.dts or packet.pts)) * float(packet.time_base)
        if restarts(time_s - self._latest_s, packet.is_keyframe, self._max_gap_s):
            self.is_steady = False
            has_leapt = restarts(time_s - reorder_s - self._decoded_s, False, self._max_gap_s)
            if not (packet.pos and (packet.is_keyframe or has_leapt)):
                return None
            # As in `timed`, a stray timestamp does not move the clock for good.
            zero_s = self._clocks[-2:][0].zero_s
            if abs(stamp_s - zero_s - self.end_s) > MAX_STEP_BACK_S or packet.is_keyframe:
                zero_s = stamp_s - self.end_s
            self._clocks.append(Clock(packet.pos, zero_s))
            time_s = stamp_s - zero_s
        self._decoded_s, self._latest_s = time_s - reorder_s, max(self._latest_s, time_s)
        self.position = packet.pos or self.position
        self.end_s = max(self.end_s, time_s + (packet_length_s(packet) or self._frame_s))
        return time_s
