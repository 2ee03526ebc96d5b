from fractions import Fraction
from itertools import pairwise

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.media.timing import timed


def times_of(stamps):
    frames = [av.VideoFrame(2, 2) for _ in stamps]
    for frame, stamp in zip(frames, stamps, strict=True):
        frame.pts, frame.time_base = stamp, Fraction(1, 10)
    return [frame.start_s for frame in timed(frames, Fraction(10), max_gap_s=10)]


@given(st.lists(st.none() | st.integers(-1000, 1000), min_size=1))
def test_times_start_at_zero_and_always_rise(stamps):
    times = times_of(stamps)

    assert times[0] == 0
    assert all(earlier < later for earlier, later in pairwise(times))


@pytest.mark.parametrize("stray", [None, 48, 10, 900])
def test_stray_timestamp_does_not_move_later_frames(stray):
    assert times_of([0, 49, 50, stray, 51, 52, 53])[-2:] == pytest.approx([5.2, 5.3])


@pytest.mark.parametrize("restart", [0, 900])
def test_time_runs_on_when_the_clock_restarts(restart):
    assert times_of([0, 50, restart, restart + 1]) == pytest.approx([0, 5, 5.1, 5.2])
