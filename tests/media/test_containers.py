"""Files with several streams, joins, crops and transparency."""

import io
import struct
from fractions import Fraction
from itertools import chain

import av
import numpy as np
import pytest

from shotrank.media.kinds import why_not_footage
from shotrank.media.replay import Passage
from tests.media.footage import RED, corners, encode, plain, quarters, scene, segment

A, B, C = (scene(seed, 20) for seed in (1, 2, 3))


def mux(form, *streams, default=None):
    """A file with a video stream for each codec and its images."""
    file = io.BytesIO()
    with av.open(file, "w", format=form) as container:
        added = [container.add_stream(codec, 25) for codec, _ in streams]
        for stream, (codec, images) in zip(added, streams, strict=True):
            encoder = stream.codec_context
            encoder.height, encoder.width, _ = images[0].shape
            encoder.bit_rate, encoder.qmax = 2_000_000, 3
            encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            if stream.index == default:
                stream.disposition = av.stream.Disposition.default
        for index in range(max(len(images) for _, images in streams)):
            for stream, (_, images) in zip(added, streams, strict=True):
                if index < len(images):
                    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(images[index]))
                    frame.pts, frame.time_base = index, Fraction(1, 25)
                    container.mux(stream.encode(frame))
        for stream in added:
            container.mux(stream.encode())
    return file.getvalue()


def replayed(data, start_s, end_s):
    return [image for image, _ in Passage(io.BytesIO(data), start_s, end_s).pictures(96)]


def assert_alike(images, expected):
    assert np.shape(images) == np.shape(expected)
    assert np.abs(np.subtract(images, expected, dtype=int)).mean(axis=(1, 2, 3)).max() < 8


@pytest.mark.parametrize("form", ["mp4", "matroska", "asf", "avi"])
def test_still_in_the_first_stream_is_passed_over(form):
    data = mux(form, ("mjpeg", [quarters()]), ("mpeg4", A + B))

    segmenter, shots = segment(data)

    assert ([shot.frames for shot in shots], segmenter.damage) == ([20, 20], None)
    assert_alike(replayed(data, shots[1].start_s, shots[1].end_s), B)


@pytest.mark.parametrize("form", ["mp4", "matroska", "mpegts"])
def test_second_camera_is_reported_but_a_smaller_copy_is_not(form):
    smaller = [image[::2, ::2] for image in A + B]

    two, shots = segment(mux(form, ("mpeg4", A + B), ("mpeg4", C + C[::-1])))
    copy, _ = segment(mux(form, ("mpeg4", A + B), ("mpeg4", smaller)))

    assert [shot.frames for shot in shots] == [20, 20]
    assert "1 more show(s) other footage" in two.damage
    assert (copy.info.width, copy.damage) == (96, None)


def test_default_stream_is_the_main_one_unless_it_is_much_shorter():
    assert_alike(replayed(mux("matroska", ("mpeg4", A), ("mpeg4", B), default=1), 0, 1), B)
    assert_alike(replayed(mux("mp4", ("mpeg4", A[:5]), ("mpeg4", B), default=0), 0, 1), B)


MOVED = {"mpegts_start_pid": "512"}
JOINS = {
    "same PID": [{}, {}, {}],
    "steady clock": [{"output_ts_offset": str(at_s)} for at_s in (5, 5.8, 6.6)],
    "PID moves": [{}, MOVED, {"mpegts_start_pid": "768"}],
    "PID moves and returns": [{}, MOVED, {}],
    "new programme": [{}, *[MOVED | {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "99"}] * 2],
}


@pytest.mark.parametrize("muxers", JOINS.values(), ids=JOINS)
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_joined_transport_streams_are_one_sound_run(muxers, codec):
    parts = zip((A, B, C), muxers, strict=True)
    data = b"".join(encode(images, "mpegts", codec, muxer=muxer) for images, muxer in parts)

    segmenter, shots = segment(data)

    assert [shot.frames for shot in shots] == [20, 20, 20]
    assert [shot.end_s for shot in shots] == pytest.approx([0.8, 1.6, 2.4])
    assert segmenter.damage is None
    assert_alike(replayed(data, 0.6, 2), A[15:] + B + C[:10])


