"""Which windows a take is seen through.

A short take is its own only window. A long one falls into stretches: a still one has one window,
however long it lasts, and a busy one, in which something moves or the sound changes, has one for
every two seconds. All is counted in ticks of the video's clock, and nothing depends on the far
past, so workers that share a video agree.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, islice, takewhile
from typing import NamedTuple

from shotrank.media.activity import Activity
from shotrank.media.shots import Span
from shotrank.media.ticks import TICKS_PER_SECOND, Tick

SHORT_TAKE_S = 8

HOP = 2 * TICKS_PER_SECOND
"""What a window of a busy stretch stands for, and the least that any stretch lasts."""

MARGIN = TICKS_PER_SECOND // 2
"""How far it also sees on either side."""

BRIEF = 9 * TICKS_PER_SECOND // 2
"""A busy stretch up to this long is one window."""

PAUSE = TICKS_PER_SECOND
"""Stillness ends a busy stretch once it has lasted this long. A shorter rest joins the last hop."""

MINUTE = 60 * TICKS_PER_SECOND

Sounds = Callable[[float, float], bool]
"""Whether the sound changes within a time range."""


class Sight(NamedTuple):
    """A window before it is described: where it lies, and the ticks that it sees."""

    span: Span
    seen: Sequence[Tick]


def sights_of(ticks: Iterator[Tick], sounds: Sounds = lambda *_: False) -> Iterator[Sight]:
    """Yield each window as soon as it is settled, mostly a second after what it stands for."""
    for first in ticks:
        take, opening = _rest_of_take(first, ticks), []
        for tick in take:
            opening.append(tick)
            if tick.end_s - first.start_s > SHORT_TAKE_S + 1e-6:
                break
        else:
            yield from _sights([], opening, [])
            continue
        # Handing the opening over tick by tick lets its pictures go.
        whole = chain((opening.pop(0) for _ in range(len(opening))), take)
        ahead = _Ahead(_with_activity(whole, sounds))
        while ahead.get(0):
            yield from _still_stretch(ahead)
            yield from _busy_stretch(ahead)


class _Ahead:
    """The ticks of a take that no window stands for yet, read only as far as is asked."""

    def __init__(self, ticks: Iterator[Tick]) -> None:
        self._unread = ticks
        self._read: deque[Tick] = deque()

    def get(self, index: int) -> Tick | None:
        self._read.extend(islice(self._unread, max(index + 1 - len(self._read), 0)))
        return self._read[index] if index < len(self._read) else None

    def before(self, number: int, skip: int = 0) -> Iterator[Tick]:
        """After the first `skip`, those whose numbers are lower than one."""
        for index in count(skip):
            if (tick := self.get(index)) is None or tick.number >= number:
                return
            yield tick
            if tick.end_s * TICKS_PER_SECOND >= number:  # No need to wait for the next.
                return

    def take(self, n_ticks: int) -> list[Tick]:
        return [self._read.popleft() for _ in range(n_ticks)]


def _rest_of_take(tick: Tick, later: Iterator[Tick]) -> Iterator[Tick]:
    yield tick
    while not tick.ends_take:
        yield (tick := next(later))


def _with_activity(ticks: Iterable[Tick], sounds: Sounds) -> Iterator[Tick]:
    """Movement after a pause keeps a hop busy, so that twitches do not make many windows."""
    activity, previous, moved, onset = Activity(), -1, -math.inf, -math.inf
    for tick in ticks:
        is_new_hop, previous = tick.number // HOP != previous // HOP, tick.number
        tick.moves = activity.sees_movement(tick.kept[-1].picture, afresh=is_new_hop)
        if tick.moves or sounds(tick.start_s, tick.end_s):
            onset, moved = tick.number if tick.number - moved > PAUSE else onset, tick.number
        tick.is_busy = moved == tick.number or tick.number - onset < HOP
        yield tick


def _still_stretch(ahead: _Ahead) -> Iterator[Sight]:
    """One window for each minute of it, which sees its end. A brief one is left to what follows."""
    tick = ahead.get(0)
    if tick is None or any(each.is_busy for each in ahead.before(tick.number + HOP)):
        return
    seen: deque[Tick] = deque(maxlen=HOP + 2 * MARGIN)
    first, frames = tick, 0
    while tick and not tick.is_busy:
        seen += ahead.take(1)
        frames += tick.frames
        last, tick = tick, ahead.get(0)
        if not tick or tick.is_busy or last.ends_shot or _minute(tick) != _minute(last):
            times_s = first.start_s, last.end_s
            yield Sight(Span(frames, *times_s, *times_s, *_edges(first, last)), list(seen))
            first, frames = tick or last, 0


def _busy_stretch(ahead: _Ahead) -> Iterator[Sight]:
    before: list[Tick] = []
    while first := ahead.get(0):
        edge = math.ceil(first.number / HOP + 1) * HOP
        horizon = max(edge + PAUSE, 0 if before else first.number + BRIEF + 1)
        for n_ticks, _ in enumerate(ahead.before(horizon - 1), start=1):
            is_lead_in = not before and not any(it.is_busy for it in _first(ahead, n_ticks))
            if not is_lead_in and _pauses(ahead, n_ticks):
                yield from _sights(before, ahead.take(n_ticks), [])
                return
        own = ahead.take(sum(1 for _ in ahead.before(edge)))
        yield from _sights(before, own, list(ahead.before(edge + MARGIN)))
        before = [tick for tick in own if tick.number >= edge - MARGIN] or own[-1:]


def _first(ahead: _Ahead, n_ticks: int) -> Iterator[Tick]:
    return filter(None, map(ahead.get, range(n_ticks)))


def _pauses(ahead: _Ahead, skip: int) -> bool:
    """Whether the take ends after some ticks, or goes on with a whole pause."""
    if (tick := ahead.get(skip)) is None:
        return True
    rest = list(takewhile(lambda it: not it.is_busy, ahead.before(tick.number + PAUSE, skip)))
    return bool(rest) and rest[-1].end_s * TICKS_PER_SECOND + 1e-6 >= tick.number + PAUSE


def _sights(before: list[Tick], own: list[Tick], after: list[Tick]) -> Iterator[Sight]:
    """One window, or one in each shot if the take is split within it."""
    seen = before + own + after
    starts = [at for at, tick in enumerate(own) if tick.starts_shot or not at]
    for start, end in zip(starts, [*starts[1:], len(own)], strict=True):
        frames = sum(tick.frames for tick in own[start:end])
        times_s = own[start].start_s, own[end - 1].end_s, seen[0].start_s, seen[-1].end_s
        yield Sight(Span(frames, *times_s, *_edges(own[start], own[end - 1])), seen)


def _edges(first: Tick, last: Tick) -> tuple[bool, bool, bool]:
    return first.starts_shot, first.starts_take, last.ends_shot


def _minute(tick: Tick) -> int:
    return tick.number // MINUTE
