"""Times as people write them: seconds, clock times, frame numbers and timecodes."""

import re
from dataclasses import dataclass
from typing import Literal

Unit = Literal["s", "ms", "us", "min", "frames", "last frame", "timecode"]
"""What a bare number counts. A "last frame" ends its range, and is part of it."""

_SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "min": 60}
_NUMBER = re.compile(
    r"\+?((?:\d{1,12}(?:\.\d*)?|\.\d+)(?:e(?:-\d+|\+?0?\d))?)\s*(?:(s)(?:ecs?|econds?)?|(ms))?"
)
# A mark between thousands is plain when it is a space, or when decimals follow.
_THOUSANDS = re.compile(r"\d{1,3}([ ']|[.,](?=\d{3}[.,]))\d{3}(?:(?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,5}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:\.\d*)?)")
_TIMECODE = re.compile(r"\d{1,2}[:;][0-5]\d[:;][0-5]\d[:;]\d{2,3}")


@dataclass(frozen=True, slots=True)
class Frames:
    count: int


Time = float | Frames | str
"""Seconds; or frames or a timecode, which become seconds only once the video is known."""


def read_time(text: str, unit: Unit = "s") -> Time:
    """Read a cell in lower case. Raises ValueError with what to write instead."""
    if _TIMECODE.fullmatch(text):
        return text
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        decimal, thousands = text.replace(",", "."), text.replace(",", "")
        raise ValueError(f", which may mean {decimal} or {thousands}; write one")
    grouped = _THOUSANDS.fullmatch(text)
    spelled = (text.replace(grouped[1], "") if grouped else text).replace(",", ".")
    if match := _CLOCK.fullmatch(spelled):
        return round(int(match[1] or 0) * 3600 + int(match[2]) * 60 + float(match[3]), 6)
    if match := _NUMBER.fullmatch(spelled):
        number, own_unit = float(match[1]), match[2] or match[3] or unit
        if own_unit == "s":
            return number
        if own_unit == "ms" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
            raise ValueError(f", which may mean {number:g} or {number * 1000:.0f}; write one")
        if own_unit in _SECONDS_IN:
            return round(number * _SECONDS_IN[own_unit], 6)
        if own_unit == "timecode":
            raise ValueError("; write a timecode (00:01:23:12) or h:mm:ss.f (0:01:23.5)")
        if not re.fullmatch(r"\d+(\.0)?", spelled):
            raise ValueError("; write a whole number of frames, with no separator")
        return Frames(int(number) + (unit == "last frame"))
    raise ValueError("; write seconds (83.5) or h:mm:ss.f (0:01:23.5)")
