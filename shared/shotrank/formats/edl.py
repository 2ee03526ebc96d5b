"""Excerpts as a CMX 3600 edit decision list."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import Excerpt, printable
from shotrank.formats.timecode import Timecode, source_range, standard_rate
from shotrank.formats.timelines import Timeline, notes

_MODES = "V", "B", "AA/V"
"""The picture with no channel of sound, with one, and with two."""


def write_edl(excerpts: Sequence[Excerpt], path: Path) -> None:
    if sum(excerpt.duration_s for excerpt in excerpts) >= 23 * 3600:
        raise ShotrankError("An EDL's timecode ends after 23 hours. Export fewer shots, or otio.")
    path.write_text("\r\n".join([*_lines(excerpts), ""]), encoding="utf-8", newline="")


def _lines(excerpts: Sequence[Excerpt]) -> Iterator[str]:
    timeline = Timeline.of(excerpts)
    record_in = timeline.start
    drop_frame = record_in.drop_frame
    yield f"TITLE: {timeline.title}"
    yield _frame_count_mode(drop_frame)
    # CMX 3600 has three digits. Wider numbers are better than leaving shots out.
    digits = 3 if len(excerpts) <= 999 else 6
    # Readers take a semicolon at any other rate for an error. FCM says it all the same.
    can_drop = record_in.rate in (Fraction(30_000, 1001), Fraction(60_000, 1001)) or drop_frame
    for number, excerpt in enumerate(excerpts, start=1):
        first, after = source_range(timeline.origin(excerpt), excerpt.in_s, excerpt.duration_s)
        rate, n_frames = standard_rate(first.rate) or first.rate, after.frame - first.frame
        record_out = record_in + round(n_frames * record_in.rate / rate)
        yield ""
        if first.drop_frame != drop_frame:
            drop_frame = first.drop_frame
            yield _frame_count_mode(drop_frame)
        reel, n_channels = timeline.reels[excerpt.video_id], sum(excerpt.channels)
        source = (_label(it, can_drop) for it in (first, after))
        times = " ".join([*source, str(record_in), str(record_out)])
        yield f"{number:0{digits}}  {reel:8} {_MODES[min(n_channels, 2)]:5} C        {times}"
        if n_channels > 2:
            yield "AUD  3    4" if n_channels > 3 else "AUD  3"
        # Across midnight the out point comes before the in point, so readers need the speed.
        if rate != record_in.rate or str(after)[:2] < str(first)[:2]:
            yield f"M2   {reel:8} {float(rate):05.1f}                {_label(first, False)}"
        yield from (f"* {name}: {printable(text)}" for name, text in _comments(excerpt, reel))
        record_in = record_out


def _comments(excerpt: Excerpt, reel: str) -> Iterator[tuple[str, str]]:
    yield "FROM CLIP NAME", excerpt.file_name
    yield "SOURCE FILE", excerpt.source
    yield "COMMENT", excerpt.caption
    if excerpt.reel and excerpt.reel != reel:
        yield "REEL", excerpt.reel
    yield from notes(excerpt)


def _label(timecode: Timecode, shows_dropping: bool) -> str:
    return str(timecode) if shows_dropping else str(timecode).replace(";", ":")


def _frame_count_mode(drop_frame: bool) -> str:
    return f"FCM: {'DROP FRAME' if drop_frame else 'NON-DROP FRAME'}"
