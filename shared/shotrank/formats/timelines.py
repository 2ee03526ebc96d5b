"""What the timelines have in common: their rate, and each event's reel, timecodes and notes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import PurePosixPath

from shotrank.formats.excerpts import Excerpt, one_line
from shotrank.formats.timecode import STANDARD_RATES, Timecode, standard_rate

_RATE_FOR_PHOTOS = Fraction(25)
_MAX_TITLE_LENGTH = 70
_REEL_LENGTH = 8
_SPECIAL_REELS = ("AX", "AUX", "BL", "BLK", "BLACK", "BARS")
"""To an edit controller, these are not tapes."""


@dataclass(frozen=True)
class Timeline:
    """Excerpts end to end.

    Attributes:
        start: Hour one, at a rate that editors offer.
        reels: A name for each video's tape that CMX 3600 allows, by the video's id.
    """

    title: str
    start: Timecode
    reels: dict[str, str]

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt]) -> Timeline:
        titles = ", ".join(dict.fromkeys(excerpt.title for excerpt in excerpts))
        title = one_line(titles)[:_MAX_TITLE_LENGTH] or "shotrank"
        return cls(title, _start(excerpts), _reels(excerpts))

    def origin(self, excerpt: Excerpt) -> Timecode:
        """The timecode of its video's first frame: at the timeline's rate, if its own has none."""
        if not excerpt.frame_rate:
            return replace(self.start, frame=0)
        own = Timecode.parse(excerpt.start_timecode, excerpt.frame_rate)
        return own if standard_rate(own.rate) else own.at(self.start.rate)


def reel_name(excerpt: Excerpt) -> str:
    """The one that the file embeds, or else the file's own name."""
    return excerpt.reel or PurePosixPath(excerpt.file_name).stem


def notes(excerpt: Excerpt) -> Iterator[tuple[str, str]]:
    """What the catalogue says of its video, for formats that hold only text."""
    yield from (("KEY", key) for key in excerpt.keys)
    if excerpt.recorded_at:
        yield "RECORDED", excerpt.recorded_at.isoformat()
    yield from (("META", f"{key}={value}") for key, value in excerpt.metadata.items())


def _start(excerpts: Sequence[Excerpt]) -> Timecode:
    """At the fastest of the standard rates, every source's timecodes are valid."""
    origins = [Timecode.parse(it.start_timecode, it.frame_rate) for it in excerpts if it.frame_rate]
    standard = [(rate, it.drop_frame) for it in origins if (rate := standard_rate(it.rate))]
    if standard:
        rate, drop_frame = max(standard)
    else:
        fastest = max((origin.rate for origin in origins), default=_RATE_FOR_PHOTOS)
        rate, drop_frame = min(STANDARD_RATES, key=lambda rate: _misfit(fastest, rate)), False
    return Timecode.parse("01:00:00;00" if drop_frame else "01:00:00:00", rate)


def _misfit(source: Fraction, timeline: Fraction) -> tuple[float, Fraction]:
    """Best is a whole multiple or a whole fraction, and of those the nearest."""
    ratio = max(source / timeline, timeline / source)
    return round(float(abs(ratio / round(ratio) - 1)), 4), ratio


def _reels(excerpts: Sequence[Excerpt]) -> dict[str, str]:
    """Only videos that embed the same name share a reel."""
    reels, given, taken = {}, dict[str, str](), set(_SPECIAL_REELS)
    copies: dict[str, int] = {}
    for excerpt in excerpts:
        if (tape := excerpt.reel or excerpt.video_id) not in given:
            letters = unicodedata.normalize("NFKD", reel_name(excerpt)).encode("ascii", "ignore")
            words = re.findall("[A-Z0-9]+", letters.decode().upper())
            whole = "_".join(words) if len("_".join(words)) <= _REEL_LENGTH else "".join(words)
            name = stem = whole[:_REEL_LENGTH] or "REEL"
            while name in taken:
                copies[stem] = number = copies.get(stem, 1) + 1
                name = f"{stem[: _REEL_LENGTH - len(str(number)) - 1]}_{number}"
            taken.add(name)
            given[tape] = name
        reels[excerpt.video_id] = given[tape]
    return reels
