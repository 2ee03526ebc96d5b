import io
import itertools
import math
from contextlib import closing, contextmanager
from functools import cache

import av
import numpy as np
import pytest

from shotrank.media import decode, skimming
from shotrank.media.cutting import WHOLE
from shotrank.media.references import References
from shotrank.media.skimming import Skipped
from shotrank.media.video import Video
from tests.media.footage import blend, encode, plain, scene, segment
from tests.media.test_parts import assert_same, parts_of, windows_of

X264 = {"preset": "veryfast", "x264-params": "scenecut=0:b-adapt=0:keyint=70"}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:keyint=70"}
PRORES = "yuv422p10le"
WAYS = {
    "H.264": ("mp4", "libx264", X264, "yuv420p"),
    "open H.264": ("mpegts", "libx264", {"x264-params": "open-gop=1:ref=3"}, "yuv420p"),
    "HEVC": ("matroska", "libx265", X265, "yuv420p"),
    "MPEG-2": ("mxf", "mpeg2video", {"bf": "2", "g": "12", "b": "2M"}, "yuv422p"),
    "ProRes": ("mov", "prores", {}, PRORES),
}


def programme():
    """Cuts in every phase of the frames that are left out, a flash, a dissolve and a fade."""
    cuts = [image for seed in range(4) for image in scene(seed, 29)]
    flashed, last = scene(4, 70), scene(6, 60)
    flashed[20:23] = plain(255, 3)
    middle = scene(5, 70)
    dissolve = flashed[:50] + blend(flashed[50:], middle[:20]) + middle[20:60]
    fade = blend(middle[60:], plain(0, 10)) + plain(0, 2) + blend(plain(0, 10), last[:10])
    return cuts + dissolve + fade + last[10:]


def encoded_as(way, images):
    form, codec, options, pixels = WAYS[way]
    return encode(images, form, codec, options=options, set_up=lambda it: set_pixels(it, pixels))


def set_pixels(stream, pixels):
    stream.codec_context.pix_fmt = pixels


@cache
def encoded(way):
    return encoded_as(way, programme())


@pytest.fixture
def skim(monkeypatch):
    """Calling it makes even the smallest frames worth leaving out."""
    return lambda: monkeypatch.setattr("shotrank.media.segment.SKIM_FROM_PX", 0)


@contextmanager
def frames_of(data, skim_from_px):
    with closing(Video(io.BytesIO(data), skim_from_px)) as video:
        yield list(video.frames(WHOLE, lambda _: None))


def pixels_of(frame):
    return frame.to_ndarray(format="rgb24")


@pytest.mark.parametrize("way", WAYS)
def test_skimming_finds_the_same_boundaries(way, skim):
    exact = [window.span for window in windows_of(encoded(way))]
    skim()

    assert [window.span for window in windows_of(encoded(way))] == exact
    assert [span.frames for span in exact[:4]] == [29] * 4
    assert len(exact) == 7


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("share", [0.05, 1])
def test_any_frames_that_were_left_out_are_recalled_exactly(way, share):
    random, left_out = np.random.default_rng(0), 0

    with frames_of(encoded(way), math.inf) as exact, frames_of(encoded(way), 0) as skimmed:
        for (frame, *times), (twin, *own) in zip(skimmed, exact, strict=True):
            assert times == own
            if not isinstance(frame, Skipped):
                assert np.array_equal(pixels_of(frame), pixels_of(twin))
            elif (left_out := left_out + 1) and random.random() < share:
                assert np.array_equal(frame.put_aside(pixels_of)(), pixels_of(twin))
    assert left_out > len(exact) / 5


@pytest.mark.parametrize("way", ["H.264", "open H.264", "HEVC", "MPEG-2"])
def test_headers_tell_the_references_that_ffmpeg_keeps(way):
    with av.open(io.BytesIO(encoded(way))) as container:
        stream = container.streams.video[0]
        stream.codec_context.skip_frame = "NONREF"
        references, packets = References(stream.codec_context), list(container.demux(stream))
        told = {packet.pts for packet in packets[:-1] if references.include(packet)}

        assert told == {frame.pts for packet in packets for frame in packet.decode()}


@pytest.fixture
def decodes(monkeypatch):
    """Every frame that any decoder gives."""
    frames, decoded = [], decode.decoded

    def counted(*arguments):
        for batch in decoded(*arguments):
            frames.extend(frame.pts for frame in batch)
            yield batch

    monkeypatch.setattr(decode, "decoded", counted)
    return frames


@pytest.mark.parametrize(("way", "most"), [("H.264", 0.6), ("MPEG-2", 0.4), ("ProRes", 0.4)])
def test_calm_footage_is_decoded_in_part(way, most, skim, decodes):
    skim()

    windows = windows_of(encoded_as(way, scene(1, 101) + scene(2, 99)))

    assert [window.span.frames for window in windows] == [101, 99]
    assert len(decodes) < most * 200


