import io
import math
from functools import cache

import numpy as np
import pytest

from benchmarks.decks import Deck, talk
from benchmarks.treatments import boxed, darkened
from shotrank.media.segment import Segmenter
from tests.media.footage import blend, boundaries, encode, plain, scene, segment

RATE = 10


@cache
def programme():
    """Two minutes, with a dissolve across 30 s, a cut at 90 s, and a take over the minute."""
    first, second, third = scene(1, 305), scene(2, 140), scene(3, 465)
    opening = first[:295] + blend(first[295:], second[:10]) + second[10:]
    return opening + third + scene(4, 3) + scene(5, 200) + plain(0, 20) + scene(6, 77)


def windows_of(data, part=(0, math.inf), **options):
    with Segmenter(io.BytesIO(data)) as segmenter:
        return list(segmenter.windows(part, **options))


def parts_of(data, length_s):
    with Segmenter(io.BytesIO(data)) as segmenter:
        return segmenter.parts(length_s)


def assert_same(windows, expected):
    assert [window.span for window in windows] == [window.span for window in expected]
    for window, twin in zip(windows, expected, strict=True):
        np.testing.assert_equal(window.views, twin.views)


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [
        ("mp4", "libx264", {"preset": "veryfast", "x264-params": "open-gop=1"}),
        ("mpegts", "mpeg2video", {"bf": "2"}),
        ("webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}),
    ],
)
def test_parts_give_exactly_the_shots_of_one_pass(form, codec, options):
    data = encode(programme(), form, codec, RATE, options=options)
    parts = parts_of(data, 30)

    windows = [window for part in parts for window in windows_of(data, part)]

    assert parts == [(0, 30), (30, 60), (60, 90), (90, math.inf)]
    assert {60, 90} <= {span.start_s for span, _ in windows if span.starts_shot}
    assert_same(windows, windows_of(data))


def test_parts_agree_where_frames_are_sparse():
    steps = np.where(np.arange(400) // 50 % 2, 12, 1)
    stamps = np.cumsum(steps).tolist()
    data = encode(programme()[250:650], "matroska", rate=30, stamps=stamps, options={"bf": "0"})
    parts = parts_of(data, 21)

    assert len(parts) == 4
    assert_same([shot for part in parts for shot in windows_of(data, part)], windows_of(data))


def test_parts_agree_on_bars_darkness_and_slides():
    slides = [boxed(image, (160, 90), (160, 120)) for image in talk(Deck(text_px=28), 3, 99, [])]
    dim = [boxed(darkened(image, 0.2), (64, 120), (160, 120)) for image in programme()[:450]]
    data = encode(slides + dim, rate=5, options={"preset": "ultrafast"})
    whole = segment(data)[1]

    windows = [window for part in parts_of(data, 39.6) for window in windows_of(data, part)]

    assert {99, 198, 297} <= set(boundaries(whole))
    assert_same(windows, windows_of(data))


def test_late_part_skips_the_early_footage_and_counts_its_own_progress():
    data = encode(programme(), rate=RATE, options={"preset": "ultrafast"})
    progress = []

    windows_of(data, (90, math.inf), on_progress=progress.append)

    assert 300 < len(progress) < 600
    assert progress == sorted(progress)
    assert (progress[0], progress[-1]) == pytest.approx((0, 30), abs=0.5)


def test_short_video_is_not_shared():
    assert parts_of(encode(scene(1, 40), rate=RATE), 3) == [(0, math.inf)]


def test_video_with_rare_keyframes_is_not_shared():
    assert parts_of(encode(scene(1, 80), rate=RATE), 2) == [(0, math.inf)]


def test_joined_recordings_are_not_shared_and_their_time_runs_on():
    first = encode(scene(1, 100), "mpegts", rate=RATE)
    for offset in (0, 5000):
        stamps = list(range(offset, offset + 100))
        data = first + encode(scene(2, 100), "mpegts", rate=RATE, stamps=stamps)

        _, shots = segment(data)

        assert parts_of(data, 3) == [(0, math.inf)]
        assert [shot.end_s for shot in shots] == pytest.approx([10, 20])


def test_master_shot_reference_replaces_our_cuts():
    data = encode(scene(1, 30) + scene(2, 30))

    given = {"first_frames": [0, 10, 11, 45]}

    _, shots = segment(data, **given)

    assert boundaries(shots) == [10, 11, 45]
    assert_same(windows_of(data, (0.42, 1.0), **given), windows_of(data, **given)[2:3])
