"""The clips that an editor gets, and what is read of their sources' headers."""

import io
import struct
import zipfile
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from shotrank.media import soundtrack
from shotrank.media.clips import write_subclip
from shotrank.media.replay import Passage
from shotrank.media.video import Video
from tests.formats.footage import (
    BEEP_S,
    beep_time_s,
    excerpt,
    read_numbered,
    read_tones,
    write_numbered,
    write_tape,
)
from tests.media.footage import encode

NTSC = Fraction(30000, 1001)


@pytest.fixture
def cut(export, tmp_path):
    def clip_of(*arguments, **fields):
        with zipfile.ZipFile(export("clips", [excerpt(*arguments, **fields)])) as archive:
            return Path(archive.extract(archive.namelist()[0], tmp_path))

    return clip_of


def info_of(data):
    with closing(Video(io.BytesIO(data))) as video:
        return video.info


@pytest.mark.parametrize(
    ("suffix", "layouts", "tones"),
    [
        ("mxf", ["mono"] * 8, [[n] for n in range(1, 9)]),
        ("mov", ["stereo", "mono", "stereo"], [[1, 2], [3], [4, 5]]),
        ("mov", ["5.1"], [[n] for n in range(1, 7)]),
        ("mkv", ["hexadecagonal"], [[n] for n in range(1, 17)]),
    ],
)
def test_clip_keeps_every_channel_apart(cut, tmp_path, suffix, layouts, tones):
    source = write_tape(tmp_path / f"a.{suffix}", layouts, seconds=1)

    clip = cut(source, (10, 20))

    assert read_numbered(clip)[0] == list(range(10, 20))
    assert read_tones(clip) == tones
    assert sum(info_of(source.read_bytes()).header["channels"]) == tones[-1][-1]


def test_surround_stays_one_track(cut, tmp_path):
    source = write_tape(tmp_path / "a.ts", ["5.1(side)", "stereo"], seconds=1, codec="ac3")

    surround, stereo = read_tones(cut(source, (10, 20)))

    assert (surround[:3], surround[4:], stereo) == ([1, 2, 3], [5, 6], [7, 8])


@pytest.mark.parametrize(
    ("rate", "embedded", "expected"),
    [
        (25, None, "00:00:00:10"),
        (25, "23:59:59:20", "00:00:00:05"),
        (NTSC, "00:00:59;25", "00:01:00;07"),
        (10, "01:00:00:4", "01:00:01:04"),  # FFmpeg writes one digit at such a rate.
        (240, "01:00:00:105", "01:00:00:115"),
    ],
)
def test_clip_has_the_timecode_of_its_first_frame(cut, tmp_path, rate, embedded, expected):
    source = write_tape(tmp_path / "a.mov", [], rate, seconds=15 / rate)

    info = info_of(cut(source, (10, 15), rate, start_timecode=embedded).read_bytes())

    assert info.start_timecode == expected


@pytest.mark.parametrize("suffix", ["mov", "mxf"])
def test_timecode_that_counts_frame_pairs_is_read_in_frames(tmp_path, suffix):
    tags = {"timecode": "10:00:00:40", "reel_name": "TAPE 7"}
    data = write_tape(tmp_path / f"a.{suffix}", [], 50, seconds=0.2, **tags).read_bytes()
    if suffix == "mov":  # The description's duration of a frame and frames a second; the sample.
        at = data.rindex(b"tmcd") + 24
        doubled = 2 * int.from_bytes(data[at : at + 4])
        halved = data[:at] + struct.pack(">IB", doubled, 25) + data[at + 5 :]
        halved = halved.replace((1_800_040).to_bytes(4), (900_020).to_bytes(4))
    else:
        halved = data.replace(b"\x15\x02\x00\x02\x00\x32", b"\x15\x02\x00\x02\x00\x19")
        halved = halved.replace((1_800_040).to_bytes(8), (900_020).to_bytes(8))

    with av.open(io.BytesIO(halved)) as container:
        assert (container.metadata | container.streams[0].metadata)["timecode"] == "10:00:00:20"
    for info in map(info_of, (data, halved)):
        assert (info.start_timecode, info.header["reel"]) == ("10:00:00:40", "TAPE 7")


@pytest.mark.parametrize(("order", "height"), [("tt", 96), ("bb", 98)])
def test_clip_of_interlaced_footage_keeps_both_fields_and_their_order(tmp_path, order, height):
    images = np.full((6, height, 128, 3), 40, np.uint8)
    images[:, ::2] = (200, 60, 60)  # Two fields that have nothing in common.
    with av.open(str(source := tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("prores_ks", 25, {"flags": "+ildct"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 128, height, "yuv422p10le"
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add("buffer", f"video_size=128x{height}:pix_fmt=rgb24:time_base=1/25"),
            graph.add("setfield", f"{order[0]}ff"),
            graph.add("buffersink"),
        ).configure()
        for image in images:
            graph.push(av.VideoFrame.from_ndarray(image, "rgb24"))
            container.mux(stream.encode(graph.pull()))
        container.mux(stream.encode())

    with source.open("rb") as file:
        write_subclip(Passage(file, 0.04, 0.2), tmp_path / "clip.mp4", None)

    with av.open(str(tmp_path / "clip.mp4")) as clip:
        frames = list(clip.decode(video=0))
        assert clip.streams.video[0].codec_context.field_order == {"tt": 2, "bb": 3}[order]
    assert [frame.interlaced_frame for frame in frames] == [True] * 4
    luma = frames[2].to_ndarray(format="gray")[:height].astype(int)
    assert (luma[::2] - luma[1::2]).min() > 35
    plane = frames[2].planes[2]
    red = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[8:40, :64].astype(int)
    assert (red[::2] - red[1::2]).min() > 40


@pytest.mark.parametrize("turns", [0, 1])
def test_clip_is_upright_with_square_pixels_and_true_colours(tmp_path, turns):
    def set_up(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90 * turns)

    data = encode([np.full((96, 128, 3), (30, 180, 60), np.uint8)] * 3, "mov", set_up=set_up)

    write_subclip(Passage(io.BytesIO(data), 0, 0.1), tmp_path / "clip.mp4", None)

    with av.open(str(tmp_path / "clip.mp4")) as clip:
        frame = next(clip.decode(video=0))
        assert clip.streams.video[0].sample_aspect_ratio in (None, 0, 1)
    assert ((frame.width, frame.height), frame.rotation) == ([(192, 96), (96, 192)][turns], 0)
    assert frame.to_ndarray(format="rgb24")[40, 40] == pytest.approx((30, 180, 60), abs=5)


def test_sound_of_a_long_passage_is_held_a_little_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(soundtrack, "_AHEAD_S", 1)
    source, held = write_numbered(tmp_path / "a.mp4", audio="aac", seconds=12), []
    get = soundtrack.Soundtrack.get
    monkeypatch.setattr(
        soundtrack.Soundtrack,
        "get",
        lambda it, *span: held.append(len(it.seconds)) or get(it, *span),
    )

    with source.open("rb") as file:
        write_subclip(Passage(file, 0.4, 12), tmp_path / "clip.mp4", None)

    assert 0 < max(held) <= 5
    assert beep_time_s(tmp_path / "clip.mp4") == pytest.approx(BEEP_S - 0.4, abs=0.005)
