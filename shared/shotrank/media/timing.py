"""When each frame is shown, even where timestamps are missing or jump."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from av import VideoFrame

from shotrank.media.skimming import Skipped

MAX_STEP_BACK_S = 1
"""Timestamps that fall by more than this have started again, as in joined recordings."""

MAX_BROADCAST_GAP_S = 10
"""Broadcast formats reset their clocks, so there a longer gap is a join and not a pause."""


class TimedFrame[Shown = VideoFrame](NamedTuple):
    frame: Shown
    start_s: float
    end_s: float
    """When the frame would end if it were the last."""


def restarts(step_s: float, is_keyframe: bool, max_gap_s: float) -> bool:
    """Whether a step from one frame to the next means that the clock has started again.

    No keyframe is shown before earlier frames, so in broadcast formats, which can be joined end
    to end, it gives away even the shortest recording.
    """
    back_s = 0.001 if is_keyframe and math.isfinite(max_gap_s) else MAX_STEP_BACK_S
    return not -back_s <= step_s <= max_gap_s


def timed[Shown: VideoFrame | Skipped](
    frames: Iterable[Shown],
    frame_rate: Fraction,
    origin_pts: int | None = None,
    max_gap_s: float = math.inf,
) -> Iterator[TimedFrame[Shown]]:
    """Give frames strictly rising times, counted from `origin_pts` or else the first frame.

    Where timestamps step back, or leap by more than `max_gap_s`, time runs on without a gap.
    """
    usual_s = float(1 / frame_rate)
    start_s, end_s = -math.inf, 0.0
    shift_s = former_shift_s = 0.0
    for frame in frames:
        time_s, length_s = end_s, usual_s
        if frame.pts is not None and frame.time_base:
            units, per_second = frame.time_base.numerator, frame.time_base.denominator
            origin_pts = frame.pts if origin_pts is None else origin_pts
            stamp_s = (frame.pts - origin_pts) * units / per_second
            length_s = frame.duration * units / per_second if frame.duration > 0 else usual_s
            if abs(stamp_s + former_shift_s - end_s) < abs(stamp_s + shift_s - end_s):
                shift_s = former_shift_s  # The clock never restarted: damage let out a stale frame.
            time_s = stamp_s + shift_s
            if math.isfinite(start_s) and restarts(time_s - start_s, frame.key_frame, max_gap_s):
                former_shift_s, shift_s, time_s = shift_s, end_s - stamp_s, end_s
        # A frame out of order gets half a step, so that later frames regain their own times.
        start_s = time_s if time_s > start_s else start_s + usual_s / 2
        end_s = start_s + length_s
        yield TimedFrame(frame, start_s, end_s)
