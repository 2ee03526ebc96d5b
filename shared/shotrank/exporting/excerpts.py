"""Give the entries of a list all that a format needs of them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.excerpts import Entry, Excerpt
from shotrank.ingest import copies
from shotrank.media.shots import Header
from shotrank.sources.names import scheme
from shotrank.sources.opening import open_source
from shotrank.store import catalogue, exports, sources, videos
from shotrank.store.database import OUTAGES, Row
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.arrays import Image

Progress = Callable[[float], object]
"""Told often what share is done. What it raises stops the export."""

_ASSUMED = Header(reel=None, channels=[2], sample_rate=None)
_SILENT = Header(reel=None, channels=[], sample_rate=None)
_SAME_S = 0.001


@dataclass(frozen=True)
class _Tape:
    """A video, under a source that has it."""

    source: str
    header: Header
    start_timecode: str | None
    fault: str | None


def gather(
    store: Store, entries: Sequence[Entry], handles_s: float, needs_sound: bool, tell: Progress
) -> tuple[list[Excerpt], list[str]]:
    """The excerpts, and what is amiss with any of their videos."""
    with store.read() as db:
        rows = exports.footage(db, {entry.shot_id for entry in entries})
        facts = catalogue.of_videos(db, {entry.video_id for entry in entries})
    for entry in entries:
        if entry.shot_id not in rows:
            raise NotFoundError(f"Shot {entry.shot_id} was removed or cut anew. Export again.")
    tapes = {}
    for row in {row.id: row for row in rows.values()}.values():
        tell(0)
        tapes[row.id] = _tape(store, row, needs_sound)

    excerpts: list[Excerpt] = []
    meter = _Meter(tell)
    for entry in entries:
        row, tape = rows[entry.shot_id], tapes[entry.video_id]
        rate = row.rate_numerator and Fraction(row.rate_numerator, row.rate_denominator)
        in_s, out_s = _cut(entry, row, rate, handles_s)
        own: dict[str, Any] = {**vars(entry), **vars(facts[row.id]), **tape.header}
        own["recorded_at"] = row.started_at or own["recorded_at"]
        own |= _frames(entry, row, rate)
        excerpt = Excerpt(
            **own,
            source=tape.source,
            in_s=in_s,
            out_s=out_s,
            frame_rate=rate,
            start_timecode=tape.start_timecode,
            length_s=row.duration_s,
            size_px=(row.width, row.height),
            view=partial(_view, store, entry),
            open=partial(_open, store, row, in_s, out_s, meter.pulse),
            on_progress=partial(meter.reach, meter.total_s),
        )
        meter.total_s += excerpt.duration_s
        excerpts.append(excerpt)
    return excerpts, [tape.fault for tape in tapes.values() if tape.fault]


class _Meter:
    def __init__(self, tell: Progress) -> None:
        self._tell, self._done_s, self.total_s = tell, 0.0, 0.0

    def reach(self, before_s: float, own_s: float) -> None:
        self._done_s = max(self._done_s, before_s + own_s)
        self.pulse()

    def pulse(self) -> None:
        self._tell(min(self._done_s / (self.total_s or 1), 1))


def _cut(entry: Entry, shot: Row, rate: Fraction | None, handles_s: float) -> tuple[float, float]:
    """The peak with its handles, in whole frames, so that clips and timelines agree."""
    if not rate:
        return entry.peak_start_s, entry.peak_end_s

    def on_frame(time_s: float) -> float:
        # At a variable rate, only the cuts are known to be the times of frames.
        cuts = (it for it in (shot.start_s, shot.end_s) if abs(it - time_s) < _SAME_S)
        return next(cuts, float(round(time_s * rate) / rate))

    frame_s, handle_s = float(1 / rate), float(math.ceil(handles_s * rate - 0.05) / rate)
    in_s = max(0, min(on_frame(entry.peak_start_s), shot.duration_s - frame_s) - handle_s)
    out_s = max(on_frame(entry.peak_end_s) + handle_s, in_s + frame_s)
    return float(in_s), min(out_s, shot.duration_s)


def _frames(entry: Entry, shot: Row, rate: Fraction | None) -> dict[str, int]:
    """A pick's are counted on from the start of its shot."""
    if not rate or (entry.start_s, entry.end_s) == (shot.start_s, shot.end_s):
        return {"first_frame": shot.first_frame, "last_frame": shot.last_frame}
    first, after = (
        shot.first_frame + round((time_s - shot.start_s) * rate)
        for time_s in (entry.start_s, entry.end_s)
    )
    return {"first_frame": first, "last_frame": max(first, after - 1)}


def _tape(store: Store, row: Row, needs_sound: bool) -> _Tape:
    place = copies.whereabouts(store, row.id)
    source = place if isinstance(place, str) else row.source
    fault = str(place) if isinstance(place, ShotrankError) else None
    header, timecode = row.header, row.start_timecode
    if not row.rate_numerator:
        header = _SILENT
    elif header is None and isinstance(place, str) and (needs_sound or timecode):
        header, timecode = _learn_header(store, row, place) or (None, timecode)
        if header is None and needs_sound:
            fault = f"The sound of {place} is taken to be stereo, since the file was not read."
    return _Tape(source, header or _ASSUMED, timecode, fault)


def _learn_header(store: Store, row: Row, name: str) -> tuple[Header, str | None] | None:
    """Of a video that an earlier version stored. An HTTP source would be downloaded whole."""
    from shotrank.media.header import read_header, start_timecode
    from shotrank.media.reading import Reader

    with store.read() as db:
        places = [os.fsdecode(it.location) for it in sources.holders(db, row.id) if it.name == name]
    if not places or scheme(places[0]) in ("http", "https"):
        return None
    try:
        with open_source(places[0]) as file, closing(Reader(file)) as reader:
            header, timecode = read_header(reader), start_timecode(reader, file)
    except ShotrankError, OSError:
        return None
    with suppress(*OUTAGES, ShotrankError), store.write() as db:  # A read-only one still exports.
        videos.change(db, row.id, header=header, start_timecode=timecode)
    return header, timecode


@contextmanager
def _open(
    store: Store, row: Row, in_s: float, out_s: float, pulse: Callable[[], None]
) -> Iterator[tuple[BinaryIO, float]]:
    if row.started_at:
        from shotrank.ingest.playback import open_recorded

        what = f"Shot {row.shot_id} of {row.source}"
        with open_recorded(store, row.id, in_s, out_s, what) as recording:
            yield recording
    else:
        with copies.read_video(store, row.id, pulse=pulse) as reading:
            yield reading.file, 0.0


def _view(store: Store, entry: Entry, name: str) -> Image | None:
    from shotrank.evidence.batches import load_views, place_of
    from shotrank.media.images import decode_view

    place = place_of(store, entry.shot_id, (entry.peak_start_s + entry.peak_end_s) / 2)
    [loaded] = load_views(store, [place], [name])
    return decode_view(loaded.jpegs[name]) if loaded.jpegs.get(name) else None
