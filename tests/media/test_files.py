import csv
import errno
import io
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags

from shotrank.errors import UnreadableMediaError
from shotrank.media import decode, photos
from shotrank.media.segment import Segmenter
from tests.media.footage import (
    boundaries,
    corners,
    encode,
    photo,
    quarters,
    scene,
    segment,
    silence,
)

FOOTAGE = scene(1, 50) + scene(2, 50) + scene(3, 50)


def keyframe(data):
    return segment(data)[1][0].views["keyframe"]


def test_awkward_files_have_their_expected_size_frames_and_duration(outside):
    folder = outside / "data/awkward"
    with (folder / "expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    for row in rows:
        data = (folder / row["file"]).read_bytes()
        if row["frames"] == "0":
            with pytest.raises(UnreadableMediaError, match="audio only"):
                segment(data)
            continue
        segmenter, shots = segment(data)
        found = segmenter.info.width, segmenter.info.height, sum(shot.frames for shot in shots)
        columns = "display_width", "display_height", "frames"
        assert found == tuple(int(row[column]) for column in columns), row["file"]
        assert round(shots[-1].end_s, 3) == float(row["duration_s"] or 0), row["file"]
        assert segmenter.damage is None, row["file"]


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        ("avi", "libx264"),
        ("avi", "mpeg4"),
        ("flv", "flv"),
        ("h264", "libx264"),
        ("mpeg", "mpeg2video"),
        ("mpegts", "libx264"),
        ("asf", "wmv2"),
    ],
)
def test_containers_agree_on_frames_and_times(form, codec):
    segmenter, shots = segment(encode(FOOTAGE, form, codec))

    assert [shot.frames for shot in shots] == [50, 50, 50]
    assert [shot.end_s for shot in shots] == pytest.approx([2, 4, 6])
    assert (segmenter.info.frame_rate, segmenter.damage) == (25, None)


def test_times_come_from_timestamps_and_start_at_zero():
    stamps = [*range(100, 130), *range(130, 220, 3)]

    _, shots = segment(encode(scene(1, 45) + scene(2, 15), "matroska", stamps=stamps))

    assert [shot.start_s for shot in shots] == pytest.approx([0, 3])


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_video_is_turned_upright(turns, mirrored):
    data = encode([quarters()] * 2, set_up=lambda s: s.set_display_rotation(90 * turns, mirrored))
    shown = np.rot90(quarters(), turns)[:, :: -1 if mirrored else 1]

    segmenter, [shot] = segment(data)

    assert (segmenter.info.height, segmenter.info.width) == shown.shape[:2]
    assert corners(shot.views["keyframe"]) == pytest.approx(corners(shown), abs=6)


