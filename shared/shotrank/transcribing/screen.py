"""The on-screen text of a photo, or of a time range of a video."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import BinaryIO

from av import VideoFrame

from shotrank.arrays import Image
from shotrank.media.images import resize
from shotrank.media.photos import read_photo
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.skimming import Skipped
from shotrank.media.video import Video
from shotrank.transcribing.captions import Line, captions
from shotrank.transcribing.ink import Box
from shotrank.transcribing.ocr import Ocr, scaled
from shotrank.transcribing.watching import STEP_S, Watcher
from shotrank.words.cues import Cue

# Longer sides. Finding a line takes fewer pixels than reading it, and is most of the cost.
_FOUND_PX = 704, 896
_FOUND_IN_PHOTOS_PX = 512, 1600
_READ_PX = 2560


def read_screen(
    ocr: Ocr,
    file: BinaryIO,
    start_s: float = 0,
    end_s: float = math.inf,
    pulse: Callable[..., None] = lambda *_: None,
) -> list[Cue]:
    """A caption that was there before `start_s` starts a little before it, for `stitch`.

    Args:
        start_s: Zero, unless the video `can_be_shared`.
    """
    if photo := read_photo(file, _READ_PX):
        return _read_photo(ocr, photo.keyframe)
    watcher, first_s = Watcher(ocr), max(start_s - STEP_S, 0)
    time_s = until_s = first_s
    with closing(_open_before(file, first_s)) as video:
        full_px = max(video.geometry.width, video.geometry.height)
        found = video.geometry.scaled(_within(full_px, *_FOUND_PX))
        read = video.geometry.scaled(min(full_px, _READ_PX))
        for frame, _, until_s in video.frames((first_s, end_s), pulse):
            if isinstance(frame, Skipped):
                continue
            # A frame that starts a rounding error after a step still belongs to it.
            while time_s < min(until_s - 1e-3, end_s):
                watcher.see(time_s, Picture.of(frame, found), partial(_rgb, frame, read))
                time_s += STEP_S
                pulse()
            if until_s >= end_s:
                break
    lines = watcher.finish()
    for line in lines:  # It came and went at some time between two frames.
        is_last = line.end_s > time_s - 1.5 * STEP_S
        if line.start_s > first_s:
            line.start_s = max(line.start_s - STEP_S / 2, start_s)
        line.end_s = min(until_s, end_s) if is_last else line.end_s + STEP_S / 2
    return captions(lines)


def _read_photo(ocr: Ocr, image: Image) -> list[Cue]:
    height, width = image.shape[:2]
    scale = _within(max(height, width), *_FOUND_IN_PHOTOS_PX) / max(height, width)
    small = resize(image, max(round(width * scale), 32), max(round(height * scale), 32))
    return captions(
        [
            Line(
                Box.around(corners),
                0,
                0,
                [ocr.read(image, scaled(corners, small.shape, image.shape))],
            )
            for corners in ocr.find(small)
        ]
    )


def _open_before(file: BinaryIO, time_s: float) -> Video:
    video = Video(file, skim_from_px=0)
    if time_s <= 0 or video.seek(time_s, 0):
        return video
    video.close()
    return Video(file, skim_from_px=0)


def _rgb(frame: VideoFrame, geometry: Geometry) -> Image:
    return Picture.of(frame, geometry).rgb()


def _within(value: int, least: int, most: int) -> int:
    return min(max(value, least), most)
