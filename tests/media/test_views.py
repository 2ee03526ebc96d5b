import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from shotrank.errors import ShotrankError
from shotrank.media.cutting import cut_into_shots
from shotrank.media.images import BITS_A_PIXEL, decode_view, encode_view
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.ticks import Frame
from shotrank.media.views import Sample
from tests.features.pictures import texture
from tests.media.footage import corners, encode, plain, quarters, scene, segment


def picture(image):
    frame = av.VideoFrame.from_ndarray(image)
    return Picture.of(frame, Geometry.of(frame).scaled(320))


def views_of(images, rate=25):
    frames = [Frame(picture(it), at / rate, (at + 1) / rate) for at, it in enumerate(images)]
    return Sample(frames, len(images) / rate).views()


def brightening(frames):
    return [plain(round(level), 1)[0] for level in np.linspace(0, 240, frames)]


@pytest.mark.parametrize("frames", [61, 1001])
def test_keyframes_come_from_the_middles_of_the_thirds(frames):
    views = views_of(brightening(frames))

    levels = [views[name].mean() for name in ("early", "keyframe", "late")]

    assert levels == pytest.approx([40, 120, 200], abs=3)
    assert views["keyframe"].shape == (240, 320, 3)


@pytest.mark.parametrize(
    ("frames", "rate", "rows"), [(1, 25, 64), (40, 10, 120), (240, 60, 120), (500, 25, 240)]
)
def test_tomograph_height_follows_duration_and_not_frame_rate(frames, rate, rows):
    views = views_of(plain(90, frames), rate)

    assert (views["ch"].shape, views["cv"].shape) == ((rows, 320, 3), (rows, 240, 3))


def test_tomographs_follow_the_central_lines_with_time_running_down():
    images = np.zeros((64, 72, 96, 3), np.uint8)
    for time in range(64):
        images[time, 32:40, time : time + 4] = 255

    views = views_of(images)

    tracked = [np.flatnonzero(row[:, 0] > 128).mean() for row in views["ch"]]
    assert tracked == pytest.approx(np.linspace(2, 65, len(tracked)) * 320 / 96, abs=4)
    lit_rows, lit_columns = np.nonzero(views["cv"][..., 0] > 128)
    assert lit_rows.mean() / len(tracked) == pytest.approx(47 / 64, abs=0.03)
    assert lit_columns.mean() == pytest.approx(120, abs=2)


@pytest.mark.parametrize(
    "size",
    [(1, 1), (3, 900), (161, 121), (720, 576), (1280, 720), (1920, 1080), (3026, 1386), (7680, 16)],
)
@pytest.mark.parametrize(
    "layout", ["yuv420p", "yuv422p10le", "yuv444p16le", "nv12", "bgra", "gray"]
)
def test_any_size_and_pixel_format_keeps_its_brightness(size, layout):
    frame = av.VideoFrame.from_ndarray(plain(180, 1, size)[0]).reformat(format=layout)

    rgb = Picture.of(frame, Geometry.of(frame).scaled(320)).rgb()

    assert max(rgb.shape) == 320
    assert np.abs(rgb.astype(int) - 180).max() <= 3


@pytest.mark.parametrize("size", [(720, 576), (1280, 720), (1920, 1080), (3840, 2160)])
def test_shrinking_keeps_things_in_place(size):
    assert corners(picture(quarters(*size)).rgb()) == pytest.approx(corners(quarters()), abs=2)


@pytest.mark.parametrize(
    ("size", "tag", "matrix", "levels"),
    [
        ((640, 480), 2, "ITU601", "MPEG"),
        ((1280, 720), 2, "ITU709", "MPEG"),
        ((1280, 720), 6, "ITU601", "MPEG"),
        ((640, 480), 1, "ITU709", "JPEG"),
    ],
)
def test_colours_follow_the_tags_or_else_the_size(size, tag, matrix, levels):
    frame = av.VideoFrame.from_ndarray(quarters(*size))
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)
    frame.colorspace = tag

    rgb = Picture.of(frame, Geometry.of(frame).scaled(320)).rgb()

    assert corners(rgb) == pytest.approx(corners(quarters()), abs=3)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_mid_grey_looks_as_it_does_in_sdr(transfer):
    frame = av.VideoFrame.from_ndarray(plain(97, 1)[0])  # 26 nits on either curve.
    frame = frame.reformat(format="yuv420p10le", dst_color_range="MPEG")
    frame.colorspace, frame.color_trc = 9, transfer

    rgb = Picture.of(frame, Geometry.of(frame)).rgb()

    assert rgb.mean() == pytest.approx(255 * (26 / 203) ** (1 / 2.2), abs=4)


def test_interlaced_frames_show_one_field():
    combed = plain(40, 1, (720, 576))[0].copy()
    combed[1::2] = 220

    _, [shot] = segment(encode([combed] * 2, options={"flags": "+ildct", "crf": "5"}))

    assert np.abs(shot.views["keyframe"].astype(int) - 40).max() < 10


def test_memory_does_not_grow_with_the_video():
    frames = [
        av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p")
        for image in scene(1, 1)
    ]

    def peak_bytes(count):
        tracemalloc.start()
        for _ in cut_into_shots(frames * count, Fraction(25)):
            pass
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    peak_bytes(50)
    assert peak_bytes(4800) < 1.1 * peak_bytes(1600)  # Both are split at a minute.


def test_stored_view_comes_back_nearly_the_same():
    assert corners(decode_view(encode_view(quarters()))) == pytest.approx(
        corners(quarters()), abs=3
    )


@pytest.mark.parametrize("name", BITS_A_PIXEL)
def test_only_a_busy_view_is_held_to_its_budget(name):
    busy = texture(0, 240, 320)[..., [0, 0, 0]] // 2
    budget = BITS_A_PIXEL[name] * 240 * 320 / 8

    assert len(encode_view(busy)) > 1.2 * budget
    assert len(encode_view(busy, name)) == pytest.approx(budget, rel=0.3)
    assert encode_view(busy // 16, name) == encode_view(busy // 16)


@pytest.mark.parametrize("data", [b"", b"not a JPEG"])
def test_damaged_stored_view_names_the_remedy(data):
    with pytest.raises(ShotrankError, match="reindex"):
        decode_view(data)
