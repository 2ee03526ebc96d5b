"""Where shots begin: cuts, fades, and blends such as dissolves and wipes.

A verdict depends only on the frames within two seconds, so it is the same wherever decoding
began, and a live stream gets it promptly.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from operator import attrgetter
from statistics import median
from typing import NamedTuple, TypeVar

from shotrank.media.pictures import Picture
from shotrank.media.signatures import Signature

CUT_NOVELTY = 0.3
"""How far a cut stands above the steps around it. Lower finds more jump cuts, and more jolts."""

BUSY_NOVELTY = 0.4
"""The most that those steps can count against a cut, so that a rapid montage keeps its cuts."""

BLEND_STRENGTH = 0.35
"""Lower finds dissolves between livelier shots, and takes more camera moves for dissolves."""

BLEND_SPANS_S = (0.4, 0.8, 1.6)
FLASH_S = 0.2
"""A scene that returns within this time was interrupted, not cut."""

# Standard deviations of a thumbnail, in grey levels.
BLANK_CONTRAST, FAINT_CONTRAST, LIT_CONTRAST = 3, 6, 9
# Distances under which a frame repeats the last, or is too like it for a cut or a blend.
REPEAT_DISTANCE, CUT_DISTANCE, BLEND_DISTANCE = 1, 4, 12
MAX_FADE_STEP = 100

REACH_S = 1.0
MAX_FRAME_RATE = 120

Item = TypeVar("Item")


@lru_cache
def frames_in(seconds: float, frame_rate: float) -> int:
    return max(1, round(seconds * min(frame_rate, MAX_FRAME_RATE)))


def context_frames(frame_rate: float) -> int:
    """How many frames on either side can bear on a verdict."""
    return 2 * frames_in(REACH_S, frame_rate) + 1


def find_boundaries(pictures: Iterable[Picture], frame_rate: float) -> Iterator[bool]:
    """Say for each picture whether a new shot begins with it."""
    reach = frames_in(REACH_S, frame_rate)
    evidence = (
        _Evidence(
            _is_cut(before, step, after, frame_rate),
            _is_fade(before, step, after, frame_rate),
            _blend_strength(before, step, after, frame_rate),
        )
        for before, step, after in _in_context(_steps(pictures), reach)
    )
    for before, here, after in _in_context(evidence, reach):
        if here.is_fade:
            yield here.is_cut or not any(other.is_cut for other in before[: reach // 2])
        else:
            yield here.is_cut or _is_strongest_blend(before, here, after)


@dataclass
class _Step:
    """The passage to a frame from the one before."""

    previous: Signature
    frame: Signature
    distance: float
    is_blank: bool

    @cached_property
    def novelty(self) -> float:
        return self.previous.novelty(self.frame)


class _Evidence(NamedTuple):
    is_cut: bool
    is_fade: bool
    blend_strength: float


Steps = Sequence[_Step]


def _steps(pictures: Iterable[Picture]) -> Iterator[_Step]:
    previous = None
    for frame in map(Signature, pictures):
        previous = previous or frame
        yield _Step(previous, frame, previous.distance(frame), frame.contrast < BLANK_CONTRAST)
        previous = frame


def _in_context(items: Iterable[Item], reach: int) -> Iterator[tuple[list[Item], Item, list[Item]]]:
    """Each item with up to `reach` before it and after it, the nearest first on both sides."""
    source = iter(items)
    before: deque[Item] = deque(maxlen=reach)
    after = deque(islice(source, reach))
    while after:
        after.extend(islice(source, 1))
        item = after.popleft()
        yield list(before), item, list(after)
        before.appendleft(item)


def _is_cut(before: Steps, step: _Step, after: Steps, frame_rate: float) -> bool:
    """A step far more novel than its neighbours, after which the old scene does not return."""
    if step.distance < CUT_DISTANCE:
        return False
    adjacent = sorted(other.distance for other in (*before[:1], *after[:1])) or [0]
    # The last step of a fade loses every edge at once, but goes no further than the others.
    is_faint = min(step.previous.contrast, step.frame.contrast) < FAINT_CONTRAST
    least = min(2 * adjacent[-1], MAX_FADE_STEP) if is_faint else 1.2 * adjacent[0]
    if step.distance < least or step.novelty < CUT_NOVELTY:
        return False
    neighbours = [*_nearest_changes(before, frame_rate), *_nearest_changes(after, frame_rate)]
    usual = min(median(other.novelty for other in neighbours) if neighbours else 0, BUSY_NOVELTY)
    return step.novelty - usual >= CUT_NOVELTY and not _is_flash(before, step, after, frame_rate)


def _nearest_changes(side: Steps, frame_rate: float) -> Steps:
    """Three steps that show how busy the shot is. Repeated frames would make it seem still."""
    near = side[: frames_in(REACH_S / 2, frame_rate)]
    return sorted(near, key=lambda step: step.distance < REPEAT_DISTANCE)[:3]


def _is_flash(before: Steps, step: _Step, after: Steps, frame_rate: float) -> bool:
    """Whether a frame shortly before the step matches one shortly after it."""
    length = int(FLASH_S * min(frame_rate, MAX_FRAME_RATE)) + 1
    return any(
        old.frame.novelty(new.frame) < CUT_NOVELTY
        for age, old in enumerate(before[:length])
        for new in [step, *after][: length - age]
        if old is not before[0] or new is not step
    )


def _is_fade(before: Steps, step: _Step, after: Steps, frame_rate: float) -> bool:
    """The end of a run of blank frames, or the start of one long enough to be a shot."""
    reach = frames_in(REACH_S, frame_rate)
    if len(before) < reach or step.is_blank == before[0].is_blank:
        return False
    lasts = reach if step.is_blank else reach // 3
    if len(after) < lasts or any(other.is_blank != step.is_blank for other in after[:lasts]):
        return False
    if step.frame.contrast > LIT_CONTRAST:
        return not _is_flash(before, step, after, frame_rate)
    # A dark scene may hover around blank without ever fading.
    return any(
        other.frame.contrast > LIT_CONTRAST for other in (before if step.is_blank else after)
    )


def _blend_strength(before: Steps, step: _Step, after: Steps, frame_rate: float) -> float:
    """How novel the scene is across this frame, where it changes by a straight path.

    In a dissolve or a wipe each pixel goes from its old value to its new one and never turns
    back, so the legs of the path add up to the distance between its ends. Under motion they
    add up to far more.
    """
    strength = 0.0
    for span_s in BLEND_SPANS_S:
        leg = frames_in(span_s / 4, frame_rate)
        if 2 * leg > min(len(before), len(after)):
            break
        first, last = before[2 * leg - 1].frame, after[2 * leg - 1].frame
        legs = before[leg - 1].frame, step.frame, after[leg - 1].frame
        distance, path, nearer_end = first.journey(*legs, last)
        if distance < BLEND_DISTANCE or nearer_end <= 0.3 * distance:
            continue
        straightness = (distance / path) ** 2
        if straightness > BLEND_STRENGTH:
            span = (*before[: 2 * leg - 1], step, *after[: 2 * leg])
            if max(map(attrgetter("distance"), span)) < distance / 2:  # No one step does it.
                strength = max(strength, straightness * first.novelty(last))
    if strength < BLEND_STRENGTH:
        return 0.0
    is_part_of_fade = any(other.is_blank != step.is_blank for other in (*before, *after))
    return 0.0 if is_part_of_fade else strength


def _is_strongest_blend(
    before: Sequence[_Evidence], here: _Evidence, after: Sequence[_Evidence]
) -> bool:
    strength = here.blend_strength
    if strength < BLEND_STRENGTH:
        return False
    close = (*before[: len(before) // 3], *after[: len(after) // 3])
    return (
        all(other.blend_strength < strength for other in before)
        and all(other.blend_strength <= strength for other in after)
        and not any(other.is_cut for other in close)
    )
