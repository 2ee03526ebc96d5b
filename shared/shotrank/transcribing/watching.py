"""Follow the text in a run of frames, using the networks only where something has changed.

A caption's edges stand still, whatever moves behind it. So a line is taken to stay for as long as
its edges do, and only the rows in which new edges have come to rest are searched for text.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from shotrank.arrays import Image
from shotrank.media.pictures import Picture
from shotrank.transcribing.captions import Line, letters, likeness
from shotrank.transcribing.ink import ROW_PX, Box, Ink, Sketch, busy_rows
from shotrank.transcribing.ocr import Corners, Ocr, Reading, scaled
from shotrank.words.spelling import UNSPACED

STEP_S = 0.25
"""The time from one frame that is shown to the next."""

_WHOLE_SEARCH_S = 1
"""Searches are spaced so that together they cover at most one whole picture in this time."""

_MOVING_SEARCH_S = 2
"""How often rows are searched whose edges never rest, as those of credits and tickers do not."""

_REMEMBERED = round((_MOVING_SEARCH_S + _WHOLE_SEARCH_S) / STEP_S)
_MARGIN_ROWS = 2
_SURE = 0.96
_SURE_IN_AN_ALPHABET = 0.9
"""There it is mostly the spaces that are doubted, and they count for nothing."""

_TRIES = 3
_BLINK_S = 0.8


@dataclass(eq=False)
class _Shown:
    """A line that may still be there.

    Attributes:
        is_held: All its ink has been in every frame since it was last read; until `held_s`, if not.
        has_rested: Its ink has outlasted a step, so it does not move.
        is_missed: It was searched for since, and not found.
    """

    line: Line
    ink: Ink
    held_s: float
    is_held: bool = True
    has_rested: bool = False
    is_missed: bool = False


class Watcher:
    """Is shown a frame every `STEP_S`. Times are those of the frames.

    It keeps the edges that each place had when it was last searched, which are `_known`, and those
    that this frame shares with the one before, which are `_resting`.
    """

    def __init__(self, ocr: Ocr) -> None:
        self._ocr = ocr
        self._lines: list[Line] = []
        self._shown: list[_Shown] = []
        self._recent = deque[tuple[float, Sketch]](maxlen=_REMEMBERED)
        self._free_at_s = -math.inf

    def see(self, time_s: float, picture: Picture, in_full: Callable[[], Image]) -> None:
        """Take the next frame: at the size at which text is found, and that at which it is read."""
        sketch = Sketch.of(picture.planes[0])
        if not self._recent:
            self._known = np.zeros_like(sketch.faint)
            self._due = np.ones_like(busy_rows(sketch.strong))
            self._searched_at_s = np.full(len(self._due), time_s)
        before = self._recent[-1][1] if self._recent else sketch
        self._resting = sketch.strong & before.faint
        self._recent.append((time_s, sketch))
        self._picture, self._in_full = picture, cache(in_full)
        for shown in self._shown:
            self._follow(shown, time_s, sketch)
        if time_s >= self._free_at_s:
            self._search_what_changed(time_s - _MOVING_SEARCH_S)

    def finish(self) -> list[Line]:
        """Each from the first frame that has it to the last."""
        if self._recent:
            self._search_what_changed(-math.inf)
        return self._lines

    def _follow(self, shown: _Shown, time_s: float, sketch: Sketch) -> None:
        line, ink = shown.line, shown.ink
        if shown.is_held and ink.is_in(sketch) and not ink.is_added_to(self._resting):
            line.end_s, shown.has_rested, shown.held_s = time_s, True, time_s
            return
        # It stays, unless a search finds that it has given way to a text that is much like it.
        if line.end_s > time_s - 1.5 * STEP_S and ink.is_mostly_in(sketch):
            line.end_s, shown.has_rested = time_s, True
        if shown.is_held:
            shown.is_held = False
            self._due[_rows(line.box)] |= shown.has_rested and line.is_text
            self._known[line.box.pixels] &= sketch.faint[line.box.pixels]

    def _search_what_changed(self, overdue_s: float) -> None:
        time_s, sketch = self._recent[-1]
        due = self._due | busy_rows(self._resting & ~self._known)
        if (is_overdue := self._searched_at_s <= overdue_s).any():
            due |= is_overdue & busy_rows(sketch.strong & ~self._known)
        self._free_at_s = time_s
        for rows in self._bands(due):
            self._due[rows], self._searched_at_s[rows] = False, time_s
            self._search(rows.start * ROW_PX, rows.stop * ROW_PX)
            self._free_at_s += _WHOLE_SEARCH_S * (rows.stop - rows.start) / len(due)

    def _bands(self, due: np.ndarray) -> Iterator[slice]:
        """Runs of rows that hold the due ones, with a margin, and cut no line that has changed."""
        for shown in self._shown:
            if not shown.is_held and due[rows := _rows(shown.line.box)].any():
                due[rows] = True
        wide = np.convolve(due, np.ones(2 * _MARGIN_ROWS + 1))[_MARGIN_ROWS:-_MARGIN_ROWS] > 0
        ends = np.flatnonzero(np.diff(wide, prepend=False, append=False)).tolist()
        return map(slice, ends[::2], ends[1::2], strict=True)

    def _search(self, top: int, bottom: int) -> None:
        time_s, sketch = self._recent[-1]
        height = len(sketch.faint)
        luma, *chroma = self._picture.planes
        planes = [luma[top:bottom], *(plane[top // 2 : bottom // 2] for plane in chroma)]
        band = self._picture._replace(planes=planes).rgb()
        for corners in self._ocr.find(band):
            box = Box.around(corners := corners + np.array([0, top], np.float32))
            is_cut = 0 < top >= box.top - 1 or height > bottom <= box.bottom + 1
            if not is_cut:
                self._meet(box, corners)
            elif box.thickness > _MARGIN_ROWS * ROW_PX:  # A title, whose box outgrows the margin.
                self._due[_rows(box)] = True
        self._known[top:bottom] = sketch.faint[top:bottom]
        for shown in self._shown:
            is_within = top <= shown.line.box.top and shown.line.box.bottom <= bottom + 1
            shown.is_missed |= is_within and not shown.is_held
        self._shown = [it for it in self._shown if time_s - it.line.end_s < _REMEMBERED * STEP_S]

    def _meet(self, box: Box, corners: Corners) -> None:
        """Take a line that was found for one that stays, one that is back, or a new one."""
        time_s = self._recent[-1][0]
        held = [it for it in self._shown if it.is_held and box.is_at(it.line.box)]
        if sum(box.share_in(it.line.box.grown(0.25)) for it in held) > 0.9:
            for line in (it.line for it in held if it.line.box.share_in(box) > 0.8):
                is_doubtful = line.best.score < _SURE and len(line.readings) < _TRIES
                if is_doubtful and box.share_in(line.box) > 0.8:
                    line.readings.append(self._read(corners))
            return
        reading = self._read(corners)
        ink = Ink(self._resting, self._recent[-1][1], box)
        start_s = time_s
        for earlier_s, sketch in reversed(self._recent):
            if not ink.is_mostly_in(sketch):
                break
            start_s = earlier_s
        parts = [it for it in held if it.line.box.share_in(box) > 0.7]
        lost = [it for it in self._shown if not it.is_held]
        fits = {it: _fit(it, box, reading, start_s) for it in (*parts, *lost)}
        if fits and fits[same := max(fits, key=fits.__getitem__)]:
            line = same.line
            line.box, line.end_s = box, time_s
            parts.append(same)
        else:
            # Two captions may differ by so little that the ink of one is found in the other.
            for former in (it for it in lost if box.is_at(it.line.box)):
                start_s = max(start_s, min(former.held_s + STEP_S, time_s))
                former.line.end_s = max(min(former.line.end_s, start_s - STEP_S), former.held_s)
            self._lines.append(line := Line(box, start_s, time_s))
        line.readings.append(reading)
        self._shown = [it for it in self._shown if it not in parts]
        self._shown.append(_Shown(line, ink, time_s, has_rested=start_s < time_s - STEP_S))

    def _read(self, corners: Corners) -> Reading:
        image = self._in_full()
        return self._ocr.read(image, scaled(corners, self._known.shape, image.shape))


def _rows(box: Box) -> slice:
    return slice(box.top // ROW_PX, -(-box.bottom // ROW_PX))


def _fit(shown: _Shown, box: Box, reading: Reading, start_s: float) -> float:
    """How surely a reading, whose ink has been there since a time, is of a line from before."""
    before = shown.line.best
    if shown.is_missed and start_s - shown.line.end_s > _BLINK_S:
        return 0
    sure = _SURE if UNSPACED.search(reading.text) else _SURE_IN_AN_ALPHABET
    if shown.has_rested and min(before.score, reading.score) >= sure:
        # Neither is a slip, so "Gate 12" has given way to "Gate 13".
        return float(letters(before.text) == letters(reading.text))
    return likeness(before.text, reading.text)
