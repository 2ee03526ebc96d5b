import gzip
import io
import sqlite3
import struct
import tarfile
import zipfile
from contextlib import closing
from functools import cache

import av
import numpy as np
import PIL.Image
import pytest

from shotrank.media import kinds
from shotrank.media.clock import StreamClock
from shotrank.media.images import encode_view
from shotrank.media.recording import Recorder
from tests.media.footage import encode, photo, quarters, scene, segment, silence

PICTURE = PIL.Image.fromarray(quarters())


@cache
def video(form="mpegts", codec="libx264"):
    return encode(scene(1, 30), form, codec)


def why(data):
    return kinds.why_not_footage(io.BytesIO(data))


@pytest.mark.parametrize(
    "form", ["mp4", "mov", "matroska", "avi", "flv", "asf", "mpegts", "vob", "h264", "nut"]
)
def test_video_is_footage_even_when_cut_short(form):
    assert why(video(form)) is None
    assert why(video(form)[:1500]) is None


@pytest.mark.parametrize("form", ["mpegts", "vob"])
def test_broadcast_formats_may_start_anywhere(form):
    data = video(form, "mpeg2video")

    assert why(data[100:] + data) is None


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"])
def test_photo_is_footage(form):
    assert why(photo(PICTURE, form)) is None


def test_other_files_are_not_footage_even_if_they_hold_some():
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.ts", video())
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        entry = tarfile.TarInfo("a.ts")
        entry.size = len(video())
        archive.addfile(entry, io.BytesIO(video()))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE clips AS SELECT ?", [video()])
        database = db.serialize()
    texts = ["1\n00:00:01,000 --> 00:00:02,000\nHi\n", "G" * 999, "BMW\n", "The free one", "GIF89a"]
    random = np.random.default_rng(0)

    for data in [
        *(text.encode(coding) for text in texts for coding in ("utf-8", "utf-16")),
        *(b"\0" + random.bytes(size) for size in (3, 3000, 300_000)),
        *(zipped.getvalue(), tarred.getvalue(), gzip.compress(video(), 0), database),
        *(photo(PICTURE, "PDF"), bytes(10_000), b"\0\0\0\1" * 1000),
    ]:
        assert why(data) == kinds.NOT_FOOTAGE, data[:20]


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        ("mp4", "aac"),
        ("matroska", "flac"),
        ("ogg", "libopus"),
        ("asf", "mp2"),
        ("mpegts", "mp2"),
        ("adts", "aac"),
        ("wav", "pcm_s16le"),
    ],
)
def test_sound_is_told_from_video_in_the_same_container(form, codec):
    assert why(silence(form, codec)) == kinds.SOUND


def test_reasons_name_what_is_not_read():
    assert why(b"") == "empty"
    assert why(b"#EXTM3U\na.ts\n") == "a playlist"
    assert why(b"\xff\x0a\x7a\x07" + bytes(99)) == "JPEG XL, which is not read"


def tiff(tags):
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items())]
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(entries) + bytes(4)


RAW_FILES = {
    "DNG": photo(PICTURE, "TIFF", tiffinfo={50706: b"\1\4\0\0"}),
    "NEF": tiff({254: 1, 256: 160, 257: 120, 330: 8}),
    "PEF": tiff({256: 640, 257: 480, 262: 32803}),
    "CR2": b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
    "CR3": video("mp4")[:8] + b"crx " + video("mp4")[12:],
    "RAF": b"FUJIFILMCCD-RAW " + photo(PICTURE, "JPEG"),
}


@pytest.mark.parametrize("name", RAW_FILES)
def test_raw_photo_is_named_as_one(name):
    assert why(RAW_FILES[name]) == kinds.RAW


def test_segment_of_a_live_recording_is_not_footage():
    with av.open(io.BytesIO(video())) as stream:
        recorder, clock = Recorder(stream.streams[0], None), StreamClock(25)
        for packet in stream.demux():
            if packet.size and clock.restamp(packet, True, 0):
                recorder.add(packet)

        assert why(recorder.take().data) == kinds.BLOB


def test_pack_of_views_is_not_a_photo():
    jpegs = [encode_view(view) for view in segment(video())[1][0].views.values()]

    assert why(b"".join(jpegs)) == kinds.BLOB
    assert why(jpegs[0]) is None


def test_awkward_files_are_footage_unless_they_are_sound(outside):
    for path in (outside / "data/awkward").iterdir():
        other = kinds.NOT_FOOTAGE if path.suffix == ".csv" else None
        assert why(path.read_bytes()) == (kinds.SOUND if "audio" in path.name else other), path
