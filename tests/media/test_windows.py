from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.media import windows
from shotrank.media.cutting import mark, windows_of
from shotrank.media.pictures import Geometry
from shotrank.media.ticks import Frame, Marked, ticks_of
from shotrank.media.timing import timed
from tests.media.cameras import RATE, clocked, crossed, flickering, noisy, room
from tests.media.footage import scene


def spans_of(images, rate=RATE, **options):
    frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(image)) for image in images]
    clock = timed(iter(frames), Fraction(rate))
    marked = mark(clock, Geometry.of(frames[0]), Fraction(rate), **options)
    return [window.span for window in windows_of(marked, kinds=[])]


def times(spans):
    return [(round(span.start_s, 6), round(span.end_s, 6)) for span in spans]


def dim(images):
    return [image // 12 for image in images]


DISTURBANCES = {
    "nothing": list,
    "noise": lambda images: noisy(images, 14),
    "darkness": lambda images: noisy(dim(images), 2),
    "flicker": lambda images: flickering(noisy(images, 3), gain=0.12, offset=12),
    "rolling bands": lambda images: flickering(images, bands=0.04),
    "a clock": lambda images: noisy(clocked(images), 3),
    "a clock in the middle": lambda images: clocked(images, place=(100, 130)),
    "a clock with hundredths": lambda images: clocked(images, place=(120, 228), digits=2),
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_only_what_moves_gets_a_window_of_its_own(name):
    spans = spans_of(DISTURBANCES[name](crossed(room(15), 7, 10)))

    np.testing.assert_allclose(times(spans), [(0, 7), (7, 10), (10, 15)], atol=0.8)
    assert [span.starts_shot for span in spans] == [True, False, False]


@pytest.mark.parametrize("row", [20, 120])
def test_a_distant_figure_is_seen_even_where_a_clock_would_be(row):
    spans = spans_of(noisy(crossed(room(14), 6, 9, size_px=10, row=row), 3))

    np.testing.assert_allclose(times(spans), [(0, 6), (6, 9), (9, 14)], atol=0.8)


def test_a_short_take_is_its_own_only_window():
    [span] = spans_of(crossed(room(8), 3, 5))

    assert span == pytest.approx((8 * RATE, 0, 8, 0, 8, True, True, True))


def test_a_pan_is_seen_through_overlapping_windows():
    spans = spans_of(scene(1, 21 * RATE // 2, speed=1))

    assert times(spans) == [(0, 2), (2, 4), (4, 6), (6, 8), (8, 10.5)]
    assert spans[1][3:5] == pytest.approx((1.5, 4.5))


def test_an_event_across_a_split_is_seen_whole_from_both_shots():
    images = crossed(room(64, rate=4), 58.5, 61.5, rate=4)

    spans = spans_of(images, 4)

    assert times(spans) == [(0, 58.5), (58.5, 60), (60, 61.75), (61.75, 64)]
    assert spans[1][3:5] == spans[2][3:5] == (58.5, 61.75)
    assert (spans[2].starts_shot, spans[2].starts_take) == (True, False)
    assert spans_of(images, 4, first_frames=[240]) == spans


class Told:
    """In place of `Activity`, where a picture is the answer itself."""

    def sees_movement(self, picture, afresh):
        return picture


def planned(moves, rate, first=0):
    """The windows of one take, and how many frames had been read when each was settled."""
    read = []

    def marked():
        for at in range(first, len(moves)):
            read.append(at)
            frame = Frame(moves[at], at / rate, (at + 1) / rate)
            yield Marked(frame, at == first or at == 60 * rate, at == first)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "Activity", Told)
        return [(sight.span, len(read)) for sight in windows.sights_of(ticks_of(marked()))]


@given(st.lists(st.integers(1, 60), min_size=2, max_size=30), st.sampled_from([1, 3, 10, 25]))
def test_any_movement_gives_few_prompt_windows_that_tile_the_take(lengths, rate):
    pattern = [at % 2 == 0 for at, tenths in enumerate(lengths) for _ in range(tenths)]
    moves = [pattern[at * 10 // rate % len(pattern)] for at in range(100 * rate)]

    found = planned(moves, rate)

    spans = [span for span, _ in found]
    assert sum(span.frames for span in spans) == len(moves)
    assert all(one.end_s == other.start_s for one, other in pairwise(spans))
    assert all(it.peak_start_s <= it.start_s < it.end_s <= it.peak_end_s for it in spans)
    assert len(spans) <= 100 / 2 * 1.1
    for span, read in found:
        assert (read - 2) / rate <= max(span.peak_end_s + 3.25, 8.25)
    later = [span for span, _ in planned(moves, rate, first=45 * rate) if span.start_s >= 60]
    assert later == [span for span in spans if span.start_s >= 60]
