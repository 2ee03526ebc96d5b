"""The views of one window."""

from collections.abc import Iterable, Sequence

import numpy as np

from shotrank.arrays import Image, Integers
from shotrank.media.evidence import KINDS, Kind
from shotrank.media.images import resize
from shotrank.media.motion import motion_views
from shotrank.media.pictures import Picture
from shotrank.media.subject import subject_view
from shotrank.media.ticks import Frame

ROWS_PER_SECOND = 30
MIN_ROWS, MAX_ROWS = 64, 240
CUBE_FRAMES_PER_SECOND = 15
MAX_CUBE_FRAMES = 128
EXTRA_KEYFRAME_SCALE = 0.75


class Sample:
    """The pictures that a window sees."""

    def __init__(self, frames: Sequence[Frame], end_s: float, *, is_whole: bool = True) -> None:
        self._is_whole = is_whole
        self._pictures = [frame.picture for frame in frames]
        self._times_s = [frame.start_s for frame in frames]
        self._duration_s = end_s - frames[0].start_s

    def views(self, kinds: Iterable[Kind] = KINDS) -> dict[str, Image]:
        made = (kind.from_pictures(self) for kind in kinds if kind.from_pictures)
        return {name: view for views in made for name, view in views.items()}

    def keyframes(self) -> dict[str, Image]:
        # Part of a take keeps to its middle: at its edges, what happens is only entering the view.
        pictures = self._spread(3) if self._is_whole else self._spread(7)[2:5]
        early, keyframe, late = (picture.rgb() for picture in pictures)
        height, width, _ = keyframe.shape
        size = round(width * EXTRA_KEYFRAME_SCALE), round(height * EXTRA_KEYFRAME_SCALE)
        return {"keyframe": keyframe, "early": resize(early, *size), "late": resize(late, *size)}

    def tomographs(self) -> dict[str, Image]:
        rows = min(max(round(self._duration_s * ROWS_PER_SECOND), MIN_ROWS), MAX_ROWS)
        lines = self._spread(min(rows, len(self._pictures)))
        height, width = lines[0].planes[0].shape
        return {
            "ch": resize(_tomograph(lines, axis=0), width, rows),
            "cv": resize(_tomograph(lines, axis=1), height, rows),
        }

    def motion(self) -> dict[str, Image]:
        wanted = max(round(self._duration_s * CUBE_FRAMES_PER_SECOND), 8)
        sample = self._spread(min(wanted, MAX_CUBE_FRAMES, len(self._pictures)))
        cube = np.stack([picture.rgb(divisor=2) for picture in sample])
        return motion_views(cube, self._duration_s)

    def subject(self) -> dict[str, Image]:
        return {"subject": subject_view([it.planes[0] for it in self._pictures], self._times_s)}

    def _spread(self, count: int) -> list[Picture]:
        """The pictures on show in the middle of each of `count` equal spans of time."""
        middles_s = self._times_s[0] + (np.arange(count) + 0.5) / count * self._duration_s
        shown: Integers = np.searchsorted(self._times_s, middles_s, side="right") - 1
        return [self._pictures[index] for index in shown]


def _tomograph(pictures: Sequence[Picture], axis: int) -> Image:
    """Stack each picture's central row (axis 0) or column (axis 1), the earliest on top."""
    planes = [
        np.array(
            [plane[len(plane) // 2] for plane in (map(np.transpose, alike) if axis else alike)]
        )
        for alike in zip(*(picture.planes for picture in pictures), strict=True)
    ]
    return Picture(planes, pictures[0].colour).rgb()
