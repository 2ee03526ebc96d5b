"""Where a boundary may lie, as far as a skimmed video shows. Only there is every frame needed.

The last frame that was decoded *stands in* for one that was left out. The rules of `boundaries`
are put to that sequence with some slack, and what they would look at is recalled.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import tee

from shotrank.media import boundaries
from shotrank.media.pictures import Picture
from shotrank.media.signatures import Frame
from shotrank.media.skimming import MOST_APART_S
from shotrank.media.steps import (
    FAINT_CONTRAST,
    NEIGHBOURHOOD_S,
    REACH_S,
    Step,
    Steps,
    frames_in,
    in_context,
    lit,
    steps_of,
)

LONGER_STEPS = 2
"""About how many times as novel motion seems when frames are missing."""


@dataclass
class Glimpse:
    """A frame's picture, or a stand-in and what would `recall` its own."""

    picture: Picture
    frame: Frame
    start_s: float
    end_s: float
    recall: Callable[[], Picture | None] | None = None
    is_doubtful: bool = True
    is_stand_in: bool = False


def settle(glimpses: Iterable[Glimpse], frame_rate: float) -> Iterator[Glimpse]:
    """Recall the frames on which a boundary may depend, and say where none can lie."""
    ahead, unjudged = tee(glimpses)
    steps = steps_of((it.frame for it in ahead), frame_rate)
    reach, gap = frames_in(REACH_S, frame_rate), frames_in(MOST_APART_S, frame_rate)
    judged: deque[Glimpse] = deque()
    doubts_to_come = 0
    for (before, step, after), here in zip(in_context(steps, reach), unjudged, strict=True):
        here.is_doubtful, doubts_to_come = doubts_to_come > 0, doubts_to_come - 1
        margin = None if here.recall else _doubt(before, step, after, frame_rate)
        if here.recall and not after:  # No frame follows that would give a cut away.
            margin = 0
        if margin is not None:
            here.is_doubtful, doubts_to_come = True, max(doubts_to_come, margin)
            for age, earlier in enumerate(reversed(judged)):
                if age >= margin and not earlier.recall:
                    break
                earlier.is_doubtful = True
        judged.append(here)
        if len(judged) > reach + gap:
            yield _recalled(judged.popleft())
    yield from map(_recalled, judged)


def _recalled(glimpse: Glimpse) -> Glimpse:
    recall, glimpse.recall = glimpse.recall, None  # That lets its packets go.
    if glimpse.is_doubtful and recall and (picture := recall()):
        glimpse.picture, glimpse.frame = picture, Frame(picture)
    else:
        glimpse.is_stand_in = recall is not None
    return glimpse


def _doubt(before: Steps, step: Step, after: Steps, frame_rate: float) -> int | None:
    """If a boundary may lie here or just before, how many frames on either side bear on it."""
    gap, near = frames_in(MOST_APART_S, frame_rate), frames_in(NEIGHBOURHOOD_S, frame_rate)
    for leg in reversed(boundaries.blend_legs(before, after, frame_rate)):
        # A stand-in is a little early, which matters the less, the longer the blend.
        if boundaries.blend_over(leg, before, step, after, slack=1 + gap / (4 * leg)):
            return 2 * leg + gap
    if boundaries.slide_blend_strength(before, step, after, frame_rate):
        return frames_in(boundaries.SLIDE_FADE_S / 2, frame_rate) + gap
    moves = step.distance >= boundaries.CUT_DISTANCE
    is_faint = min(lit(step.previous), lit(step.frame)) < FAINT_CONTRAST
    if (moves and is_faint) or any(step.is_blank != it.is_blank for it in before[:1]):
        return near + gap
    if moves and step.novelty >= boundaries.SUDDEN_NOVELTY:
        usual = boundaries.usual_novelty(boundaries.nearest_changes(before, after, frame_rate))
        if step.novelty - usual >= boundaries.CUT_NOVELTY:
            return 0  # It stands out even among longer steps, so they need not be looked into.
        if step.novelty - usual / LONGER_STEPS >= boundaries.SUDDEN_NOVELTY:
            return near
    return 0 if boundaries.is_new_slide(before, step, after, 0, frame_rate) else None
