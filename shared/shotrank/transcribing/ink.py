"""A picture's sharp edges, which tell cheaply whether a text has come, stayed or gone.

Each pixel has a bit for each way in which brightness may step there: up or down, across or along.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from shotrank.media.colour import Plane
from shotrank.transcribing.ocr import Corners

type Edges = NDArray[np.uint8]

ROW_PX = 16
"""The height of the rows in which a picture is searched for new text."""

_STRONG, _FAINT = 32, 16
_TEXT_DENSITY = 0.03
_MOSTLY = 0.75
# Of a letter's edges. An 8 that becomes a 3 keeps four fifths, and the reverse adds a sixth.
_KEPT_SHARE = 0.85
_ADDED_SHARE = 0.12
_LEAST_PIXELS = 8


class Sketch(NamedTuple):
    """A strong edge is taken to remain for as long as a faint one does, which outlasts noise."""

    strong: Edges
    faint: Edges

    @classmethod
    def of(cls, luma: Plane) -> Self:
        steps = [cv2.Sobel(luma, cv2.CV_16S, dx, 1 - dx, ksize=1) for dx in (0, 1)]
        return cls(_edges(steps, _STRONG), _edges(steps, _FAINT))


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, corners: Corners) -> Self:
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        return cls(int(left), int(top), int(right) + 1, int(bottom) + 1)

    @property
    def thickness(self) -> int:
        return min(self.right - self.left, self.bottom - self.top)

    @property
    def pixels(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, by: float) -> Box:
        px = round(by * self.thickness)
        return Box(self.left - px, self.top - px, self.right + px, self.bottom + px)

    def is_at(self, other: Box) -> bool:
        """Whether either lies mostly in the other. The boxes of neighbouring lines overlap too."""
        return max(self.share_in(other), other.share_in(self)) > 0.6

    def share_in(self, other: Box) -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        area = (self.right - self.left) * (self.bottom - self.top)
        return max(width, 0) * max(height, 0) / area


class Ink:
    """The edges within a line's box, less the margin that the box has around its letters."""

    def __init__(self, resting: Edges, sketch: Sketch, box: Box) -> None:
        self._box = box.grown(-0.15)
        still, strong = resting[self._box.pixels], sketch.strong[self._box.pixels]
        # Those that rest are rid of what moves behind, unless the line itself has only just come.
        self._edges = (
            still if 2 * np.count_nonzero(still) > np.count_nonzero(strong) else strong
        ).copy()
        self._blank = ~sketch.faint[self._box.pixels]
        self._counts = self._by_letter(self._edges)

    def is_in(self, sketch: Sketch) -> bool:
        """Whether every letter is still there."""
        judged = self._counts >= max(_LEAST_PIXELS, self._counts.mean() / 2)
        kept = self._by_letter(self._edges & sketch.faint[self._box.pixels])
        return bool(judged.any() and (kept >= _KEPT_SHARE * self._counts)[judged].all())

    def is_mostly_in(self, sketch: Sketch) -> bool:
        kept = np.bitwise_count(self._edges & sketch.faint[self._box.pixels]).sum()
        return bool(kept > _MOSTLY * np.bitwise_count(self._edges).sum())

    def is_added_to(self, edges: Edges) -> bool:
        """Whether a letter has gained strokes, as when a 3 becomes an 8."""
        added = self._by_letter(edges[self._box.pixels] & self._blank)
        return bool(added.max() > max(_LEAST_PIXELS, _ADDED_SHARE * self._counts.max()))

    def _by_letter(self, edges: Edges) -> NDArray[np.int64]:
        along = np.bitwise_count(edges).sum(axis=int(np.argmin(edges.shape)), dtype=np.int64)
        return np.convolve(along, np.ones(max(self._box.thickness // 2, 1), np.int64), "valid")


def busy_rows(edges: Edges) -> NDArray[np.bool]:
    """Which rows of `ROW_PX` have a place with as many upright strokes as a few letters have."""
    height, width = (-(-side // ROW_PX) for side in edges.shape)
    padded = np.pad(edges, [(0, -side % ROW_PX) for side in edges.shape])
    sides = [
        cv2.blur(cv2.resize(it, (width, height), interpolation=cv2.INTER_AREA), (3, 1))
        for it in ((padded & 1) * 255, (padded & 2) * 127)
    ]
    busy: NDArray[np.bool] = np.minimum(*sides).max(axis=1) > 255 * _TEXT_DENSITY
    return busy


def _edges(steps: list[np.ndarray], least: int) -> Edges:
    edges = np.zeros(steps[0].shape, np.uint8)
    for step in steps:
        for is_edge in (step > least, step < -least):
            edges += edges
            edges += is_edge.view(np.uint8)
    return edges
