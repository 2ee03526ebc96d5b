"""Rankings as an editor's timeline, best shot first: CMX 3600 EDL."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import Excerpt, one_line
from shotrank.formats.timecode import Timecode, source_range

_RATE_FOR_PHOTOS = Fraction(25)
_MAX_TITLE_LENGTH = 70


def write_edl(excerpts: Sequence[Excerpt], path: Path) -> None:
    if sum(excerpt.duration_s for excerpt in excerpts) >= 23 * 3600:
        raise ShotrankError("an EDL's timecode ends after 23 hours; export fewer shots, or otio")
    path.write_text("\r\n".join([*_edl_lines(excerpts), ""]), encoding="utf-8", newline="")


def title(excerpts: Sequence[Excerpt]) -> str:
    concepts = ", ".join(dict.fromkeys(excerpt.concept for excerpt in excerpts))
    return one_line(concepts)[:_MAX_TITLE_LENGTH] or "shotrank"


def record_start(excerpts: Sequence[Excerpt]) -> Timecode:
    """Hour one at the fastest source's rate, at which every source's timecodes are valid."""
    origins = (
        Timecode.parse(excerpt.start_timecode, excerpt.frame_rate)
        for excerpt in excerpts
        if excerpt.frame_rate
    )
    fastest = max(origins, key=lambda origin: origin.rate, default=Timecode(0, _RATE_FOR_PHOTOS))
    return Timecode.parse("01:00:00;00" if fastest.drop_frame else "01:00:00:00", fastest.rate)


def _edl_lines(excerpts: Sequence[Excerpt]) -> Iterator[str]:
    record_in = record_start(excerpts)
    drop_frame = record_in.drop_frame
    yield f"TITLE: {title(excerpts)}"
    yield _frame_count_mode(drop_frame)
    # CMX 3600 has three digits. Wider numbers are better than leaving shots out.
    digits = 3 if len(excerpts) <= 999 else 6
    for number, excerpt in enumerate(excerpts, start=1):
        rate = excerpt.frame_rate or record_in.rate
        first, after = source_range(excerpt, rate)
        record_out = record_in + round((after.frame - first.frame) * record_in.rate / rate)
        yield ""
        if first.drop_frame != drop_frame:
            drop_frame = first.drop_frame
            yield _frame_count_mode(drop_frame)
        times = f"{first} {after} {record_in} {record_out}"
        yield f"{number:0{digits}}  AX       V     C        {times}"
        if rate != record_in.rate:
            yield f"M2   AX       {float(rate):05.1f}                {first}"
        yield f"* FROM CLIP NAME: {one_line(excerpt.file_name)}"
        yield f"* SOURCE FILE: {one_line(excerpt.source)}"
        yield f"* COMMENT: {one_line(excerpt.concept)} #{excerpt.rank} ({excerpt.score:.3f})"
        record_in = record_out


def _frame_count_mode(drop_frame: bool) -> str:
    return f"FCM: {'DROP FRAME' if drop_frame else 'NON-DROP FRAME'}"