def test_pixels_are_made_square_and_the_timecode_is_read():
    def set_up(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.metadata["timecode"] = "10:00:00:05"

    segmenter, [shot] = segment(encode([quarters()] * 2, "mov", set_up=set_up))

    assert (segmenter.info.width, segmenter.info.start_timecode) == (192, "10:00:00:05")
    assert shot.views["keyframe"].shape == (160, 320, 3)


@pytest.mark.parametrize("form", ["matroska", "avi", "flv"])
def test_truncated_video_keeps_its_good_shots(form):
    data = encode(FOOTAGE, form)

    segmenter, shots = segment(data[: len(data) * 2 // 3])

    assert shots[0].frames == 50
    assert "cut short" in segmenter.damage
    assert f"ends at {shots[-1].end_s:.1f} s of 6." in segmenter.damage


def test_damaged_video_keeps_the_shots_on_both_sides():
    data = bytearray(encode(FOOTAGE))
    middle = len(data) * 2 // 5
    data[middle : middle + 600] = bytes(600)

    segmenter, shots = segment(data)

    assert (shots[0].frames, shots[-1].frames) == (50, 50)
    assert shots[-1].end_s == pytest.approx(6)
    assert "damaged frame" in segmenter.damage


@pytest.mark.parametrize(
    "form", ["mp4", "matroska", "mpegts", "avi", "JPEG", "PNG", "TIFF", "HEIF"]
)
def test_random_damage_gives_shots_or_a_plain_error(form, tmp_path):
    is_photo = form.isupper()
    sound = (
        photo(PIL.Image.fromarray(FOOTAGE[0]), form) if is_photo else encode(FOOTAGE[40:60], form)
    )
    random, path = np.random.default_rng(0), tmp_path / "damaged"
    for _ in range(20):
        data = np.frombuffer(sound, np.uint8).copy()
        data[random.integers(len(data), size=12)] = random.integers(256, size=12)
        path.write_bytes(data[: random.integers(len(data) // 2, 2 * len(data))])
        try:
            with path.open("rb") as file, Segmenter(file) as segmenter:
                shots = list(segmenter.shots())
        except UnreadableMediaError:
            continue
        assert shots
        assert all(shot.end_s > shot.start_s or is_photo for shot in shots)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (bytes, "empty"),
        (lambda: b"Shot list, reel 4\n" * 50, "not a video or a photo"),
        (silence, "audio only"),
        (lambda: encode(FOOTAGE)[:2000], "partly copied"),
        (lambda: photo(PIL.Image.fromarray(FOOTAGE[0]), "PNG")[:2000], "photo is damaged"),
    ],
)
def test_unreadable_file_names_its_cause(make, cause):
    with pytest.raises(UnreadableMediaError, match=cause):
        segment(make())


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlist_does_not_open_the_files_that_it_names(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(encode(FOOTAGE, "mpegts"))
    (tmp_path / "list.m3u8").write_text(script)

    with (
        (tmp_path / "list.m3u8").open("rb") as file,
        pytest.raises(UnreadableMediaError, match="playlist"),
    ):
        Segmenter(file)


def test_oversized_frames_are_refused_from_the_header():
    with pytest.raises(UnreadableMediaError, match=f"too large.*{decode.MAX_FRAME_PIXELS:,}"):
        segment(b"YUV4MPEG2 W12000 H9000 F25:1 C420\nFRAME\n" + bytes(1000))


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_oversized_photos_are_refused_from_the_header(side):
    data = bytearray(photo(PIL.Image.fromarray(quarters()), "JPEG"))
    size_at = data.index(b"\xff\xc0") + 5
    data[size_at : size_at + 4] = side.to_bytes(2) * 2

    with pytest.raises(UnreadableMediaError, match=f"too large.*{photos.MAX_PHOTO_PIXELS:,}"):
        segment(data)


class FailingFile(io.BytesIO):
    """Storage that goes away after some reads."""

    def __init__(self, data, good_reads):
        super().__init__(data)
        self.good_reads = good_reads

    def read(self, size=-1):
        self.good_reads -= 1
        if self.good_reads < 0:
            raise OSError(errno.EIO, "storage is away")
        return super().read(min(size, 2048))


@pytest.mark.parametrize("form", ["mp4", "mpegts", "PNG"])
def test_failure_of_the_storage_is_not_blamed_on_the_file(form, capfd):
    data = photo(PIL.Image.fromarray(FOOTAGE[0]), form) if form == "PNG" else encode(FOOTAGE, form)
    counter = FailingFile(data, 10_000)
    list(Segmenter(counter).shots())

    for good_reads in np.linspace(0, 10_000 - counter.good_reads - 1, 12).astype(int):
        with pytest.raises(OSError, match="storage is away"):
            list(Segmenter(FailingFile(data, good_reads)).shots())

    assert boundaries(segment(encode(FOOTAGE))[1]) == [50, 100]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_photo_is_one_upright_shot_with_only_a_keyframe(form):
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = PIL.Image.fromarray(np.rot90(quarters(800, 600)))

    segmenter, [shot] = segment(photo(sideways, form, exif=exif.tobytes()))

    assert (segmenter.info.width, segmenter.info.height) == (800, 600)
    assert (shot.frames, shot.start_s, shot.end_s, list(shot.views)) == (1, 0, 0, ["keyframe"])
    assert shot.views["keyframe"].shape == (240, 320, 3)
    assert corners(shot.views["keyframe"]) == pytest.approx(corners(quarters()), abs=8)


@pytest.mark.parametrize(("mode", "form"), [("CMYK", "JPEG"), ("P", "GIF"), ("RGB", "BMP")])
def test_photo_keeps_its_colours(mode, form):
    image = PIL.Image.fromarray(quarters()).convert(mode, palette=PIL.Image.Palette.ADAPTIVE)

    assert corners(keyframe(photo(image, form))) == pytest.approx(corners(quarters()), abs=8)


def test_sixteen_bit_grey_is_scaled_and_transparency_is_white():
    grey = PIL.Image.fromarray(np.array([[0x4000, 7]], np.uint16).repeat(8, 0).repeat(8, 1))
    clear = PIL.Image.new("RGBA", (8, 8))

    assert corners(keyframe(photo(grey, "PNG", transparency=7)))[0, :, 0].tolist() == [64, 255]
    assert keyframe(photo(clear, "PNG")).min() == 255
