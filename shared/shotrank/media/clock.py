"""Time in a live stream: steady whatever its timestamps do, and tied to the wall clock."""

from collections import deque
from fractions import Fraction
from typing import Any

import av

from shotrank.media.timing import MAX_BROADCAST_GAP_S, MAX_STEP_BACK_S

TICKS_PER_SECOND = 90_000
TICK_S = Fraction(1, TICKS_PER_SECOND)

HOLE_S = 1.0
"""A wait for the next frame that is this much longer than usual means lost footage."""

BACKLOG_S = 30
"""How much of the past a sender may deliver at once when the connection opens."""

MAX_DRIFT = 0.001
"""How fast the sender's clock may gain on ours, or lose."""

MAX_SOUND_OFFSET_S = 5


class StreamClock:
    """Restamps packets in ticks since the first keyframe.

    Attributes:
        origin_at: When stream time zero was live, in seconds since 1970.
        end_s: The end of the latest frame so far.
        holes: The start and end of each stretch without frames, until someone takes them.
    """

    def __init__(self, frame_rate: Fraction) -> None:
        self.origin_at = 0.0
        self.end_s = 0.0
        self.holes: deque[tuple[float, float]] = deque()
        self._frame_s = float(1 / frame_rate)
        self._shift_s: float | None = None
        self._decoded_s = 0.0
        self._sound_s = -1.0

    def restamp(self, packet: av.Packet[Any], is_video: bool, now: float) -> bool:
        """Returns False for a packet that has no place in time, and should be dropped."""
        tick_s = float(packet.time_base or 0)
        shown_s, decoded_s = (
            None if stamp is None else stamp * tick_s for stamp in (packet.pts, packet.dts)
        )
        if is_video:
            time_s = self._place_picture(shown_s, decoded_s, packet.is_keyframe, now)
        else:
            time_s = self._place_sound(shown_s)
        if time_s is None or time_s < 0:
            return False
        packet.duration = round((packet.duration or 0) * tick_s * TICKS_PER_SECOND)
        packet.pts, packet.dts = round(time_s * TICKS_PER_SECOND), None
        packet.time_base = TICK_S
        return True

    def _place_picture(
        self, shown_s: float | None, decoded_s: float | None, is_keyframe: bool, now: float
    ) -> float | None:
        if self._shift_s is None and not is_keyframe:
            return None
        if shown_s is None:  # RTSP gives its first frame no time.
            shown_s = self.end_s - (self._shift_s or 0) if decoded_s is None else decoded_s
        decoded_s = shown_s if decoded_s is None else decoded_s
        if self._shift_s is None:
            self._shift_s, self._decoded_s, self.origin_at = -shown_s, decoded_s - shown_s, now

        step_s = decoded_s + self._shift_s - self._decoded_s
        if not -MAX_STEP_BACK_S <= step_s <= MAX_BROADCAST_GAP_S + self._frame_s:
            # The timestamps wrapped or began again, so only our clock can tell if time was lost.
            late_s = now - self.origin_at - self.end_s
            step_s = self._frame_s + (late_s if late_s > MAX_BROADCAST_GAP_S else 0)
            self._shift_s = self._decoded_s + step_s - decoded_s
            if is_keyframe:
                self._shift_s = max(self._shift_s, self.end_s - shown_s)
        self._decoded_s = decoded_s + self._shift_s

        time_s = shown_s + self._shift_s
        if min(step_s, time_s - self.end_s) > HOLE_S + self._frame_s:
            self.holes.append((self.end_s, time_s))
        self.end_s = max(self.end_s, time_s + self._frame_s)
        self._follow_wall_clock(now - time_s - self.origin_at)
        return time_s

    def _place_sound(self, shown_s: float | None) -> float | None:
        """Sound follows the picture's clock. Around a jump, some is still on the other one."""
        if shown_s is None or self._shift_s is None:
            return None
        time_s = shown_s + self._shift_s
        if time_s <= self._sound_s or abs(time_s - self.end_s) > MAX_SOUND_OFFSET_S:
            return None
        self._sound_s = time_s
        return time_s

    def _follow_wall_clock(self, late_s: float) -> None:
        """At first the promptest frame sets the origin. Later, bursts and stalls barely move it."""
        if self.end_s < BACKLOG_S:
            self.origin_at += min(late_s, 0)
        else:
            limit_s = MAX_DRIFT * self._frame_s
            self.origin_at += min(max(late_s, -limit_s), limit_s)