def test_lively_footage_is_not_decoded_twice(skim, decodes):
    takes = [scene(seed, 40) for seed in range(31)]
    pairs = itertools.pairwise(takes)
    images = [it for old, new in pairs for it in old[10:30] + blend(old[30:], new[:10])]
    skim()

    windows_of(encoded_as("H.264", images))

    assert len(decodes) < 1.1 * len(images)


def test_guessing_changes_no_view(skim, monkeypatch):
    skim()
    usual = windows_of(encoded("H.264"))

    for most_saved in (0, 1e9):  # Every spare frame is decoded at once; none is.
        monkeypatch.setattr(skimming, "MOST_SAVED", most_saved)
        monkeypatch.setattr(skimming, "SURGE", math.inf)
        assert_same(windows_of(encoded("H.264")), usual)


@pytest.mark.parametrize("way", ["H.264", "ProRes"])
def test_parts_of_a_skimmed_video_give_exactly_the_windows_of_one_pass(way, skim, monkeypatch):
    monkeypatch.setattr("shotrank.media.segment.LONG_TAKE_S", 1)  # A part starts that much early.
    data = encoded_as(way, programme() * 2)
    skim()
    parts = parts_of(data, 14)

    assert len(parts) == 2
    assert_same([window for part in parts for window in windows_of(data, part)], windows_of(data))


def test_joined_and_headless_recordings_keep_their_frames(skim):
    data = encoded("open H.264")
    joined = data[188 * 40 :] + data + data[: 188 * 300]
    exact = [window.span for window in windows_of(joined)]
    skim()

    assert [window.span for window in windows_of(joined)] == exact


def test_uneven_frames_and_a_stray_last_one_are_kept(skim):
    stamps = np.cumsum(np.random.default_rng(0).choice([1, 1, 1, 7], 61)).tolist()
    stamps[-4:] = range(301, 305)
    images = scene(1, 60) + scene(2, 1)
    data = encode(images, "mov", "prores", stamps=stamps, set_up=lambda it: set_pixels(it, PRORES))
    skim()

    assert [shot.frames for shot in segment(data)[1]] == [60, 1]


def test_no_frame_is_made_up_where_the_decoder_gives_none(monkeypatch):
    decoded = decode.decoded

    def stopping(*arguments):
        return ([it for it in batch if it.time < 2] for batch in decoded(*arguments))

    monkeypatch.setattr(decode, "decoded", stopping)

    with frames_of(encoded("H.264"), 0) as frames:
        assert 2 - 0.13 < frames[-1].start_s < 2 + 0.13


def test_frames_are_recalled_after_the_codec_changes_its_settings():
    file, shift = io.BytesIO(), 0
    with av.open(file, "w", format="mov") as joined:
        for profile in ("high", "main"):
            half = encode(scene(1, 150), options=X264 | {"profile": profile})
            with av.open(io.BytesIO(half)) as source:
                own = source.streams.video[0]
                stream = joined.streams[0] if shift else joined.add_stream_from_template(own)
                packets = list(source.demux(own))[:-1]
                if shift:
                    settings = av.packet.packet_sidedata_type_from_literal("new_extradata")
                    told = av.packet.PacketSideData(settings, own.codec_context.extradata_size)
                    told.update(own.codec_context.extradata)
                    packets[0].set_sidedata(told)
                for it in packets:
                    it.pts, it.dts, it.stream = it.pts + shift, it.dts + shift, stream
                    joined.mux(it)
                shift += own.duration

    with frames_of(file.getvalue(), math.inf) as exact, frames_of(file.getvalue(), 0) as skimmed:
        last = max(at for at, it in enumerate(skimmed[:280]) if isinstance(it.frame, Skipped))
        assert (len(exact), last > 220) == (300, True)
        assert np.array_equal(skimmed[last].frame.put_aside(pixels_of)(), pixels_of(exact[last][0]))


def test_packets_are_kept_only_so_far_from_a_keyframe(monkeypatch):
    monkeypatch.setattr(skimming, "MOST_GROUP_BYTES", 1)

    with frames_of(encoded("H.264"), 0) as frames:
        assert not any(isinstance(it.frame, Skipped) for it in frames)


@pytest.mark.parametrize("way", ["H.264", "MPEG-2"])
def test_views_hardly_change(way, skim):
    data = encoded_as(way, scene(1, 75, speed=1))
    [exact] = windows_of(data)
    skim()
    [skimmed] = windows_of(data)

    for name in ("ch", "cv"):
        assert np.abs(skimmed.views[name].astype(int) - exact.views[name]).mean() < 1.5
    assert {name: view.shape for name, view in skimmed.views.items()} == {
        name: view.shape for name, view in exact.views.items()
    }
