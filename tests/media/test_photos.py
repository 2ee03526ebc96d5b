"""Photos that move, have pages, are deep, or are huge."""

import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags, ImageOps, PngImagePlugin

from shotrank.errors import UnreadableMediaError
from shotrank.media import photos, strips
from shotrank.media.replay import Passage
from tests.media.footage import corners, encode, photo, quarters, scene, segment
from tests.media.test_kinds import RAW_FILES

PICTURE = PIL.Image.fromarray(quarters())
GREY = np.asarray(PICTURE.convert("L"))


def keyframe(data):
    return segment(data)[1][0].views["keyframe"]


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "AVIF", "MJPEG"])
def test_animation_is_a_video(form):
    images = scene(1, 15, speed=1) + scene(2, 15, speed=1)
    first, *rest = map(PIL.Image.fromarray, images)
    if form == "MJPEG":
        data = b"".join(photo(each, "JPEG") for each in [first, *rest])
    else:
        data = photo(first, form, save_all=True, append_images=rest, duration=40, loop=0)

    segmenter, shots = segment(data)
    [(last, _)] = Passage(io.BytesIO(data), 1.16, 1.2).pictures(96)

    assert ([shot.frames for shot in shots], segmenter.damage) == ([15, 15], None)
    assert shots[-1].end_s == pytest.approx(1.2)
    assert cv2.absdiff(last, images[-1]).mean() < 6


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "AVIF"])
def test_transparency_in_an_animation_is_white(form):
    images = [PIL.Image.new("RGBA", (64, 48)) for _ in range(3)]
    for number, image in enumerate(images):
        image.paste((0, 0, 0, 255), (0, 0, 30 + number, 48))

    segmenter, [shot] = segment(
        photo(images[0], form, save_all=True, append_images=images[1:], duration=100)
    )

    assert (shot.frames, segmenter.damage) == (3, None)
    assert corners(shot.views["keyframe"])[0, :, 0] == pytest.approx([0, 255], abs=3)


def test_heif_sequence_is_a_video():
    data = encode(scene(1, 5), "mp4", "libx265", options={"x265-params": "log-level=none"})

    _, [shot] = segment(data[:8] + b"msf1\0\0\0\0hevcmsf1" + data[24:])

    assert shot.frames == 5


@pytest.mark.parametrize("form", ["TIFF", "MPO", "HEIF"])
def test_further_pictures_are_reported(form):
    data = photo(PICTURE, form, save_all=True, append_images=[PICTURE.rotate(180)] * 2)

    segmenter, [shot] = segment(data)

    assert "one of the file's 3 pictures" in segmenter.damage
    assert corners(shot.views["keyframe"]) == pytest.approx(corners(quarters()), abs=8)


def test_previews_are_neither_read_nor_reported():
    preview, main = PICTURE.reduce(4), PICTURE.copy()
    main.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 0}}
    marked = {ExifTags.Base.NewSubfileType: 1}

    for data in (
        photo(preview, "TIFF", save_all=True, append_images=[main], tiffinfo=marked),
        photo(PICTURE, "MPO", save_all=True, append_images=[preview]),
    ):
        segmenter, _ = segment(data)
        assert (segmenter.info.width, segmenter.damage) == (128, None)


@pytest.mark.parametrize("name", RAW_FILES)
def test_preview_of_a_raw_photo_does_not_pass_for_it(name):
    with pytest.raises(UnreadableMediaError, match="RAW photo, which is not read; export"):
        segment(RAW_FILES[name])


@pytest.mark.parametrize(
    ("kind", "gain"),
    [
        *(("float32", gain) for gain in (1 / 255, 1, 257)),
        *(("uint16", gain) for gain in (4, 16, 64, 257)),
        ("int32", 1 << 23),
    ],
)
@pytest.mark.parametrize("picture", [GREY, quarters()], ids=["grey", "colour"])
def test_deep_tiff_is_as_bright_as_its_picture(picture, kind, gain):
    data = cv2.imencode(".tif", picture.astype(kind) * np.array(gain, kind))[1].tobytes()
    if picture.ndim == 3 and kind != "uint16":
        with pytest.raises(UnreadableMediaError, match="TIFF"):
            segment(data)
    else:
        assert keyframe(data).mean() == pytest.approx(picture.mean(), abs=2)


def test_tiff_of_measurements_spans_black_to_white():
    values = GREY.astype(np.float32) - 100
    values[0, 0] = np.nan

    shown = corners(keyframe(photo(PIL.Image.fromarray(values), "TIFF")))

    assert (shown.min(), shown.max()) == (0, 255)


@pytest.mark.parametrize("form", ["HEIF", "AVIF", "PNG"])
def test_hdr_photo_is_tone_mapped(form):
    # In PQ, 148 is paper white and 97 is an eighth of it.
    image = PIL.Image.fromarray(np.array([[148, 97]], np.uint8).repeat(32, 0).repeat(32, 1))
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, 16, 0, 1]))
    tags = {"color_primaries": 9, "transfer_characteristics": 16, "save_nclx_profile": True}
    data = photo(image.convert("RGB"), form, pnginfo=chunks, **tags)
    data = data.replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0\x10")

    assert corners(keyframe(data))[0, :, 1] == pytest.approx([224, 101], abs=6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["RGB", "LA"])
def test_strips_give_the_pixels_of_the_whole(orientation, mode, monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 20_000)
    monkeypatch.setattr(photos, "_STREAMED_PIXELS", 0 if orientation % 2 else 10**9)
    image = PIL.Image.fromarray(scene(1, 1, size=(2001, 101))[0]).convert(mode)
    image.getexif()[ExifTags.Base.Orientation] = orientation

    found = keyframe(photo(image, "PNG", exif=image.getexif(), compress_level=1))

    whole = ImageOps.exif_transpose(image).convert("RGB")
    assert np.array_equal(found, whole.resize(found.shape[1::-1], reducing_gap=3))


def test_huge_png_is_never_held_whole(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    side, packer = 10_900, zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 4 * side)) for _ in range(side)) + packer.flush()
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 6, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND")
    (tmp_path / "huge.png").write_bytes(data)
    script = (
        "from shotrank.media.photos import read_photo;"
        "assert read_photo(open('huge.png', 'rb')).keyframe.min() == 255;"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )

    peak_kb = int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert peak_kb < 400_000
    with pytest.raises(UnreadableMediaError, match="truncated"):
        segment(data[:50_000])
