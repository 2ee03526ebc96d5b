"""The views of one window."""

from collections.abc import Iterable, Sequence

import numpy as np

from shotrank.arrays import Floats, Image, Integers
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
        self._times_s = np.array([frame.start_s for frame in frames])
        self._decoded = np.array([at for at, it in enumerate(frames) if not it.is_stand_in] or [0])
        self._duration_s = end_s - frames[0].start_s

    def views(self, kinds: Iterable[Kind] = KINDS) -> dict[str, Image]:
        made = (kind.from_pictures(self) for kind in kinds if kind.from_pictures)
        return {name: view for views in made for name, view in views.items()}

    def keyframes(self) -> dict[str, Image]:
        # Part of a take keeps to its middle: at its edges, what happens is only entering the view.
        shown = self._spread(3) if self._is_whole else self._spread(7)[2:5]
        early, keyframe, late = (self._pictures[index].rgb() for index in shown)
        height, width, _ = keyframe.shape
        size = round(width * EXTRA_KEYFRAME_SCALE), round(height * EXTRA_KEYFRAME_SCALE)
        return {"keyframe": keyframe, "early": resize(early, *size), "late": resize(late, *size)}

    def tomographs(self) -> dict[str, Image]:
        rows = min(max(round(self._duration_s * ROWS_PER_SECOND), MIN_ROWS), MAX_ROWS)
        shown = self._spread(min(rows, len(self._pictures)))
        # The line of a frame that was left out is mixed from those on either side.
        places = np.interp(shown, self._decoded, np.arange(len(self._decoded)))
        pictures = [self._pictures[index] for index in self._decoded]
        height, width = pictures[0].planes[0].shape
        return {
            "ch": resize(_tomograph(pictures, places, axis=0), width, rows),
            "cv": resize(_tomograph(pictures, places, axis=1), height, rows),
        }

    def motion(self) -> dict[str, Image]:
        wanted = max(round(self._duration_s * CUBE_FRAMES_PER_SECOND), 8)
        shown = self._spread(min(wanted, MAX_CUBE_FRAMES, len(self._pictures)))
        if len(self._decoded) < len(self._pictures):  # A stand-in would show no motion.
            nearest = np.interp(shown, self._decoded, np.arange(len(self._decoded))).round()
            shown = self._decoded[np.unique(nearest).astype(int)]
        cube = np.stack([self._pictures[index].rgb(divisor=2) for index in shown])
        return motion_views(cube, self._duration_s)

    def subject(self) -> dict[str, Image]:
        lumas = [self._pictures[index].planes[0] for index in self._decoded]
        return {"subject": subject_view(lumas, self._times_s[self._decoded].tolist())}

    def _spread(self, count: int) -> Integers:
        """Which frames are on show in the middle of each of `count` equal spans of time."""
        middles_s = self._times_s[0] + (np.arange(count) + 0.5) / count * self._duration_s
        shown: Integers = np.searchsorted(self._times_s, middles_s, side="right") - 1
        return shown


def _tomograph(pictures: Sequence[Picture], places: Floats, axis: int) -> Image:
    """Stack the central row (axis 0) or column (axis 1) at these places among the pictures."""
    earlier, later = np.floor(places).astype(int), np.ceil(places).astype(int)
    shares = (places - earlier).astype(np.float32)[:, None]
    planes = []
    for alike in zip(*(picture.planes for picture in pictures), strict=True):
        lines = np.array([it[:, it.shape[1] // 2] if axis else it[len(it) // 2] for it in alike])
        planes.append(
            ((1 - shares) * lines[earlier] + shares * lines[later] + 0.5).astype(np.uint8)
        )
    return Picture(planes, pictures[0].colour).rgb()