def test_stream_that_begins_late_in_another_codec_is_read_in_one_piece():
    long = list(chain.from_iterable([A, B] * 5))
    data = encode(long, "mpegts", "mpeg2video") + encode(C, "mpegts", muxer=MOVED)

    segmenter, shots = segment(data)

    assert ([shot.frames for shot in shots], segmenter.damage) == ([20] * 11, None)
    assert len(segmenter.parts(2)) == 1
    assert_alike(replayed(data, 8, 9), C)


@pytest.mark.parametrize("codecs", [("mpeg2video", "libx264"), ("libx264", "mpeg2video")])
def test_change_of_codec_under_one_pid_is_reported(codecs):
    data = b"".join(encode(A + B + C, "mpegts", codec) for codec in codecs)

    assert "the rest is not read" in segment(data)[0].damage


def test_lost_transport_packets_are_still_damage():
    data = encode(A + B + C, "mpegts")
    middle = len(data) // 376 * 188

    assert "damaged" in segment(data[:middle] + data[middle + 188 * 6 :])[0].damage


def test_dahua_recording_is_read():
    def record(number, packet):
        extra = bytes([0x80, 0, 96 // 8, 72 // 8, 0x81, 0, 8, 25])
        size, kind = 40 + packet.size, 0xFD if packet.is_keyframe else 0xFC
        date = 24 << 26 | 1 << 22 | 1 << 17 | number // 25
        header = struct.pack("<4sB3x3IHBx", b"DHAV", kind, number, size, date, number * 40, 8)
        return header + extra + bytes(packet) + struct.pack("<4sI", b"dhav", size)

    with av.open(io.BytesIO(encode(A + B + C, "h264", options={"bf": "0"}))) as raw:
        data = b"".join(record(*each) for each in enumerate(raw.demux()) if each[1].size)

    segmenter, shots = segment(data)

    assert why_not_footage(io.BytesIO(data)) is segmenter.damage is None
    assert [shot.end_s for shot in shots] == pytest.approx([0.8, 1.6, 2.4])
    assert_alike(replayed(data, 1.6, 2.4), C)


def test_what_the_container_crops_off_is_not_shown():
    framed = np.pad(quarters(96, 72), [(12, 12), (48, 48), (0, 0)])

    def set_up(stream):
        stream.codec_context.pix_fmt = "yuv422p10le"

    data = bytearray(encode([framed] * 2, "mov", "v210", set_up=set_up))
    at = data.rindex(b"clap") + 4
    data[at : at + 16] = struct.pack(">4I", 96, 1, 72, 1)

    segmenter, [shot] = segment(data)

    assert (segmenter.info.width, segmenter.info.height) == (96, 72)
    assert shot.views["keyframe"][2, 2].astype(int) == pytest.approx(RED, abs=6)
    assert_alike(replayed(data, 0, 1), [quarters(96, 72)] * 2)


def with_alpha(form, codec, pixels, alpha, turns=0):
    def set_up(stream):
        stream.codec_context.pix_fmt = pixels
        if turns:
            stream.set_display_rotation(90 * turns)

    return encode([np.dstack([plain(RED, 1)[0], alpha])] * 2, form, codec, set_up=set_up)


@pytest.mark.parametrize(
    ("form", "codec", "pixels"),
    [
        ("mov", "prores_ks", "yuva444p10le"),
        ("mov", "qtrle", "argb"),
        ("webm", "libvpx-vp9", "yuva420p"),
        ("avi", "png", "rgba"),
        ("apng", "apng", "rgba"),
    ],
)
def test_transparency_in_video_is_white(form, codec, pixels):
    alpha = np.array([[255, 0], [128, 255]], np.uint8).repeat(36, 0).repeat(48, 1)
    shown = np.array([[RED, (255, 255, 255)], [(227, 142, 142), RED]])
    data = with_alpha(form, codec, pixels, alpha)

    assert corners(segment(data)[1][0].views["keyframe"]) == pytest.approx(shown, abs=6)
    assert corners(replayed(data, 0, 1)[0]) == pytest.approx(shown, abs=6)


def test_transparent_video_is_still_turned_upright():
    data = with_alpha("mov", "qtrle", "argb", np.full((72, 96), 128, np.uint8), turns=1)

    assert segment(data)[0].info.width == 72


def test_unused_alpha_channel_of_an_avi_hides_nothing():
    data = with_alpha("avi", "rawvideo", "bgra", np.zeros((72, 96), np.uint8))

    assert_alike(replayed(data, 0, 1), plain(RED, 2))
