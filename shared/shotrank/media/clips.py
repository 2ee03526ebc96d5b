"""Time ranges of any video as MP4s that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from shotrank.arrays import Image
from shotrank.media.images import resize
from shotrank.media.passages import Passage
from shotrank.media.writing import SAMPLE_RATE, PictureTrack, Sound, SoundTrack, create_mp4

_TICKS_PER_SECOND = 120_000
"""A frame of any film or television rate lasts a whole number of these."""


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
    """An MP4 made of passages, one after another, in which every frame keeps its duration."""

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

    def add(self, pictures: Iterable[tuple[Image, float]], sound: Sound | None) -> None:
        """Append pictures, each with the time since the first one's start at which it ends."""
        start_s = self._end_s
        first_sample = round(start_s * SAMPLE_RATE)
        for image, end_s in pictures:
            # Counting from the montage's start keeps rounding from adding up.
            self._end_s = start_s + end_s
            n_ticks = round(self._end_s * _TICKS_PER_SECOND) - self._pictures.n_ticks
            self._pictures.add(_letterbox(image, *self._size_px), max(1, n_ticks))
            if self._sound:
                done = self._sound.n_samples
                samples = np.zeros((2, round(self._end_s * SAMPLE_RATE) - done), np.float32)
                if sound is not None:
                    part = sound[:, done - first_sample :][:, : samples.shape[1]]
                    samples[:, : part.shape[1]] = part
                self._sound.add(samples)


def _letterbox(image: Image, width_px: int, height_px: int) -> Image:
    if image.shape[:2] == (height_px, width_px):
        return image
    scale = min(height_px / image.shape[0], width_px / image.shape[1])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    top, left = (height_px - height) // 2, (width_px - width) // 2
    canvas = np.zeros((height_px, width_px, 3), np.uint8)
    canvas[top : top + height, left : left + width] = resize(image, width, height)
    return canvas
