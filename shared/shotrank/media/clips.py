"""Time ranges of any video as MP4s: to watch in any browser, or to cut with."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np

from shotrank.arrays import Image
from shotrank.media import decode
from shotrank.media.conforming import Conformer, field_order, is_plain
from shotrank.media.images import resize
from shotrank.media.pictures import Geometry
from shotrank.media.replay import Passage
from shotrank.media.soundtrack import Soundtrack
from shotrank.media.writing import SAMPLE_RATE, FieldOrder, PictureTrack, SoundTrack, create_mp4

Progress = Callable[[float], object]
"""Told how many seconds of a passage are encoded. What it raises stops the encoding."""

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
    length_s: float | None = None,
) -> None:
    """Encode the frames shown from `start_s` up to `end_s`, upright, and their sound if any.

    Args:
        file: A seekable video. Times count from its first frame.
        max_height_px: Taller pictures are scaled down to this.
        fast: Give up some quality for speed, as when someone is waiting to watch.
        length_s: As for a `Passage`.

    Raises:
        UnreadableMediaError: If the file is no video, or ends before `start_s`.
    """
    passage = Passage(file, start_s, end_s, length_s=length_s)
    width, height = passage.geometry.width, passage.geometry.height
    scale = min(1, (max_height_px or height) / height)
    with passage.sound() as sound:
        pictures = passage.pictures(max(1, int(max(width, height) * scale)))
        first = next(pictures)
        size_px = first[0].shape[1], first[0].shape[0]
        with Montage(path, size_px, passage.frame_rate, sound.layouts, fast=fast) as clip:
            clip.add(chain([first], pictures), sound)


def write_subclip(
    passage: Passage, path: Path, timecode: str | None, on_progress: Progress = float
) -> None:
    """Encode a passage for an editor: at full size, with its fields and every channel apart."""
    with closing(passage.frames(keep_fields=True)) as frames:
        first, stream, _ = next(frames)
        shape = Geometry.of(first, decode.pixel_aspect(stream))
    stored_px, can_conform = (first.width, first.height), is_plain(first)
    fields = field_order(first) if can_conform and first.height % 2 == 0 else None
    is_interlaced = fields is not None
    shape = shape.scaled(max(shape.width, shape.height))
    conform = Conformer(shape.width, first.height if is_interlaced else shape.height, is_interlaced)

    def pictures() -> Iterator[tuple[Image | av.VideoFrame, float]]:
        for frame, stream, until_s in passage.frames(keep_fields=is_interlaced):
            fits = can_conform and is_plain(frame) and (frame.width, frame.height) == stored_px
            yield conform(frame) if fits else decode.upright_rgb(frame, stream), until_s

    size: Geometry | av.VideoFrame = conform(first) if can_conform else shape
    with (
        passage.sound(apart=True) as sound,
        Montage(
            path,
            (size.width, size.height),
            passage.frame_rate,
            sound.layouts,
            fields=fields,
            timecode=timecode,
        ) as clip,
    ):
        clip.add(pictures(), sound, on_progress)


class Montage:
    """An MP4 made of passages, one after another, in which frames keep their durations.

    Args:
        layouts: That of each sound track.
    """

    def __init__(
        self,
        path: Path,
        size_px: tuple[int, int],
        rate: Fraction,
        layouts: Sequence[str],
        *,
        fast: bool = False,
        fields: FieldOrder | None = None,
        timecode: str | None = None,
    ) -> None:
        self._mp4, self._size_px = create_mp4(path), size_px
        tick_s = Fraction(1, _TICKS_PER_SECOND)
        self._pictures = PictureTrack(
            self._mp4, size_px, rate, tick_s, fast, fields=fields, timecode=timecode
        )
        self._sounds = [SoundTrack(self._mp4, layout) for layout in layouts]
        self._end_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._mp4:
            if kind is None:
                self._pictures.finish()
                for track in self._sounds:
                    track.finish()

    def add(
        self,
        pictures: Iterable[tuple[Image | av.VideoFrame, float]],
        sound: Soundtrack | None,
        on_progress: Progress = float,
    ) -> None:
        """Append pictures, each with the time since the first one's start at which it ends."""
        sound, shown_s = sound or Soundtrack(), 0.0
        zero_s = self._end_s  # Counting from the montage's start keeps rounding from adding up.
        for picture, until_s in pictures:
            if isinstance(picture, np.ndarray):
                picture = _letterbox(picture, *self._size_px)
            for start_s, end_s in _worth_showing(shown_s, until_s, sound):
                zero_s -= start_s - shown_s
                self._end_s, shown_s = zero_s + end_s, end_s
                n_ticks = round(self._end_s * _TICKS_PER_SECOND) - self._pictures.n_ticks
                self._pictures.add(picture, max(1, n_ticks))
                self._add_sound(sound, round(zero_s * SAMPLE_RATE))
                on_progress(end_s)
            zero_s, shown_s = zero_s - (until_s - shown_s), until_s

    def _add_sound(self, sound: Soundtrack, zero: int) -> None:
        if self._sounds:
            first, after = self._sounds[0].n_samples, round(self._end_s * SAMPLE_RATE)
            samples = sound.get(first - zero, after - zero)
            for track in self._sounds:
                track.add(samples[: track.n_channels])
                samples = samples[track.n_channels :]


def _worth_showing(start_s: float, end_s: float, sound: Soundtrack) -> list[tuple[float, float]]:
    """The parts of one frame's time. A recorder may have paused for hours."""
    if end_s - start_s <= MAX_PAUSE_S:
        return [(start_s, end_s)]
    sound.reach(end_s)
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
