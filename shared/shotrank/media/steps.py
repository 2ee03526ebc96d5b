"""The passage from each frame to the next, and how to look at one among its neighbours."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from shotrank.media.signatures import Frame, Signature

# Standard deviations of a thumbnail, in grey levels.
BLANK_CONTRAST, FAINT_CONTRAST, LIT_CONTRAST = 3, 6, 9

MAX_FADE_GAIN = 2
"""Brightened any further, the noise of a blank frame would pass for a picture."""

REACH_S, NEIGHBOURHOOD_S = 1.0, 0.2
MAX_FRAME_RATE = 120


@dataclass
class Step:
    """The passage to a frame from the one before."""

    previous: Signature
    frame: Signature
    distance: float
    is_blank: bool

    @cached_property
    def novelty(self) -> float:
        return self.previous.novelty(self.frame)


Steps = Sequence[Step]


@lru_cache
def frames_in(seconds: float, frame_rate: float) -> int:
    return max(1, round(seconds * min(frame_rate, MAX_FRAME_RATE)))


def steps_of(frames: Iterable[Frame], frame_rate: float) -> Iterator[Step]:
    previous = None
    for before, here, after in in_context(frames, frames_in(NEIGHBOURHOOD_S, frame_rate)):
        frame = Signature(here, before + after)
        previous = previous or frame
        yield Step(previous, frame, previous.distance(frame), lit(frame) < BLANK_CONTRAST)
        previous = frame


def in_context[Item](
    items: Iterable[Item], reach: int
) -> Iterator[tuple[list[Item], Item, list[Item]]]:
    """Each item with up to `reach` before it and after it, the nearest first on both sides."""
    source = iter(items)
    before: deque[Item] = deque(maxlen=reach)
    after = deque(islice(source, reach))
    while after:
        after.extend(islice(source, 1))
        item = after.popleft()
        yield list(before), item, list(after)
        before.appendleft(item)


def lit(frame: Signature) -> float:
    """The contrast by which fades are judged."""
    return frame.contrast * min(frame.gain, MAX_FADE_GAIN)
