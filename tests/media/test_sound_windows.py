"""Sound is evidence of each window, and can make one."""

import io
import math

import av
import numpy as np
import pytest

from shotrank.media.evidence import KINDS
from shotrank.media.hearing import RATE
from shotrank.media.levels import ROWS_PER_SECOND, decode_levels, encode_levels
from shotrank.media.spectrogram import heard
from tests.media.footage import scene
from tests.media.noises import amid, call, film, hiss, tone
from tests.media.test_parts import assert_same, parts_of, windows_of


def times(data):
    return [(span.start_s, span.end_s) for span, _ in windows_of(data, kinds=[])]


BACKGROUNDS = {
    "silence": np.zeros(20 * RATE),
    "hiss": hiss(20, 0.006),
    "hum": tone(20, 50, 0.1) + tone(20, 150, 0.03),
    "rumble": np.convolve(hiss(20, 0.2), np.ones(200) / 200, "same"),
}


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_only_a_change_of_sound_gets_a_window_of_its_own(name):
    steady = BACKGROUNDS[name]
    eventful = film(amid(steady, (11, call("knock", 1, 3))), form="matroska")

    assert times(film(steady, form="matroska")) == [(0, 20)]
    np.testing.assert_allclose(times(eventful), [(0, 11), (11, 14), (14, 20)], atol=0.65)


def test_a_sound_that_stays_becomes_still_and_is_heard_apart_from_what_follows():
    found = windows_of(film(amid(hiss(40), (10, hiss(20, 0.1)))), kinds=KINDS[-1:])

    stills = [window for window in found if window.span.end_s - window.span.start_s > 5]
    assert len(found) <= 7
    assert [round(it.span.end_s / 10) for it in stills] == [1, 3, 4]
    before, during, after = (np.median(it.views["sound"]) for it in stills)
    assert (during - before, after - before) == pytest.approx((30, 0), abs=2)


def test_windows_that_only_sound_makes_share_their_pictures():
    found = windows_of(film(call("knock", 1, 28) * (np.arange(28 * RATE) % RATE < RATE / 2)))

    assert len(found) == 14
    assert len({id(window.views["keyframe"]) for window in found}) == 2


@pytest.mark.parametrize(
    ("form", "codec", "hertz", "layout"),
    [
        ("mp4", "aac", 44_100, "stereo"),
        ("mpegts", "ac3", 48_000, "5.1(side)"),
        ("matroska", "libopus", 48_000, "stereo"),
        ("mov", "pcm_s24le", 96_000, "mono"),
        ("matroska", "mp3", 8000, "mono"),
    ],
)
def test_each_shot_hears_its_own_sound(form, codec, hertz, layout):
    sound = amid(np.zeros(3 * RATE), (2, tone(0.5, 1000)))
    images = scene(1, 15) + scene(2, 15)
    how = {"form": form, "codec": codec, "hertz": hertz, "layout": layout}

    first, second = windows_of(film(sound, images=images, rate=10, **how))

    assert first.views["sound"].max() < 40
    loud = np.flatnonzero(second.views["sound"].max(axis=1) > 90)
    assert loud[[0, -1]] / ROWS_PER_SECOND == pytest.approx([0.5, 1], abs=0.06)
    assert np.array_equal(
        decode_levels(encode_levels(second.views["sound"])), second.views["sound"]
    )


def test_a_video_without_a_track_has_no_sound_and_a_muted_one_has_silence():
    [bare], [muted] = (windows_of(film(it, seconds=1)) for it in (None, np.zeros(RATE)))

    assert "sound" not in bare.views
    assert muted.views["sound"].max() == 0


@pytest.mark.parametrize(
    ("form", "codec", "hertz"),
    [("mp4", "aac", 16_000), ("mpegts", "ac3", 32_000), ("matroska", "libopus", 48_000)],
)
def test_parts_and_a_later_hearing_give_exactly_the_sound_of_one_pass(form, codec, hertz):
    events = [(start_s, call("siren", start_s, 3)) for start_s in (5, 24, 30, 37)]
    images = scene(1, 1) * 140 + scene(2, 1)
    how = {"form": form, "codec": codec, "hertz": hertz, "bit_rate": 32_000}
    data = film(amid(hiss(46), *events), images=images, **how)
    whole, parts = windows_of(data), parts_of(data, 28)

    later = heard(io.BytesIO(data), [span for span, _ in whole], KINDS)

    assert parts == [(0, 28), (28, math.inf)]
    assert_same([window for part in parts for window in windows_of(data, part)], whole)
    np.testing.assert_equal(
        [it.views["sound"] for it in later], [it.views["sound"] for it in whole]
    )


@pytest.mark.parametrize(("form", "codec"), [("mpegts", "aac"), ("matroska", "mp3")])
def test_damage_costs_little_of_the_sound(form, codec):
    whole = film(tone(6, 700), form=form, codec=codec)
    for seed in range(8):
        data, rng = np.frombuffer(whole, np.uint8).copy(), np.random.default_rng(seed)
        data[rng.integers(len(data) // 4, len(data) // 2, 30)] = rng.integers(256, size=30)

        last = windows_of(data.tobytes(), kinds=KINDS[-1:])[-1]

        assert np.median(last.views["sound"][-ROWS_PER_SECOND:].max(axis=1)) > 100, seed


def test_a_video_of_one_frame_is_heard():
    [window] = windows_of(film(tone(1, 500), rate=1))

    assert np.median(window.views["sound"].max(axis=1)) > 100


def test_a_track_that_ends_early_is_heard_to_its_end():
    sound = amid(np.zeros(2 * RATE), (1.8, tone(0.2, 900)))

    first, *_, last = windows_of(film(sound, images=scene(1, 1) * 15 + scene(2, 1), seconds=30))

    assert first.views["sound"].max() > 100
    assert last.views["sound"].max() == 0


def test_sound_that_is_stored_far_behind_its_pictures_is_waited_for():
    data = film(amid(hiss(24), (11, call("horn", 1, 3))), form="matroska", codec="flac")
    with (
        av.open(io.BytesIO(data)) as source,
        av.open(late := io.BytesIO(), "w", "matroska", {"max_interleave_delta": "1"}) as copy,
    ):
        streams = [copy.add_stream_from_template(each) for each in source.streams]
        packets = [packet for packet in source.demux() if packet.size]
        for packet in sorted(packets, key=lambda it: it.pts + 6000 * it.stream_index):
            packet.stream = streams[packet.stream_index]
            copy.mux(packet)

    assert_same(windows_of(late.getvalue()), windows_of(data))
