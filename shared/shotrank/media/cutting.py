"""From decoded frames to shots, whether they come from a file or a live stream."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, count, islice
from typing import NamedTuple

from av import VideoFrame

from shotrank.media.boundaries import find_boundaries, frames_in
from shotrank.media.evidence import KINDS, Kind
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.shots import VIEW_PX, Shot
from shotrank.media.timing import TimedFrame, timed
from shotrank.media.views import ShotSample

SPLIT_EVERY_S = 60
LONG_TAKE_S = 15
"""At each whole minute of the video, a take that has run this long is split, unless it
ends within a second anyway."""

BATCH_S = 0.5
WHOLE = (0.0, math.inf)


class _Moment(NamedTuple):
    picture: Picture
    start_s: float
    end_s: float


def cut_into_shots(
    frames: Iterable[VideoFrame], frame_rate: Fraction, pixel_aspect: Fraction | None = None
) -> Iterator[Shot]:
    """Yield each shot within four seconds of video after its end."""
    frames = iter(frames)
    for first in islice(frames, 1):
        geometry = Geometry.of(first, pixel_aspect)
        yield from shots_of(timed(chain([first], frames), frame_rate), geometry, frame_rate)


def shots_of(
    frames: Iterable[TimedFrame],
    geometry: Geometry,
    frame_rate: Fraction,
    part: tuple[float, float] = WHOLE,
    first_frames: Sequence[int] | None = None,
    kinds: Sequence[Kind] = KINDS,
) -> Iterator[Shot]:
    """Yield the shots that start within `part`, and read no further than they need."""
    small = geometry.scaled(VIEW_PX)
    moments = (_Moment(Picture.of(frame, small), *times) for frame, *times in frames)
    if first_frames is None:
        rate = float(frame_rate)
        marked = _split_long_takes(_mark_boundaries(moments, rate), rate)
    else:
        marked = zip(moments, map({0, *first_frames}.__contains__, count()), strict=False)

    sample, start_s, end_s = None, 0.0, 0.0
    for moment, starts_shot in marked:
        if starts_shot:
            if sample:
                views = sample.views(moment.start_s, kinds)
                yield Shot(sample.frames, start_s, moment.start_s, views)
            start_s = moment.start_s
            sample = ShotSample() if part[0] <= start_s < part[1] else None
        if sample:
            sample.add(moment.picture, moment.start_s)
        elif moment.start_s >= part[1]:
            return
        end_s = moment.end_s
    if sample:
        yield Shot(sample.frames, start_s, end_s, sample.views(end_s, kinds))


def _mark_boundaries(
    moments: Iterator[_Moment], frame_rate: float
) -> Iterator[tuple[_Moment, bool]]:
    undecided: deque[_Moment] = deque()

    def pictures() -> Iterator[Picture]:
        # Judging several frames in a row is faster, as decoding one empties the CPU's caches.
        while batch := list(islice(moments, frames_in(BATCH_S, frame_rate))):
            undecided.extend(batch)
            yield from (moment.picture for moment in batch)

    for index, is_boundary in enumerate(find_boundaries(pictures(), frame_rate)):
        yield undecided.popleft(), is_boundary or index == 0


def _split_long_takes(
    marked: Iterator[tuple[_Moment, bool]], frame_rate: float
) -> Iterator[tuple[_Moment, bool]]:
    """Splitting by the clock, not by the take's length, needs no knowledge of the far past."""
    sliver_frames = frames_in(1.0, frame_rate)
    ahead: deque[tuple[_Moment, bool]] = deque()
    take_start_s, minute = 0.0, 0.0
    while current := ahead.popleft() if ahead else next(marked, None):
        moment, starts_shot = current
        if starts_shot:
            take_start_s = moment.start_s
        previous, minute = minute, moment.start_s // SPLIT_EVERY_S
        if minute != previous and moment.start_s - take_start_s >= LONG_TAKE_S:
            ahead.extend(islice(marked, sliver_frames - len(ahead)))
            starts_shot = len(ahead) == sliver_frames and not any(ends for _, ends in ahead)
        yield moment, starts_shot
