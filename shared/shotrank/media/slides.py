"""Changes to a picture that is held still, such as a slide.

Two slides on one template make nearly the same thumbnail, so their strokes are compared instead:
the sharp steps from one pixel to the next.
"""

from typing import NamedTuple

import cv2
import numpy as np

from shotrank.compiled import kernel
from shotrank.media.bars import BOX_LEVEL, BOX_PX, Boxes
from shotrank.media.colour import Plane
from shotrank.media.signatures import Signature

REPLACED_SHARE, REPLACED_LINE_SHARE = 0.15, 0.5
"""The share of strokes that must go. More must where they lie in one line, as a caption's do."""

MIN_STROKES = 60
"""Fewer could be a pointer or a clock."""

_MIN_ROW_STROKES = 7
_STROKE_LEVELS, _STILL_LEVELS = 24, 12
_MAX_GAIN = 2
"""Single pixels are too noisy to be brightened as far as thumbnails are."""

_BOX_STIR_LEVELS, _BOX_JUMP_LEVELS, _MIN_JUMPED_BOXES = 0.5, 4, 16
_LINE_HEIGHT, _FOOT_HEIGHT = 0.2, 0.2
"""Shares of the frame. The foot is left out, since subtitles come and go there."""

_MAX_RESTLESS, _MAX_INSET = 0.25, 0.08
"""What may move while a picture counts as held: a share of its area, or of the frame."""

_CAPTION_RESTLESS = 4
"""One line is a caption, not a slide, if this many times as much moves around it."""

_PLAIN_LEVELS, _MIN_PLAIN = 1, 0.2
"""Where anything moves, this share must be plain ground, or it is a camera's picture."""

_MAX_CHANGED, _MAX_AMENDED = 0.3, 0.6
"""A slide keeps its ground: the most that changes of its pixels, and of its thumbnail."""

_WRITING_PX_PER_STROKE = 2
_MAX_STIRRED = 0.4
"""Faint changes for each plain one. A new slide has few, and a camera's next picture many."""


class _Strokes(NamedTuple):
    had: int
    lost: int
    gained: int
    span_px: int
    """From the highest row that lost or gained strokes to the lowest."""
    changed_px: int

    @property
    def is_writing(self) -> bool:
        """Letters are all edge, where a body that moves has an inside too."""
        return self.changed_px <= _WRITING_PX_PER_STROKE * (self.lost + self.gained)


def is_replaced(earlier: Signature, old: Signature, new: Signature, later: Signature) -> bool:
    """Whether `old`, held since `earlier`, gives way to other writing, held until `later`."""
    jumped, stirred, restless = _count_boxes(earlier.boxes, old.boxes, new.boxes, later.boxes)
    if jumped < _MIN_JUMPED_BOXES:
        return False
    may_move_px = max(_MAX_RESTLESS * max(old.area_px, new.area_px), _MAX_INSET * old.luma.size)
    if restless * BOX_PX**2 > may_move_px:
        return False
    if restless >= _MIN_JUMPED_BOXES and not (_has_plain_ground(old) or _has_plain_ground(new)):
        return False
    strokes = _strokes(earlier, old, new, later)
    is_one_line = strokes.span_px < _LINE_HEIGHT * min(old.luma.shape)
    if is_one_line and restless > _CAPTION_RESTLESS * jumped:
        return False
    return (
        strokes.changed_px <= _MAX_CHANGED * old.luma.size
        and (strokes.is_writing or stirred <= _MAX_STIRRED * jumped)
        and min(strokes.lost, strokes.gained) >= MIN_STROKES
        and strokes.lost > (REPLACED_LINE_SHARE if is_one_line else REPLACED_SHARE) * strokes.had
        and not _has_shifted(old.luma, new.luma)
    )


def is_amended(old: Signature, new: Signature) -> bool:
    """Whether what was there remains, and only writing is added, such as a bullet."""
    if old.changed_share(new) > _MAX_AMENDED:
        return False
    strokes = _strokes(old, old, new, new)
    return (
        strokes.had >= MIN_STROKES
        and strokes.lost <= REPLACED_SHARE * strokes.had
        and strokes.is_writing
    )


