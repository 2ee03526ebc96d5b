"""The views of one shot, gathered in bounded memory."""

from collections.abc import Iterable, Sequence

import numpy as np

from shotrank.arrays import Image, Integers
from shotrank.media.evidence import KINDS, Kind
from shotrank.media.images import resize
from shotrank.media.motion import motion_views
from shotrank.media.pictures import Picture

MAX_PICTURES = 384
"""Past this, every other picture is dropped, which leaves about one for each tomograph row."""

ROWS_PER_SECOND = 30
MIN_ROWS, MAX_ROWS = 64, 240
CUBE_FRAMES_PER_SECOND = 15
MAX_CUBE_FRAMES = 128
EXTRA_KEYFRAME_SCALE = 0.75


class ShotSample:
    """Evenly spaced pictures of a shot whose length is not yet known."""

    def __init__(self) -> None:
        self.frames = 0
        self._stride = 1
        self._pictures: list[Picture] = []
        self._times_s: list[float] = []

    def add(self, picture: Picture, time_s: float) -> None:
        if self.frames % self._stride == 0:
            self._pictures.append(picture)
            self._times_s.append(time_s)
            if len(self._pictures) > MAX_PICTURES:
                del self._pictures[1::2], self._times_s[1::2]
                self._stride *= 2
        self.frames += 1

    def views(self, end_s: float, kinds: Iterable[Kind] = KINDS) -> dict[str, Image]:
        made = (kind.from_pictures(self, end_s) for kind in kinds if kind.from_pictures)
        return {name: view for views in made for name, view in views.items()}

    def keyframes(self, end_s: float) -> dict[str, Image]:
        early, keyframe, late = (picture.rgb() for picture in self._spread(3, end_s))
        height, width, _ = keyframe.shape
        size = round(width * EXTRA_KEYFRAME_SCALE), round(height * EXTRA_KEYFRAME_SCALE)
        return {"keyframe": keyframe, "early": resize(early, *size), "late": resize(late, *size)}

    def tomographs(self, end_s: float) -> dict[str, Image]:
        rows = min(max(round((end_s - self._times_s[0]) * ROWS_PER_SECOND), MIN_ROWS), MAX_ROWS)
        lines = self._spread(min(rows, len(self._pictures)), end_s)
        height, width = lines[0].planes[0].shape
        return {
            "ch": resize(_tomograph(lines, axis=0), width, rows),
            "cv": resize(_tomograph(lines, axis=1), height, rows),
        }

    def motion(self, end_s: float) -> dict[str, Image]:
        duration_s = end_s - self._times_s[0]
        wanted = max(round(duration_s * CUBE_FRAMES_PER_SECOND), 8)
        sample = self._spread(min(wanted, MAX_CUBE_FRAMES, len(self._pictures)), end_s)
        return motion_views(np.stack([picture.rgb(divisor=2) for picture in sample]), duration_s)

    def _spread(self, count: int, end_s: float) -> list[Picture]:
        """The pictures on show in the middle of each of `count` equal spans of the shot."""
        start_s = self._times_s[0]
        moments_s = start_s + (np.arange(count) + 0.5) / count * (end_s - start_s)
        shown: Integers = np.searchsorted(self._times_s, moments_s, side="right") - 1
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
