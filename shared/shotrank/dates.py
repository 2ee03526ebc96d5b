"""Dates as people, spreadsheets and cameras write them."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

DateOrder = Literal["day-first", "month-first"]

_FIRST_YEAR = 1800
_MAX_LENGTH = 64
# A part that a text does not give differs between its two readings. A bare day is put at noon, so
# that it is the same day in nearly every time zone.
_FILLERS = datetime(1600, 1, 1, 12), datetime(1604, 3, 2, 13)
_PARTS = {"hour": 19, "day": 10, "month": 7, "year": 4}
_NUMERIC = re.compile(r"(\d\d?) ?[-./] ?(\d\d?) ?[-./] ?\d\d")
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4}[-./]\d\d?[-./]\d|\d{8})")
# The parser would read two years as a time with a zone, and nearly any number as a date.
_MISLEADING = re.compile(r"\d{4} ?[-/] ?\d{4}|\d{1,3}|\d{5,7}")


class Dated(NamedTuple):
    """A time in UTC, and as much of it as was written, in ISO form, such as "1987-06"."""

    at: datetime
    known: str


class AmbiguousDateError(ValueError):
    """Its day may be its month."""


@lru_cache(2**16)
def read_date(text: str, order: DateOrder | None = None) -> Dated:
    """What names no zone is in this machine's. Raises ValueError if this is no date."""
    if len(text) > _MAX_LENGTH:
        raise ValueError(text)
    text = unicodedata.normalize("NFKC", text).strip()
    text = re.sub(r"^(\d{4})[:年](\d\d?)[:月](\d\d?)日?", r"\1-\2-\3", text)  # As EXIF has it.
    if _MISLEADING.fullmatch(text):
        raise ValueError(text)
    if _YEAR_FIRST.search(text):
        return _parse(text, day_first=False)
    found = _parse(text, day_first=order == "day-first")
    if order is None and found != _parse(text, day_first=True):
        raise AmbiguousDateError(text)
    return found


def order_in(text: str) -> DateOrder | None:
    """The order that a date such as 14/06/1987 can only have."""
    if not (numbers := _NUMERIC.match(text)):
        return None
    first, second = map(int, numbers.groups())
    return "day-first" if second <= 12 < first else "month-first" if first <= 12 < second else None


def _parse(text: str, *, day_first: bool) -> Dated:
    from dateutil import parser

    try:
        at, other = (
            parser.parse(text, default=filler, dayfirst=day_first, tzinfos=_offset_s)
            for filler in _FILLERS
        )
        given = [part for part in _PARTS if getattr(at, part) == getattr(other, part)]
        if at.year < _FIRST_YEAR or given != list(_PARTS)[-len(given) :]:
            raise ValueError(text)
        if at.year > datetime.now(UTC).year and str(at.year) not in text:  # It has two digits.
            at = at.replace(year=at.year - 100)
        return Dated(at.astimezone(UTC), at.isoformat()[: _PARTS[given[0]]])
    except ArithmeticError as error:
        raise ValueError(text) from error


def _offset_s(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:  # Such as CST, which means three zones.
        raise ValueError(name)
    return offset_s
