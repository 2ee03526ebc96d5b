"""Time ranges of any video as MP4s that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from shotrank.arrays import Image
from shotrank.media.images import resize
from shotrank.media.replay import Passage
from shotrank.media.sound import Recording
from shotrank.media.writing import SAMPLE_RATE, PictureTrack, SoundTrack, create_mp4

_TICKS_PER_SECOND = 120_000
"""A frame of any film or television rate lasts a whole number of these."""

MAX_PAUSE_S = 60
"""A frame held for longer is shown for a second, and for as long as there is sound to hear."""


def write_clip(
    file: BinaryIO,
    start_s: float,
    end_s: float,
    path: Path,
    *,
    max_height_px: int | None = None,
    fast: bool = False,
) -> None:
    """Encode the frames shown from `start_s` up to `end_s`, upright, and their sound if any.

    Args:
        file: A seekable video. Times count from its first frame.
        max_height_px: Taller pictures are scaled down to this.
        fast: Give up some quality for speed, as when someone is waiting to watch.

    Raises:
        UnreadableMediaError: If the file is no video, or ends before `start_s`.
    """
    passage = Passage(file, start_s, end_s)
    width, height = passage.geometry.width, passage.geometry.height
    scale = min(1, (max_height_px or height) / height)
    sound = passage.sound()
    pictures = passage.pictures(max(1, int(max(width, height) * scale)))
    first = next(pictures)
    size_px = first[0].shape[1], first[0].shape[0]
    with Montage(path, size_px, passage.frame_rate, sound is not None, fast) as clip:
        clip.add(chain([first], pictures), sound)


class Montage:
    """An MP4 made of passages, one after another, in which frames keep their durations."""

    def __init__(
        self, path: Path, size_px: tuple[int, int], rate: Fraction, with_sound: bool, fast: bool
    ) -> None:
        self._mp4, self._size_px = create_mp4(path), size_px
        self._pictures = PictureTrack(
            self._mp4, size_px, rate, Fraction(1, _TICKS_PER_SECOND), fast
        )
        self._sound = SoundTrack(self._mp4) if with_sound else None
        self._end_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._mp4:
            if kind is None:
                self._pictures.finish()
                if self._sound:
                    self._sound.finish()

    def add(self, pictures: Iterable[tuple[Image, float]], sound: Recording | None) -> None:
        """Append pictures, each with the time since the first one's start at which it ends."""
        sound, shown_s = sound or Recording(), 0.0
        zero_s = self._end_s  # Counting from the montage's start keeps rounding from adding up.
        for image, until_s in pictures:
            boxed = _letterbox(image, *self._size_px)
            for start_s, end_s in _worth_showing(shown_s, until_s, sound):
                zero_s -= start_s - shown_s
                self._end_s, shown_s = zero_s + end_s, end_s
                n_ticks = round(self._end_s * _TICKS_PER_SECOND) - self._pictures.n_ticks
                self._pictures.add(boxed, max(1, n_ticks))
                if self._sound:
                    zero = round(zero_s * SAMPLE_RATE)
                    first, after = self._sound.n_samples, round(self._end_s * SAMPLE_RATE)
                    self._sound.add(sound.get(first - zero, after - zero))
            zero_s, shown_s = zero_s - (until_s - shown_s), until_s


def _worth_showing(start_s: float, end_s: float, sound: Recording) -> list[tuple[float, float]]:
    """The parts of one frame's time. A recorder may have paused for hours."""
    if end_s - start_s <= MAX_PAUSE_S:
        return [(start_s, end_s)]
    heard = sorted(second for second in sound.seconds if start_s < second < end_s)
    return [(start_s, start_s + 1), *((max(at, start_s + 1), min(at + 1, end_s)) for at in heard)]


def _letterbox(image: Image, width_px: int, height_px: int) -> Image:
    if image.shape[:2] == (height_px, width_px):
        return image
    scale = min(height_px / image.shape[0], width_px / image.shape[1])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    top, left = (height_px - height) // 2, (width_px - width) // 2
    canvas = np.zeros((height_px, width_px, 3), np.uint8)
    canvas[top : top + height, left : left + width] = resize(image, width, height)
    return canvas
