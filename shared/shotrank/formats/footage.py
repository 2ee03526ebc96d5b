"""Rankings as footage: a zip of clips, or one reel."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from shotrank.errors import ShotrankError, UnreadableMediaError
from shotrank.formats.excerpts import Excerpt, FileNames
from shotrank.media.clips import Montage, write_clip
from shotrank.media.replay import Passage

REEL_SIZE_PX = 1280, 720


def write_clips(excerpts: Sequence[Excerpt], path: Path) -> None:
    """One MP4 for each shot, at its source's size. A photo goes in as it is."""
    names = FileNames()
    with zipfile.ZipFile(path, "w") as archive, tempfile.TemporaryDirectory() as scratch:
        clip = Path(scratch, "clip")
        for excerpt in excerpts:
            with _opened(excerpt) as (file, start_s):
                if excerpt.frame_rate:
                    write_clip(file, start_s, start_s + excerpt.duration_s, clip)
                else:
                    with clip.open("wb") as copy:
                        shutil.copyfileobj(file, copy)
            source = PurePosixPath(excerpt.file_name)
            suffix = "mp4" if excerpt.frame_rate else source.suffix
            name = names.new(excerpt.concept, f"{excerpt.rank:04}", source.stem, suffix=suffix)
            archive.write(clip, name)


def write_reel(excerpts: Sequence[Excerpt], path: Path) -> None:
    """The shots one after another, each at its own frame rate."""
    if not excerpts:
        raise ShotrankError("there are no shots to make a reel of")
    rate = max(excerpt.frame_rate or Fraction(1) for excerpt in excerpts)
    with Montage(path, REEL_SIZE_PX, rate, with_sound=True, fast=False) as reel:
        for excerpt in excerpts:
            if excerpt.frame_rate:
                with _opened(excerpt) as (file, start_s):
                    passage = Passage(file, start_s, start_s + excerpt.duration_s)
                    reel.add(passage.pictures(max(REEL_SIZE_PX)), passage.sound())
            elif (keyframe := excerpt.view("keyframe")) is not None:
                reel.add([(keyframe, excerpt.duration_s)], None)


@contextmanager
def _opened(excerpt: Excerpt) -> Iterator[tuple[BinaryIO, float]]:
    """The shot's media, and the time in that file at which the shot starts."""
    try:
        with excerpt.open() as (file, first_frame_s):
            yield file, excerpt.peak_start_s - first_frame_s
    except (UnreadableMediaError, FileNotFoundError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ShotrankError(
            f"cannot export from {excerpt.source}: {cause}; if it has moved, ingest it again"
        ) from error
