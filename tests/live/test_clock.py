from fractions import Fraction

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.media.clock import TICK_S, TICKS_PER_SECOND, StreamClock

RATE = 10


def show(clock, stamp_s, now):
    packet = av.Packet(b"frame")
    packet.time_base, packet.is_keyframe = TICK_S, True
    packet.pts = packet.dts = round(stamp_s * TICKS_PER_SECOND)
    assert clock.restamp(packet, is_video=True, now=now)
    return packet.pts / TICKS_PER_SECOND


@given(st.lists(st.just(0) | st.floats(-1e6, -2) | st.floats(11, 1e6), max_size=30))
def test_jumps_in_timestamps_leave_no_trace(jumps_s):
    clock, stamp_s = StreamClock(Fraction(RATE)), 0.0
    for number, jump_s in enumerate(jumps_s):
        stamp_s += jump_s + 1 / RATE
        assert show(clock, stamp_s, now=number / RATE) == pytest.approx(number / RATE, abs=1e-3)
    assert not clock.holes


def test_jump_that_took_real_time_is_a_hole():
    clock = StreamClock(Fraction(RATE))
    show(clock, 500, now=1000)

    assert show(clock, 0, now=1060) == pytest.approx(60)
    assert list(clock.holes) == [pytest.approx((0.1, 60))]


def test_backlog_sent_at_once_is_dated_to_the_past():
    clock = StreamClock(Fraction(RATE))
    for number in range(12 * RATE + 1):
        show(clock, number / RATE, now=1000)
    assert clock.origin_at == pytest.approx(988)


@pytest.mark.parametrize("speed", [1.0005, 0.9995])
def test_wall_clock_follows_a_drifting_sender(speed):
    clock = StreamClock(Fraction(1))
    for second in range(10_000):
        time_s = show(clock, second, now=second * speed)
    assert clock.origin_at + time_s == pytest.approx(second * speed, abs=0.1)
