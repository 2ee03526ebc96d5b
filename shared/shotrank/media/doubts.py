"""Where a boundary may lie, as far as a skimmed video shows. Only there is every frame needed.

The last frame that was decoded *stands in* for one that was left out. The rules of `boundaries`
are put to that sequence with some slack, and what they would look at is recalled.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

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
    """A frame's picture. While it has `recall`, that is a stand-in."""

    picture: Picture
    frame: Frame
    start_s: float
    end_s: float
    recall: Callable[[], Picture | None] | None = None
    is_doubtful: bool = True
    is_wanted: bool = False


def settle(glimpses: Iterable[Glimpse], frame_rate: float) -> Iterator[Glimpse]:
    """Recall the frames on which a boundary may depend, and say where none can lie."""
    unjudged: deque[Glimpse] = deque()

    def frames() -> Iterator[Frame]:
        for glimpse in glimpses:
            unjudged.append(glimpse)
            yield glimpse.frame

    reach, gap = frames_in(REACH_S, frame_rate), frames_in(MOST_APART_S, frame_rate)
    judged: deque[Glimpse] = deque()
    wanted_on = 0
    for before, step, after in in_context(steps_of(frames(), frame_rate), reach):
        here = unjudged.popleft()
        here.is_wanted, wanted_on = wanted_on > 0, wanted_on - 1
        if here.recall:
            pass
        elif not any(it.recall for it in (*judged, *unjudged)):
            here.is_wanted = True  # With nothing to recall, the rules may as well decide.
        elif (margin := _doubt(before, step, after, frame_rate)) is not None:
            here.is_wanted, wanted_on = True, max(wanted_on, margin)
            for age, earlier in enumerate(reversed(judged)):
                if age >= margin and not earlier.recall:
                    break
                earlier.is_wanted = True
        judged.append(here)
        if len(judged) > reach + gap:
            yield _recalled(judged.popleft())
    yield from map(_recalled, judged)


def _recalled(glimpse: Glimpse) -> Glimpse:
    glimpse.is_doubtful = glimpse.is_wanted
    if glimpse.is_wanted and glimpse.recall and (picture := glimpse.recall()):
        glimpse.picture, glimpse.frame, glimpse.recall = picture, Frame(picture), None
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
