"""From decoded frames to shots and their windows, whether from a file or a live stream."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import batched, chain, islice, tee

from av import VideoFrame

from shotrank.arrays import Image
from shotrank.media import signatures
from shotrank.media.boundaries import find_boundaries
from shotrank.media.doubts import Glimpse, settle
from shotrank.media.evidence import KINDS, Kind
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.shots import VIEW_PX, Shot, Window
from shotrank.media.skimming import Skipped
from shotrank.media.spectrogram import Spectrogram
from shotrank.media.steps import frames_in
from shotrank.media.ticks import Frame, Marked, ticks_of
from shotrank.media.timing import TimedFrame, timed
from shotrank.media.views import Sample
from shotrank.media.windows import sights_of

SPLIT_EVERY_S = 60
LONG_TAKE_S = 15
"""At each whole minute of the video, a take that has run this long is split, unless it
ends within a second anyway."""

MAX_PICTURES = 384
"""Past this, every other picture is dropped, which leaves about one for each tomograph row."""

FROZEN_S = 15
"""Where only sound makes windows, those within so long share the views of one."""

BATCH_S = 0.5
WHOLE = (0.0, math.inf)


def cut_into_shots(
    frames: Iterable[VideoFrame], frame_rate: Fraction, pixel_aspect: Fraction | None = None
) -> Iterator[Shot]:
    """Yield each shot within four seconds of video after its end."""
    frames = iter(frames)
    for first in islice(frames, 1):
        geometry = Geometry.of(first, pixel_aspect)
        yield from shots_of(mark(timed(chain([first], frames), frame_rate), geometry, frame_rate))


def mark[Shown: VideoFrame | Skipped](
    frames: Iterable[TimedFrame[Shown]],
    geometry: Geometry,
    frame_rate: Fraction,
    first_frames: Sequence[int] | None = None,
    batch_s: float = BATCH_S,
    *,
    is_skimmed: bool = False,
) -> Iterator[Marked]:
    """Shrink each frame, and say whether a shot or a take starts with it.

    Args:
        batch_s: Judging several frames in a row is faster, as decoding one empties the CPU's
            caches. It delays them by as much.
        is_skimmed: Whether some may have been left out, which delays them by two seconds more.
    """
    rate = float(frame_rate)
    glimpses = _glimpses(frames, partial(Picture.of, geometry=geometry.scaled(VIEW_PX)))
    glimpses = chain.from_iterable(batched(glimpses, frames_in(batch_s, rate), strict=False))
    found = _mark_boundaries(settle(glimpses, rate) if is_skimmed else glimpses, rate)
    return _split_long_takes(found, rate) if first_frames is None else _given(found, first_frames)


def windows_of(
    marked: Iterable[Marked],
    part: tuple[float, float] = WHOLE,
    kinds: Sequence[Kind] = KINDS,
    sound: Spectrogram | None = None,
) -> Iterator[Window]:
    """Yield those of the shots that start within `part`, and read no further than they need.

    Args:
        sound: Whoever reads the frames keeps it ahead of them.
    """
    sound, is_wanted = sound or Spectrogram(has_track=False), False
    views: dict[str, Image] = {}
    frozen_in = None
    for span, seen in sights_of(ticks_of(marked), sound.changes):
        if span.starts_shot:
            is_wanted, frozen_in = part[0] <= span.start_s < part[1], None
        if is_wanted:
            is_heard_only = any(it.is_busy for it in seen) and not any(it.moves for it in seen)
            period = span.start_s // FROZEN_S if is_heard_only and sound.has_track else None
            if period is None or period != frozen_in:
                frames = [frame for tick in seen for frame in tick.kept]
                is_whole = span.starts_take and seen[-1].ends_take
                views = Sample(frames, seen[-1].end_s, is_whole=is_whole).views(kinds)
            frozen_in = period
            yield Window(span, {**views, **sound.evidence(span, kinds)})
        else:
            sound.forget(span.end_s)
        if span.end_s >= part[1] and (span.ends_shot or not is_wanted):
            return


def shots_of(marked: Iterable[Marked]) -> Iterator[Shot]:
    """Yield each shot with views of all of it, from evenly spaced frames."""
    kept: list[Frame] = []
    frames, stride, end_s = 0, 1, 0.0
    for frame, starts_shot, _ in marked:
        if starts_shot and kept:
            yield Shot(frames, kept[0].start_s, frame.start_s, Sample(kept, frame.start_s).views())
            kept, frames, stride = [], 0, 1
        if frames % stride == 0:
            kept.append(frame)
        if len(kept) > MAX_PICTURES:
            kept, stride = kept[::2], 2 * stride
        frames, end_s = frames + 1, frame.end_s
    if kept:
        yield Shot(frames, kept[0].start_s, end_s, Sample(kept, end_s).views())


def _glimpses(
    frames: Iterable[tuple[VideoFrame | Skipped, float, float]],
    shrink: Callable[[VideoFrame], Picture],
) -> Iterator[Glimpse]:
    recall = None
    for frame, start_s, end_s in frames:
        if isinstance(frame, Skipped):  # The first never is.
            recall = frame.put_aside(shrink)
        else:
            picture, recall = shrink(frame), None
            judged = signatures.Frame(picture)
        yield Glimpse(picture, judged, start_s, end_s, recall)


def _mark_boundaries(glimpses: Iterable[Glimpse], frame_rate: float) -> Iterator[Marked]:
    judged, doubted, undecided = tee(glimpses, 3)
    frames, doubts = (it.frame for it in judged), (it.is_doubtful for it in doubted)
    verdicts = zip(find_boundaries(frames, frame_rate, doubts), undecided, strict=True)
    for index, (is_boundary, it) in enumerate(verdicts):
        frame = Frame(it.picture, it.start_s, it.end_s, it.is_stand_in)
        yield Marked(frame, is_boundary or not index, is_boundary or not index)


def _split_long_takes(marked: Iterator[Marked], frame_rate: float) -> Iterator[Marked]:
    """Splitting by the clock, not by the take's length, needs no knowledge of the far past."""
    sliver_frames = frames_in(1.0, frame_rate)
    ahead: deque[Marked] = deque()
    take_start_s, minute = 0.0, 0.0
    while current := ahead.popleft() if ahead else next(marked, None):
        start_s = current.frame.start_s
        if current.starts_take:
            take_start_s = start_s
        previous, minute = minute, start_s // SPLIT_EVERY_S
        if minute != previous and start_s - take_start_s >= LONG_TAKE_S:
            ahead.extend(islice(marked, sliver_frames - len(ahead)))
            goes_on = len(ahead) == sliver_frames and not any(it.starts_take for it in ahead)
            current = current._replace(starts_shot=goes_on)
        yield current


def _given(marked: Iterator[Marked], first_frames: Sequence[int]) -> Iterator[Marked]:
    """Start shots where told. One that begins a minute and shows no boundary is a split."""
    starts, minute = {0, *first_frames}, 0.0
    for index, (frame, _, is_boundary) in enumerate(marked):
        previous, minute = minute, frame.start_s // SPLIT_EVERY_S
        starts_shot = index in starts
        yield Marked(frame, starts_shot, starts_shot and (is_boundary or minute == previous))
