"""The times that `since` and `until` take."""

import re
from datetime import UTC, date, datetime, time, timedelta

from shotrank.errors import ShotrankError

When = str | date

_UNITS = {"min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGO = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})")
_CALENDAR = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def period(when: When) -> tuple[datetime, datetime]:
    """The first instant of a year, month, day or time, and the one that follows it, in UTC.

    What names no zone is in this machine's.
    """
    try:
        start, after = _of_text(when.strip()) if isinstance(when, str) else _of(when)
        return start.astimezone(UTC), after.astimezone(UTC)
    except ValueError, OverflowError:
        raise ShotrankError(
            f"Cannot read {str(when)[:40]!r} as a time. Write the year first, as in 2026-05, "
            "2026-05-03 or 2026-05-03T18:30, or say how long ago, as in 7d or 12h."
        ) from None


def _of_text(text: str) -> tuple[datetime, datetime]:
    if ago := _AGO.fullmatch(text.lower()):
        return _of(datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])}))
    if text.lower() in _DAYS_AGO:
        return _of(date.today() - timedelta(_DAYS_AGO[text.lower()]))
    match [int(it) for it in found.groups() if it] if (found := _CALENDAR.fullmatch(text)) else ():
        case [year]:
            return datetime(year, 1, 1), datetime(year + 1, 1, 1)
        case [year, month]:
            return datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
        case [year, month, day]:
            return _of(date(year, month, day))
    return _of(
        date.fromisoformat(text) if text.isdecimal() else datetime.fromisoformat(text.upper())
    )


def _of(when: date) -> tuple[datetime, datetime]:
    if isinstance(when, datetime):
        return when, when + timedelta.resolution
    start = datetime.combine(when, time())
    return start, start + timedelta(days=1)