def _strokes(earlier: Signature, old: Signature, new: Signature, later: Signature) -> _Strokes:
    rows = round((1 - _FOOT_HEIGHT) * len(old.luma))
    planes = (frame.luma[:rows] for frame in (earlier, old, new, later))
    return _Strokes(*_count_strokes(float(min(old.gain, new.gain, _MAX_GAIN)), *planes))


def _has_plain_ground(frame: Signature) -> bool:
    """Bars at the sides count as ground, since a dark slide's margins look the same."""
    boxes = frame.boxes
    if frame.bars and (area := frame.bars.inside):
        boxes = boxes[area.top // BOX_PX : area.bottom // BOX_PX]
    here, above, beside = boxes[1:, 1:], boxes[:-1, 1:], boxes[1:, :-1]
    steps = np.maximum(abs(here - above), abs(here - beside))
    return bool(np.count_nonzero(steps <= _PLAIN_LEVELS * BOX_LEVEL) >= _MIN_PLAIN * steps.size)


def _has_shifted(old: Plane, new: Plane) -> bool:
    """A nudge of the camera, or a scroll, moves every stroke but replaces none."""
    shift, agreement = cv2.phaseCorrelate(old.astype(np.float32), new.astype(np.float32))
    return agreement > 0.5 and max(map(abs, shift)) > 0.6


@kernel
def _count_boxes(earlier: Boxes, old: Boxes, new: Boxes, later: Boxes) -> tuple[int, int, int]:
    """How many change from `old` to `new` alone, plainly and faintly, and how many do not rest."""
    a, b, c, d = earlier.ravel(), old.ravel(), new.ravel(), later.ravel()
    plain, faint = np.int16(_BOX_JUMP_LEVELS * BOX_LEVEL), np.int16(_BOX_STIR_LEVELS * BOX_LEVEL)
    jumped = changed = restless = np.int32(0)
    for index in range(len(a)):
        unrest = max(abs(np.int16(a[index] - b[index])), abs(np.int16(c[index] - d[index])))
        change = np.int16(abs(np.int16(b[index] - c[index])) - 4 * unrest)
        jumped = np.int32(jumped + (change > plain))
        changed = np.int32(changed + (change > faint))
        restless = np.int32(restless + (unrest > plain))
    return int(jumped), int(changed - jumped), int(restless)


@kernel
def _count_strokes(
    gain: float, earlier: Plane, old: Plane, new: Plane, later: Plane
) -> tuple[int, int, int, int, int]:
    """The fields of `_Strokes`. Only pixels that are still on both sides count."""
    stroke, still = np.float32(_STROKE_LEVELS / gain), np.float32(_STILL_LEVELS / gain)
    had = lost = gained = changed = 0
    top, bottom = len(old), 0
    for y in range(len(old)):
        before, a, b, after = earlier[y], old[y], new[y], later[y]
        # Counting each row in floats lets the loop vectorise.
        row_had = row_lost = row_gained = row_changed = np.float32(0)
        for x in range(len(a) - 1):
            old_level, new_level = np.float32(a[x]), np.float32(b[x])
            is_still = (abs(old_level - before[x]) <= still) & (abs(new_level - after[x]) <= still)
            was, now = a[x + 1] - old_level, b[x + 1] - new_level
            was_stroke, is_stroke = is_still & (abs(was) > stroke), is_still & (abs(now) > stroke)
            # A stroke that keeps a fifth of its strength was only dimmed or recoloured.
            kept = np.float32(5) * was * now
            row_had += np.float32(was_stroke)
            row_lost += np.float32(was_stroke & (kept < was * was))
            row_gained += np.float32(is_stroke & (kept < now * now))
            row_changed += np.float32(is_still & (abs(old_level - new_level) > still))
        had, lost = had + int(row_had), lost + int(row_lost)
        gained, changed = gained + int(row_gained), changed + int(row_changed)
        if row_lost + row_gained > _MIN_ROW_STROKES:
            top, bottom = min(top, y), y
    return had, lost, gained, bottom - top, changed
