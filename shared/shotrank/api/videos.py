"""Read and remove videos and their shots."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import sqlalchemy as sa

from shotrank.errors import NotFoundError, SourceUnavailableError
from shotrank.opening import open_source
from shotrank.sources import Source, locate, public_name
from shotrank.store import jobs, tables, views
from shotrank.store import videos as stored
from shotrank.store.store import Store
from shotrank.store.tables import shots, sources, videos
from shotrank.store.views import RankedShot, ShotScore, VideoShot, VideoStatus, records

if TYPE_CHECKING:
    from shotrank.arrays import Image
    from shotrank.formats.excerpts import Excerpt

Statuses = list[VideoStatus]
Shots = list[VideoShot]
Scores = list[ShotScore]
Excerpts = list["Excerpt"]


class Videos:
    """A `video` argument is a video's id, one of its sources, or a source's catalogue key."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self, status: str | None = None, limit: int = 100, offset: int = 0) -> Statuses:
        view = views.video_status
        query = sa.select(view).order_by(view.c.source, view.c.video_id).limit(limit).offset(offset)
        with self._store.read() as db:
            return records(
                db, VideoStatus, query.where(view.c.status == status) if status else query
            )

    def get(self, video: Source) -> VideoStatus:
        view = views.video_status
        with self._store.read() as db:
            query = sa.select(view).where(view.c.video_id == find_video(db, video))
            return records(db, VideoStatus, query)[0]

    def shots(self, video: Source) -> Shots:
        view = views.video_shots
        with self._store.read() as db:
            own = sa.select(view).where(view.c.video_id == find_video(db, video))
            return records(db, VideoShot, own.order_by(view.c.first_frame))

    def shot(self, shot_id: str) -> VideoShot:
        view = views.video_shots
        with self._store.read() as db:
            for shot in records(db, VideoShot, sa.select(view).where(view.c.shot_id == shot_id)):
                return shot
        raise NotFoundError(f"There is no shot {shot_id!r}.")

    def scores(self, shot_id: str) -> Scores:
        """One shot's score for each concept, best first."""
        view = views.shot_scores
        own = sa.select(view).where(view.c.shot_id == self.shot(shot_id).shot_id)
        with self._store.read() as db:
            return records(db, ShotScore, own.order_by(view.c.score.desc(), view.c.concept))

    def view(self, shot_id: str, name: str = "keyframe") -> bytes | None:
        """A view as JPEG; None if the shot lacks it, as a photo lacks tomographs."""
        from shotrank.pipeline.batches import load_views, place_of

        [loaded] = load_views(self._store, [place_of(self._store, shot_id)], [name])
        return loaded.jpegs.get(name)

    @contextmanager
    def open(self, shot_id: str) -> Iterator[tuple[BinaryIO, float]]:
        """The media that holds a shot, and the time in the video at which that media starts."""
        shot = self.shot(shot_id)
        if shot.started_at:
            from shotrank.pipeline.playback import open_recording

            with open_recording(self._store, shot) as recording:
                yield recording
            return
        query = (
            sa.select(sources)
            .join(videos, videos.c.source_id == sources.c.id)
            .where(videos.c.id == shot.video_id)
        )
        with self._store.read() as db:
            source = db.execute(query).one()
        try:
            location = os.fsdecode(source.location)
            with open_source(location, follow_redirects=source.follow_redirects) as file:
                yield file, 0.0
        except FileNotFoundError:
            raise SourceUnavailableError(
                f"{source.name} is gone. If it has moved, ingest it from its new place."
            ) from None

    def excerpts(self, ranked: Sequence[RankedShot]) -> Excerpts:
        """Ranked shots with all that an export needs of them."""
        from shotrank.formats.excerpts import Excerpt

        query = sa.select(shots.c.first_frame, shots.c.last_frame, videos).join(
            videos, videos.c.id == shots.c.video_id
        )
        with self._store.read() as db:
            rows = [db.execute(query.where(shots.c.id == each.shot_id)).first() for each in ranked]
        return [
            Excerpt(
                **vars(entry),
                first_frame=row.first_frame,
                last_frame=row.last_frame,
                frame_rate=row.rate_numerator
                and Fraction(row.rate_numerator, row.rate_denominator),
                start_timecode=row.start_timecode,
                view=partial(self._image, entry.shot_id),
                open=partial(self.open, entry.shot_id),
            )
            for entry, row in zip(ranked, rows, strict=True)
            if row
        ]

    def remove(self, video: Source) -> None:
        """Remove a video, or a source that failed. Rankings are refilled, and labels are kept."""
        with self._store.write("exclusive") as db:
            named = sa.select(sources.c.id).where(_names(video), sources.c.video_id.is_(None))
            unread = tables.jobs.c.source_id.in_(named)
            if db.scalar(sa.select(tables.jobs.c.id).where(unread).limit(1)):
                jobs.discard(db, unread)
            else:
                stored.remove(db, find_video(db, video))

    def _image(self, shot_id: str, name: str) -> "Image | None":
        from shotrank.media.images import decode_view

        jpeg = self.view(shot_id, name)
        return decode_view(jpeg) if jpeg else None


def find_video(db: sa.Connection, video: Source) -> str:
    name = public_name(os.fspath(video))
    video_id: str | None = db.scalar(sa.select(videos.c.id).where(videos.c.id == name))
    named = sa.select(sources.c.video_id).where(_names(video), sources.c.video_id.is_not(None))
    if video_id := video_id or db.scalar(named.order_by(sources.c.id.desc()).limit(1)):
        return video_id
    live = sa.select(videos.c.id).where(
        _names(video), videos.c.source_id == sources.c.id, shots.c.video_id == videos.c.id
    )
    # A stream's URL names its latest video.
    if latest := db.scalar(live.order_by(shots.c.batch_id.desc()).limit(1)):
        return str(latest)
    raise NotFoundError(f"No video has the id, source or catalogue key {name!r}.")


def _names(video: Source) -> sa.ColumnElement[bool]:
    return sa.or_(
        sources.c.name_key == stored.source_key(public_name(locate(video))),
        sources.c.external_id == public_name(os.fspath(video)),
    )
