"""When a file says that it was recorded."""

import re
from collections import ChainMap
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import PIL.Image
from av.container import InputContainer
from PIL.ExifTags import IFD, Base

from shotrank.dates import Dated, read_date

# What a camera or a person states comes before what any program stamps on the files it writes.
_TAGS = (
    "com.apple.quicktime.creationdate",
    "date_recorded",
    "date",
    "creation_time",
    "modification_date",  # MXF's only one.
)
_EXIF_TAGS = (
    (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
    (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
    (Base.DateTime, Base.OffsetTime),
)
_DAY = timedelta(days=1)
_EPOCHS = [datetime(year, 1, 1, tzinfo=UTC) for year in (1900, 1904, 1970, 1980)]
"""A clock that was never set counts from one of these."""
_ZEROS = "2000-01-01T00:00:00", "2001-01-01T00:00:00"
"""Or from these, but much was really filmed in the hours after them."""

_DV_BLOCK, _DV_DATE, _DV_TIME = 80, 0x62, 0x63
_AVCHD_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_AVCHD_DATE = re.compile(rb".(?:.{5})*?\x18(.)(...)\x19(....)", re.DOTALL)


def of_video(container: InputContainer, codec: str, first_packet: bytes) -> datetime | None:
    """DV and AVCHD hold the camcorder's date in their frames, which beats that of a capture."""
    levels = container.metadata, *(stream.metadata for stream in container.streams)
    tags = ChainMap(*({name.lower(): it for name, it in level.items()} for level in levels))
    in_frame = _in_dv if codec == "dvvideo" else _in_avchd
    return _best([in_frame(first_packet), *(tags.get(name, "") for name in _TAGS)])


def of_photo(exif: PIL.Image.Exif) -> datetime | None:
    tags = dict(exif)
    with suppress(Exception):  # Pillow has no error class for damaged EXIF.
        tags |= exif.get_ifd(IFD.Exif)

    def text(tag: int) -> str:
        return str(tags.get(tag, "")).strip("\0 :")  # What is unknown is left blank.

    return _best(f"{text(time)}{text(zone) or text(Base.OffsetTime)}" for time, zone in _EXIF_TAGS)


def _best(texts: Iterable[str]) -> datetime | None:
    """The first true date, made more exact by any later one that agrees with it."""
    best = None
    for dated in filter(None, map(_unless_placeholder, texts)):
        if best is None or (dated.known != best.known and dated.known.startswith(best.known)):
            best = dated
    return best.at if best else None


def _unless_placeholder(text: str) -> Dated | None:
    try:
        dated = read_date(text) if text else None
    except ValueError:
        return None
    if not dated or dated.known in _ZEROS or dated.at > datetime.now(UTC) + _DAY:
        return None
    is_epoch = any(abs(dated.at - epoch) <= _DAY for epoch in _EPOCHS)
    return None if is_epoch and dated.known != "1980" else dated


def _in_dv(frame: bytes) -> str:
    """Blocks 3 to 5 hold packs of five bytes, in which two hex digits spell a decimal number."""
    starts = (block * _DV_BLOCK + at for block in (3, 4, 5) for at in range(3, 78, 5))
    packs = {frame[at]: frame[at + 2 : at + 5] for at in starts if at + 5 <= len(frame)}
    if _DV_DATE not in packs:
        return ""
    day, month, year = packs[_DV_DATE]
    century = 19 if year >= 0x70 else 20
    date = f"{century}{year:02x}-{month & 0x1F:02x}-{day & 0x3F:02x}"
    second, minute, hour = packs.get(_DV_TIME, b"\xff\xff\xff")
    if hour == 0xFF:
        return date
    return f"{date} {hour & 0x3F:02x}:{minute & 0x7F:02x}:{second & 0x7F:02x}"


def _in_avchd(frame: bytes) -> str:
    """A count and packs of five bytes follow the mark, with digits as in DV."""
    packs = frame.partition(_AVCHD_MARK)[2][:1500].replace(b"\0\0\3", b"\0\0")  # H.264's escape.
    if not (found := _AVCHD_DATE.match(packs)):
        return ""
    zone, digits = found[1][0], (found[2] + found[3]).hex()
    offset = f"{'-' if zone & 0x20 else '+'}{zone >> 1 & 0xF:02}:{30 * (zone & 1):02}"
    return f"{digits[:8]}T{digits[8:]}{'' if zone == 0xFF else offset}"
