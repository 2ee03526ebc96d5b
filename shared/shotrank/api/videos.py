"""Read and remove videos and their shots."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.ingest import copies
from shotrank.sources.names import Source, public_name
from shotrank.store import library, naming, public, shedding, sources, uploads
from shotrank.store import videos as stored
from shotrank.store.database import Connection
from shotrank.store.library import ListedVideo, Sort
from shotrank.store.public import ShotScore, VideoShot, VideoStatus
from shotrank.store.store import Store
from shotrank.upkeep import erasing
from shotrank.upkeep.erasing import Removal

__all__ = ["Removal", "Videos"]

Listed = list[ListedVideo]
Shots = list[VideoShot]
Scores = list[ShotScore]


class Videos:
    """A `video` argument is a video's id, one of its sources, or a source's catalogue key."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self,
        status: str | None = None,
        limit: int = 100,
        offset: int = 0,
        *,
        search: str | None = None,
        sort: Sort = "source",
        reverse: bool = False,
    ) -> Listed:
        """Each video once, and the sources that are not yet videos.

        Args:
            search: Words, each of which is part of a source, of a key or of a metadata value.
            sort: By "source", by the file's "name", by when it was "ingested" or "recorded", or
                by "length". Those that lack the value come last, even with `reverse`.
        """
        wish = library.Wish(status, search or "", sort, reverse)
        with self._store.read() as db:
            return library.page(db, self._store.upload_folder, wish, limit, offset)

    def get(self, video: Source) -> VideoStatus:
        """A video, under the source that was asked for if one was."""
        with self._store.read() as db:
            video_id, meant = _find_stored(db, video)
            shown = public.video(db, video_id)
            own = [it for it in sources.holders(db, video_id) if it.id in meant and not it.moved]
        return replace(shown, source=own[0].name) if own else shown

    def shots(self, video: Source) -> Shots:
        with self._store.read() as db:
            return public.shots_of(db, _find_stored(db, video)[0])

    def shot(self, shot_id: str) -> VideoShot:
        with self._store.read() as db:
            for shot in public.shots_named(db, [shot_id]):
                return shot
        raise NotFoundError(f"There is no shot {shot_id!r}.")

    def stretch(self, shot_id: str, start_s: float | None, end_s: float | None) -> VideoShot:
        """A shot with other times of its video. They may lie beyond it, as a moment's may."""
        shot = self.shot(shot_id)
        if start_s is None and end_s is None:
            return shot
        length_s = self.get(shot.video_id).duration_s or 0
        start_s = shot.start_s if start_s is None else start_s
        end_s = shot.end_s if end_s is None else end_s
        if not 0 <= start_s < min(end_s, length_s):
            raise ShotrankError(
                f"Nothing lies from {start_s:g} s to {end_s:g} s of a video of {length_s:g} s."
            )
        return replace(shot, start_s=start_s, end_s=min(end_s, length_s))

    def scores(self, shot_id: str) -> Scores:
        """One shot's score for each concept, best first."""
        shot = self.shot(shot_id)
        with self._store.read() as db:
            return public.scores_of_shot(db, shot.shot_id)

    def view(self, shot_id: str, name: str = "keyframe", at_s: float | None = None) -> bytes | None:
        """A view as JPEG; None if the shot lacks it, as a photo lacks tomographs.

        Args:
            at_s: The time in the video whose window is wanted. By default, the shot's middle.
        """
        from shotrank.evidence.batches import load_views, place_of

        [loaded] = load_views(self._store, [place_of(self._store, shot_id, at_s)], [name])
        return loaded.jpegs.get(name)

    def photo(self, shot_id: str, most_px: int) -> bytes:
        """A photo from its source, as an upright sRGB JPEG with no side over `most_px`."""
        from shotrank.media.images import encode_view
        from shotrank.media.photos import read_photo

        shot, photo = self.shot(shot_id), None
        if shot.end_s == shot.start_s:
            with self.open(shot_id) as (file, _):
                photo = read_photo(file, most_px)
        if photo is None:
            raise NotFoundError(f"Shot {shot_id} is not a photo.")
        return encode_view(photo.keyframe)

    @contextmanager
    def open(
        self, shot_id: str, start_s: float | None = None, end_s: float | None = None
    ) -> Iterator[tuple[BinaryIO, float]]:
        """The media that holds a shot or a `stretch`, and the time in the video when it starts."""
        shot = self.stretch(shot_id, start_s, end_s)
        if shot.started_at:
            from shotrank.ingest.playback import open_recording

            with open_recording(self._store, shot) as recording:
                yield recording
            return
        with copies.read_video(self._store, shot.video_id) as reading:
            yield reading.file, 0.0

    def remove(self, video: Source, *, erase: bool = False) -> Removal:
        """Remove a video by its id, or else one source or key. The video goes with its last source.

        Rankings are refilled, and uploads and played clips deleted. Labels are kept.

        Args:
            erase: At once leave nothing of the video, labels included, wherever it was found and
                even if it was removed before. Your own files are never touched.
        """
        if erase:
            return erasing.erase(self._store, video)
        with self._store.read() as db:
            named = naming.find(db, video)
        if named.video_id:
            shedding.prepare_removal(self._store, named.video_id)
        with self._store.write("exclusive") as db:
            if named.key is not None:
                stored.remove_key(db, named.key, named.source_ids)
            elif named.source_ids:
                stored.remove_sources(db, named.source_ids)
            elif named.video_id:
                stored.remove(db, named.video_id)
            others = sources.holders(db, named.video_id) if named.video_id else []
        uploads.collect(self._store)
        return Removal(named.video_id, [source.name for source in others])


def _find_stored(db: Connection, video: Source) -> tuple[str, Sequence[int]]:
    """The video, and those of its sources that were meant."""
    named = naming.find(db, video)
    if named.video_id is None:
        name = public_name(os.fspath(video))
        raise NotFoundError(f"{name!r} is not ingested yet, or failed. See `shotrank videos list`.")
    return named.video_id, named.source_ids
