"""Where shots begin: cuts, new slides, fades, and blends such as dissolves and wipes.

A verdict depends only on the frames within 2.2 seconds, so it is the same wherever decoding
began, and a live stream gets it promptly.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from shotrank.media.signatures import Frame, Signature
from shotrank.media.slides import is_amended, is_replaced
from shotrank.media.steps import (
    FAINT_CONTRAST,
    LIT_CONTRAST,
    MAX_FRAME_RATE,
    NEIGHBOURHOOD_S,
    REACH_S,
    Step,
    Steps,
    frames_in,
    in_context,
    lit,
    steps_of,
)

CUT_NOVELTY = 0.3
"""How far a cut stands above the steps around it. Lower finds more jump cuts, and more jolts."""

RECOLOURED = 0.4
"""The recolouring that a doubtful change must show, or it is taken for a move within the scene."""

SUDDEN_NOVELTY, SUDDEN_RATIO, SUDDEN_DISTANCE = 0.25, 4, 10
"""Less will do for a step that recolours and goes many times as far, as under fixed graphics."""

BUSY_NOVELTY = 0.4
"""The most that those steps can count against a cut, so that a rapid montage keeps its cuts."""

BLEND_STRENGTH = 0.35
"""Lower finds dissolves between livelier shots, and takes more camera moves for dissolves."""

SURE_BLEND_STRENGTH, MIXED, SWEPT = 0.5, 0.5, 0.5
"""More is asked of a change that neither mixes nor recolours most of the picture, as motion may."""

BLEND_SPANS_S = (0.4, 0.8, 1.6)
FLASH_S = 0.2
"""A scene that returns within this time was interrupted, not cut."""

# Distances under which a frame repeats the last, or is too like it for a cut or a blend.
REPEAT_DISTANCE, CUT_DISTANCE, BLEND_DISTANCE = 1, 4, 12
MAX_FADE_STEP = 100

HOLD_S = 0.4
"""How long a slide stays still, before and after it changes."""

SLIDE_FADE_S, SLIDE_MIXTURE = 1.0, 0.55
"""The longest cross-fade between slides, and how evenly its middle mixes them."""


def context_frames(frame_rate: float) -> int:
    """How many frames on either side can bear on a verdict."""
    return 2 * frames_in(REACH_S, frame_rate) + frames_in(NEIGHBOURHOOD_S, frame_rate) + 1


def find_boundaries(
    frames: Iterable[Frame], frame_rate: float, doubts: Iterable[bool] = repeat(True)
) -> Iterator[bool]:
    """Say for each frame whether a new shot begins with it. None does where there is no doubt."""
    reach = frames_in(REACH_S, frame_rate)
    places = zip(in_context(steps_of(frames, frame_rate), reach), doubts, strict=False)
    evidence = (_weigh(*place, frame_rate) if doubt else _Evidence() for place, doubt in places)
    for before, here, after in in_context(evidence, reach):
        if here.is_fade:
            yield here.is_cut or not any(other.is_cut for other in before[: reach // 2])
        else:
            yield here.is_cut or _is_strongest_blend(before, here, after)


class _Evidence(NamedTuple):
    is_cut: bool = False
    is_fade: bool = False
    blend_strength: float = 0.0
    fade_strength: float = 0.0
    """The strength of a blend near blank frames, which is part of a fade."""


def _weigh(before: Steps, step: Step, after: Steps, frame_rate: float) -> _Evidence:
    blends = (blend_over(leg, before, step, after) for leg in blend_legs(before, after, frame_rate))
    strength = max([slide_blend_strength(before, step, after, frame_rate), *blends])
    is_fading = strength and any(other.is_blank != step.is_blank for other in (*before, *after))
    strengths = (0.0, strength) if is_fading else (strength, 0.0)
    is_cut = _is_cut(before, step, after, frame_rate)
    is_cut = is_cut or is_new_slide(before, step, after, 0, frame_rate)
    return _Evidence(is_cut, _is_fade(before, step, after, frame_rate), *strengths)


def is_new_slide(before: Steps, step: Step, after: Steps, margin: int, frame_rate: float) -> bool:
    """Whether one held picture replaces another, over the step and `margin` on either side."""
    hold = int(HOLD_S * min(frame_rate, MAX_FRAME_RATE))
    if margin + hold >= len(before) or margin + hold > len(after):
        return False
    since = step, *after
    old, new = before[margin].frame, since[margin].frame
    # A repeated movement can come back to one place, but not at two unrelated times.
    far, near = margin + hold, margin + round(0.4 * hold)
    if not is_replaced(before[far].frame, old, new, since[far].frame):
        return False
    return is_replaced(before[near].frame, old, new, since[near].frame)


def slide_blend_strength(before: Steps, step: Step, after: Steps, frame_rate: float) -> float:
    """How nearly this frame is the middle of a cross-fade between slides."""
    margin = frames_in(SLIDE_FADE_S / 2, frame_rate)
    if margin >= min(len(before), len(after)):
        return 0.0
    mixed = before[margin].frame.mixture(step.frame, after[margin - 1].frame)
    is_blend = mixed > SLIDE_MIXTURE and is_new_slide(before, step, after, margin, frame_rate)
    return mixed if is_blend else 0.0


def _is_cut(before: Steps, step: Step, after: Steps, frame_rate: float) -> bool:
    """A step far more novel than its neighbours, after which the old scene does not return."""
    if step.distance < CUT_DISTANCE:
        return False
    adjacent = sorted(other.distance for other in (*before[:1], *after[:1])) or [0]
    # The last step of a fade loses every edge at once, but goes no further than the others.
    contrast = min(each.contrast * each.gain for each in (step.previous, step.frame))
    is_faint = contrast < FAINT_CONTRAST
    least = min(2 * adjacent[-1], MAX_FADE_STEP) if is_faint else 1.2 * adjacent[0]
    if step.distance < least or step.novelty < SUDDEN_NOVELTY:
        return False
    neighbours = nearest_changes(before, after, frame_rate)
    stride = max((other.distance for other in neighbours), default=0)
    is_sudden = step.distance > max(SUDDEN_DISTANCE, SUDDEN_RATIO * stride)
    is_recoloured = is_sudden and step.previous.recolouring(step.frame) >= RECOLOURED
    enough = SUDDEN_NOVELTY if is_recoloured else CUT_NOVELTY
    return (
        step.novelty - usual_novelty(neighbours) >= enough
        and not _is_lesser_half(before, step, after)
        and not _is_flash(before, step, after, frame_rate, enough)
        and not is_amended(step.previous, step.frame)
    )


def _is_lesser_half(before: Steps, step: Step, after: Steps) -> bool:
    """Changing a frame rate can mix the frames around a cut, which then takes two steps."""
    halves = [(other, other.previous, step.frame) for other in before[:1]]
    halves += [(other, step.previous, other.frame) for other in after[:1]]
    return any(
        other.novelty > step.novelty and old.distance(new) > 0.9 * (step.distance + other.distance)
        for other, old, new in halves
    )


def nearest_changes(before: Steps, after: Steps, frame_rate: float) -> Steps:
    """Three steps a side that show how busy the shot is. Repeats would make it seem still."""
    sides = (side[: frames_in(REACH_S / 2, frame_rate)] for side in (before, after))
    ordered = (sorted(side, key=lambda step: step.distance < REPEAT_DISTANCE) for side in sides)
    return [step for side in ordered for step in side[:3]]


def usual_novelty(neighbours: Steps) -> float:
    return min(median(other.novelty for other in neighbours) if neighbours else 0, BUSY_NOVELTY)


def _is_flash(
    before: Steps, step: Step, after: Steps, frame_rate: float, novelty: float = CUT_NOVELTY
) -> bool:
    """Whether a frame shortly before the step matches one shortly after it."""
    length = int(FLASH_S * min(frame_rate, MAX_FRAME_RATE)) + 1
    return any(
        old.frame.novelty(new.frame) < novelty
        for age, old in enumerate(before[:length])
        for new in [step, *after][: length - age]
        if old is not before[0] or new is not step
    )


def _is_fade(before: Steps, step: Step, after: Steps, frame_rate: float) -> bool:
    """The end of a run of blank frames, or the start of one long enough to be a shot."""
    reach = frames_in(REACH_S, frame_rate)
    if len(before) < reach or step.is_blank == before[0].is_blank:
        return False
    lasts = reach if step.is_blank else reach // 3
    if len(after) < lasts or any(other.is_blank != step.is_blank for other in after[:lasts]):
        return False
    if is_amended(before[reach // 4].frame, (step, *after)[reach // 4].frame):
        return False  # A slide's first bullet.
    if lit(step.frame) > LIT_CONTRAST:
        return not _is_flash(before, step, after, frame_rate)
    # A dark scene may hover around blank without ever fading.
    return any(lit(other.frame) > LIT_CONTRAST for other in (before if step.is_blank else after))


def blend_legs(before: Steps, after: Steps, frame_rate: float) -> list[int]:
    """A quarter of each span for which there is room, in frames."""
    legs = (frames_in(span_s / 4, frame_rate) for span_s in BLEND_SPANS_S)
    return [leg for leg in legs if 2 * leg <= min(len(before), len(after))]


def blend_over(leg: int, before: Steps, step: Step, after: Steps, slack: float = 1) -> float:
    """How novel the scene is across this frame, if it changes by a straight path.

    In a dissolve or a wipe each pixel goes from its old value to its new one and never turns
    back, so the legs of the path add up to the distance between its ends. Under motion they
    add up to far more.
    """
    first, last = before[2 * leg - 1].frame, after[2 * leg - 1].frame
    legs = before[leg - 1].frame, step.frame, after[leg - 1].frame
    distance, path, nearer_end = first.journey(*legs, last)
    if slack * distance < BLEND_DISTANCE or nearer_end <= 0.3 * distance:
        return 0.0
    straightness = slack * (distance / path) ** 2
    if straightness <= BLEND_STRENGTH:
        return 0.0
    span = (*before[: 2 * leg - 1], step, *after[: 2 * leg])
    if max(map(attrgetter("distance"), span)) >= slack * distance / 2:  # One step does it.
        return 0.0
    strength = straightness * first.novelty(last)
    return strength if _is_blend(first, step.frame, last, strength) else 0.0


def _is_blend(first: Signature, middle: Signature, last: Signature, strength: float) -> bool:
    if strength < BLEND_STRENGTH:
        return False
    is_convincing = (
        strength >= SURE_BLEND_STRENGTH
        or first.mixture(middle, last) >= MIXED
        or (first.recolouring(last) >= RECOLOURED and first.changed_share(last) >= SWEPT)
    )
    return is_convincing and not is_amended(first, last)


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
        and not any(other.is_cut or other.fade_strength >= strength for other in close)
    )
