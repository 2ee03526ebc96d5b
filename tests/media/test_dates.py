import time
from datetime import UTC, datetime

import av
import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import IFD, Base

from shotrank.dates import AmbiguousDateError, read_date
from shotrank.media.segment import Segmenter

MORNING = "2019-06-14T08:30:05Z"
CODECS = {"mxf": "mpeg2video", "dv": "dvvideo", "avi": "mpeg4"}


@pytest.fixture(autouse=True)
def _in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        read_date.cache_clear()
        yield
    time.tzset()
    read_date.cache_clear()


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def write_tagged(path, **tags):
    codec = CODECS.get(path.suffix[1:], "libx264")
    options = {"movflags": "use_metadata_tags"} if path.suffix == ".mov" else {}
    with av.open(path, "w", options=options) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, 25)
        width, height = (720, 576) if codec == "dvvideo" else (64, 48)
        stream.codec_context.width, stream.codec_context.height = width, height
        image = np.zeros((height, width, 3), np.uint8)
        for frame in [*(av.VideoFrame.from_ndarray(image) for _ in range(3)), None]:
            container.mux(stream.encode(frame))
    return path


def recorded(path):
    with path.open("rb") as file, Segmenter(file) as segmenter:
        return segmenter.info.recorded_at


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        *(
            (f"a.{it}", {"creation_time": MORNING}, "2019-06-14 08:30:05")
            for it in ("mp4", "mkv", "mxf")
        ),
        ("a.dv", {"creation_time": MORNING}, "2019-06-14 13:30:05"),  # It keeps no zone.
        (
            "a.mov",
            {
                "creation_time": MORNING,
                "com.apple.quicktime.creationdate": "2018-01-02T03:04:05+0900",
            },
            "2018-01-01 18:04:05",
        ),
        ("a.mkv", {"creation_time": MORNING, "DATE_RECORDED": "1987-06-14"}, "1987-06-14 17:00"),
        ("a.avi", {"date": "1999-12-31"}, "1999-12-31 17:00"),
        ("a.mp4", {"creation_time": MORNING, "date": "2019"}, "2019-06-14 08:30:05"),
        ("a.mp4", {"creation_time": MORNING, "date": "summer"}, "2019-06-14 08:30:05"),
        *((f"a.{it}", {}, None) for it in ("mp4", "mkv", "mxf", "dv", "avi")),
        *(
            ("a.avi", {"date": it}, None)
            for it in (
                "1904-01-01T00:00:00Z",
                "1970-01-01T00:04:10Z",
                "2001-01-01T00:00:00Z",
                "0000-00-00 00:00:00",
                "2999-01-01",
                "03/05/1987",
            )
        ),
    ],
)
def test_a_video_is_dated_by_its_tags(tmp_path, name, tags, expected):
    assert recorded(write_tagged(tmp_path / name, **tags)) == utc(expected)


def test_avchd_is_dated_by_its_first_frame(tmp_path):
    packs = "02 18 2a201906 19 14000000"  # Five hours behind UTC, at a time that needs an escape.
    message = bytes.fromhex(f"17ee8c60f84d11d98cd60800200c9a66 4d44504d {packs}")
    unit = b"\0\0\0\1\6\5" + bytes([len(message)]) + message[:-1] + b"\3\0\x80"
    plain = write_tagged(tmp_path / "plain.h264")
    (path := tmp_path / "a.h264").write_bytes(unit + plain.read_bytes())

    assert recorded(path) == utc("2019-06-14 05:00")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tif"])
@pytest.mark.parametrize(
    ("taken", "zone", "expected"),
    [
        ("2019:06:14 08:30:05", "+02:00", "2019-06-14 06:30:05"),
        ("2019:06:14 08:30:05", "   :  ", "2019-06-14 13:30:05"),
        ("0000:00:00 00:00:00", "", "2021-01-01 17:00:00"),
    ],
)
def test_a_photo_is_dated_by_its_exif(tmp_path, suffix, taken, zone, expected):
    exif = PIL.Image.Exif()
    exif[Base.DateTime] = "2021:01:01 12:00:00"
    exif[IFD.Exif] = {Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: zone}
    PIL.Image.new("RGB", (64, 48)).save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())

    assert recorded(path) == utc(expected)


@pytest.mark.parametrize(
    ("text", "known"),
    [
        *(
            (it, "1987-06-14")
            for it in (
                "1987-06-14",
                "1987/6/14",
                "19870614",
                "14/06/1987",
                "6/14/87",
                "14.06.1987",
                "14 June 1987",
                "Sunday, June 14th, 1987",
                "14-Jun-87",
                "1987年6月14日",
            )
        ),
        ("1987-03-05", "1987-03-05"),
        ("5 March 1987", "1987-03-05"),
        ("05/05/65", "1965-05-05"),
        ("June 1987", "1987-06"),
        ("1987-06", "1987-06"),
        ("1987", "1987"),
        ("1987-06-14 6:30 pm", "1987-06-14T18:30:00"),
    ],
)
def test_dates_are_read_as_people_write_them(text, known):
    assert read_date(text).known == known


@pytest.mark.parametrize(
    "text",
    [
        *("", "unknown", "c. 1987", "1980s", "1987-1989", "1987-88", "14 June", "12", "31942"),
        *("870614", "1987-02-30", "1987-06-14 18:30 CST", "9" * 30, "1987-06-14 1:00+99:00", "87"),
    ],
)
def test_what_is_no_date_is_not_guessed(text):
    with pytest.raises(ValueError, match=r".*") as raised:
        read_date(text)
    assert not isinstance(raised.value, AmbiguousDateError)


@pytest.mark.parametrize("text", ["03/05/1987", "3.5.87", "03-05-1987 10:00"])
def test_a_day_that_may_be_the_month_needs_an_order(text):
    with pytest.raises(AmbiguousDateError):
        read_date(text)
    assert [read_date(text, it).known[5:10] for it in ("day-first", "month-first")] == [
        "05-03",
        "03-05",
    ]
