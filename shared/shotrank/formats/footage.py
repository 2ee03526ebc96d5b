"""Excerpts as footage: a zip of clips, or one reel."""

import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from shotrank.errors import ShotrankError, SourceUnavailableError, UnreadableMediaError
from shotrank.formats.excerpts import Excerpt, FileNames
from shotrank.formats.timecode import Timecode, source_range
from shotrank.media.clips import Montage, write_subclip
from shotrank.media.replay import Passage

REEL_SIZE_PX = 1280, 720

_MAX_TIMECODE_RATE = 255
"""QuickTime counts a second's frames in one byte."""


def write_clips(excerpts: Sequence[Excerpt], path: Path) -> None:
    """One MP4 for each shot, at its source's size. A photo goes in as it is."""
    names = FileNames()
    with zipfile.ZipFile(path, "w") as archive, TemporaryDirectory(dir=path.parent) as scratch:
        clip = Path(scratch, "clip")
        for excerpt in excerpts:
            source = PurePosixPath(excerpt.file_name)
            with _opened(excerpt) as (file, start_s):
                if excerpt.frame_rate:
                    passage = _passage(excerpt, file, start_s)
                    write_subclip(passage, clip, _timecode(excerpt), excerpt.on_progress)
                else:
                    with clip.open("wb") as copy:
                        shutil.copyfileobj(file, copy)
            suffix = "mp4" if excerpt.frame_rate else source.suffix
            name = names.new(excerpt.title, f"{excerpt.rank:04}", source.stem, suffix=suffix)
            archive.write(clip, name)
            excerpt.on_progress(excerpt.duration_s)


def write_reel(excerpts: Sequence[Excerpt], path: Path) -> None:
    """The shots one after another, each at its own frame rate."""
    if not excerpts:
        raise ShotrankError("There are no shots to make a reel of.")
    rate = max(excerpt.frame_rate or Fraction(1) for excerpt in excerpts)
    with Montage(path, REEL_SIZE_PX, rate, ["stereo"]) as reel:
        for excerpt in excerpts:
            if excerpt.frame_rate:
                with _opened(excerpt) as (file, start_s):
                    passage = _passage(excerpt, file, start_s)
                    with passage.sound() as sound:
                        reel.add(passage.pictures(max(REEL_SIZE_PX)), sound, excerpt.on_progress)
            elif (keyframe := excerpt.view("keyframe")) is not None:
                reel.add([(keyframe, excerpt.duration_s)], None, excerpt.on_progress)


def _passage(excerpt: Excerpt, file: BinaryIO, start_s: float) -> Passage:
    end_s = start_s + excerpt.duration_s
    return Passage(file, start_s, end_s, lambda: excerpt.on_progress(0), excerpt.length_s)


def _timecode(excerpt: Excerpt) -> str | None:
    """The same as in the timelines, so that a clip can stand in for its source."""
    rate = excerpt.frame_rate
    if not (rate and 1 <= rate <= _MAX_TIMECODE_RATE):
        return None
    origin = Timecode.parse(excerpt.start_timecode, rate)
    first, _ = source_range(origin, excerpt.in_s, excerpt.duration_s)
    return str(first)


@contextmanager
def _opened(excerpt: Excerpt) -> Iterator[tuple[BinaryIO, float]]:
    """The excerpt's media, and the time in that file at which it starts."""
    try:
        with excerpt.open() as (file, first_frame_s):
            yield file, excerpt.in_s - first_frame_s
    except ConnectionError as error:  # Any other would pass for a fault of the file being written.
        raise SourceUnavailableError(f"Cannot read {excerpt.source}: {error}") from error
    except (UnreadableMediaError, FileNotFoundError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ShotrankError(
            f"Cannot export from {excerpt.source}: {cause}. If it has moved, ingest it again."
        ) from error
