"""Footage as files that any browser plays, made on demand and kept in a bounded cache."""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from shotrank import Collection
from shotrank.errors import NotFoundError
from shotrank.sources.listing import IGNORE_MARK
from shotrank.store.public import VideoShot
from shotrank.store.uploads import drafting

PART_S = 20
"""A longer shot plays in parts, so that neither the wait nor a file grows with its length."""

MAX_HEIGHT_PX = 720
_ENCODERS = 2
_RECIPE = "2"
"""Kept in the folder's mark. Change it when clips that were made earlier may be wrong."""


def count_parts(shot: VideoShot) -> int:
    """The last part takes the remainder. A photo has none."""
    duration_s = shot.end_s - shot.start_s
    return max(round(duration_s / PART_S), 1) if duration_s else 0


class Clips:
    def __init__(self, collection: Collection) -> None:
        self._videos = collection.videos
        self._folder = collection.store.clip_folder
        self._max_bytes = collection.settings.clip_cache_mb * 2**20
        self._encoders = threading.Semaphore(_ENCODERS)
        self._mark = self._folder / IGNORE_MARK  # In case a folder above it is ingested.
        with suppress(OSError):
            if self._mark.read_text() != _RECIPE:
                shutil.rmtree(self._folder)

    def get(self, shot_id: str, part: int, start_s: float | None, end_s: float | None) -> Path:
        """A part of a shot or, given any time, of that stretch of its video."""
        shot = self._videos.stretch(shot_id, start_s, end_s)
        if part >= count_parts(shot):
            raise NotFoundError(f"This has {count_parts(shot)} parts to play, from 0.")
        from_s = shot.start_s + part * PART_S
        span_s = from_s, shot.end_s if part == count_parts(shot) - 1 else from_s + PART_S
        which = part if start_s is None and end_s is None else "{:.6f}-{:.6f}".format(*span_s)
        path = self._folder / f"{shot.shot_id}-{which}.mp4"
        try:
            os.utime(path)  # The least recently played go first.
        except FileNotFoundError:
            with self._encoders:
                if not path.exists():
                    self._encode(shot, *span_s, path)
                    self._evict(sparing=path)
        return path

    def _encode(self, shot: VideoShot, start_s: float, end_s: float, path: Path) -> None:
        from shotrank.media.clips import write_clip

        self._folder.mkdir(parents=True, exist_ok=True)
        if not self._mark.exists():
            self._mark.write_text(_RECIPE)
        length_s = self._videos.get(shot.video_id).duration_s
        with drafting(self._folder) as scratch:
            with self._videos.open(shot.shot_id, start_s, end_s) as (file, origin_s):
                draft, span_s = scratch / path.name, (start_s - origin_s, end_s - origin_s)
                write_clip(
                    file, *span_s, draft, max_height_px=MAX_HEIGHT_PX, fast=True, length_s=length_s
                )
            draft.replace(path)  # Only now is it known that the source stood still.
        try:
            self._videos.shot(shot.shot_id)
        except NotFoundError:  # Its video was removed meanwhile.
            path.unlink(missing_ok=True)
            raise

    def _evict(self, sparing: Path) -> None:
        clips = {}
        for path in self._folder.glob("*.mp4"):
            with suppress(FileNotFoundError):  # The other encoder evicts too.
                clips[path] = path.stat()
        n_bytes = 0
        for path in sorted(clips, key=lambda path: clips[path].st_mtime_ns, reverse=True):
            n_bytes += clips[path].st_size
            if n_bytes > self._max_bytes and path != sparing:
                path.unlink(missing_ok=True)
