"""Frames, gathered by the quarter second of the video's clock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shotrank.media.pictures import Picture

TICKS_PER_SECOND = 4
LEAST_GAP_S = 1 / 80
"""Pictures that follow faster are counted but not kept. No view has a use for them."""


class Frame(NamedTuple):
    picture: Picture
    start_s: float
    end_s: float
    is_stand_in: bool = False
    """It was left out, and has the picture of an earlier one."""


class Marked(NamedTuple):
    frame: Frame
    starts_shot: bool
    starts_take: bool


@dataclass
class Tick:
    """The frames of one shot that start within one quarter second, which has the `number`.

    Attributes:
        moves: Unless its picture is known to be still. Sound can make it busy even then.
    """

    number: int
    start_s: float
    starts_shot: bool
    starts_take: bool
    end_s: float = 0.0
    ends_shot: bool = True
    ends_take: bool = True
    moves: bool = True
    is_busy: bool = False
    frames: int = 0
    kept: list[Frame] = field(default_factory=list)


def ticks_of(marked: Iterable[Marked]) -> Iterator[Tick]:
    tick = None
    for frame, starts_shot, starts_take in marked:
        number = int(frame.start_s * TICKS_PER_SECOND + 1e-6)
        if tick is None or starts_shot or number != tick.number:
            if tick:
                tick.end_s, tick.ends_shot, tick.ends_take = frame.start_s, starts_shot, starts_take
                yield tick
            tick = Tick(number, frame.start_s, starts_shot, starts_take)
        if not tick.kept or frame.start_s - tick.kept[-1].start_s >= LEAST_GAP_S:
            tick.kept.append(frame)
        tick.frames, tick.end_s = tick.frames + 1, frame.end_s
    if tick:
        yield tick
