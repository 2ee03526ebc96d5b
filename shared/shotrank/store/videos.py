"""Videos and their shots: added, found in other sources, and removed."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from shotrank.media.shots import Span, runs
from shotrank.store import (
    batches,
    jobs,
    metadata,
    rankings,
    tables,
    transcriptions,
    verdicts,
    words,
)
from shotrank.store.database import Row, chunks, upsert
from shotrank.store.sources import choose_first_source, hold, holders, is_gone, keys_of, take_meta
from shotrank.store.tables import catalogue_keys, former_shots, shots, sources, videos, windows

_VIDEO = sa.select(videos.c.id).where(videos.c.id == sa.bindparam("video"))
_CHANGE = sa.update(videos).where(videos.c.id == sa.bindparam("video")).returning(videos.c.id)


def exists(db: sa.Connection, video_id: str) -> bool:
    return db.scalar(_VIDEO, {"video": video_id}) is not None


def length_s(db: sa.Connection, video_id: str) -> float:
    return db.scalar(sa.select(videos.c.duration_s).filter_by(id=video_id)) or 0.0


def add(db: sa.Connection, row: Mapping[str, Any]) -> bool:
    """Returns whether the video is new. If not, nothing changes."""
    insert = upsert(db, videos).values(ingested_at=datetime.now(UTC))
    if is_new := bool(db.scalar(insert.on_conflict_do_nothing().returning(videos.c.id), row)):
        metadata.apply(db, row["id"])
    return is_new


def dated(tagged_at: datetime | None) -> dict[str, Any]:
    """The values that note when a video's file or stream says that it was recorded."""
    return {"tagged_at": tagged_at, "recorded_at": tagged_at, "tags_read": True}


def change(db: sa.Connection, video_id: str, **values: Any) -> bool:
    """Returns whether the video is still there."""
    return bool(db.scalar(_CHANGE, values | {"video": video_id}))


def add_shots(
    db: sa.Connection,
    video_id: str,
    staged: Sequence[Row],
    first_frame: int = 0,
    started_at: datetime | None = None,
) -> None:
    """Show consecutive batches as the next shots of a video.

    Args:
        started_at: The wall-clock time of a live shot, which comes in a batch of its own.
    """
    rows: list[dict[str, Any]] = []
    windows_rows: list[dict[str, Any]] = []
    for batch in staged:
        rows += (own := shot_rows(video_id, batch.id, batch.spans, first_frame))
        windows_rows += window_rows(own, batch.spans)
        first_frame = rows[-1]["last_frame"] + 1
    db.execute(sa.insert(shots), [row | {"started_at": started_at} for row in rows])
    db.execute(sa.insert(windows), windows_rows)
    batches.publish(db, video_id, staged)
    verdicts.refresh(db, [video_id])


def draw(shot_id: str) -> int:
    """A shot's place in a stable random order."""
    return int.from_bytes(hashlib.blake2b(shot_id.encode(), digest_size=8).digest(), signed=True)


def shot_rows(
    video_id: str, batch_id: int, spans: Sequence[Sequence[Any]], first_frame: int
) -> list[dict[str, Any]]:
    """The rows of a batch's shots, the first of which starts at `first_frame`."""
    rows, position = [], 0
    for own in runs(map(Span.of, spans), lambda span: span.starts_shot):
        frames, start_s, end_s, *_ = Span.of_shot(own)
        last_frame = first_frame + frames - 1
        shot_id = f"{video_id}_{first_frame}_{last_frame}"
        rows.append(
            {
                "id": shot_id,
                "video_id": video_id,
                "batch_id": batch_id,
                "position": position,
                "n_windows": len(own),
                "first_frame": first_frame,
                "last_frame": last_frame,
                "start_s": start_s,
                "end_s": end_s,
                "draw": draw(shot_id),
            }
        )
        first_frame, position = last_frame + 1, position + len(own)
    return rows


def window_rows(
    own_shots: Iterable[Mapping[str, Any]], spans: Sequence[Sequence[Any]]
) -> Iterator[dict[str, Any]]:
    """Given the rows of a batch's shots."""
    for shot in own_shots:
        for position in range(shot["position"], shot["position"] + shot["n_windows"]):
            span = Span.of(spans[position]).within(shot["start_s"], shot["end_s"])
            place = {"batch_id": shot["batch_id"], "position": position}
            yield span._asdict() | place | {"shot_id": shot["id"], "video_id": shot["video_id"]}


def attach(db: sa.Connection, source: Row, video_id: str, sealed: str | None) -> None:
    """Give a video a source. If that held another video, this needs the exclusive lock."""
    if hold(db, source, video_id, sealed):
        # Its entry may have moved away, or it may have become a copy of another.
        if not source.moved and len(holders(db, video_id)) == 1:
            metadata.carry_over(db, source.video_id, video_id)
        _remove_unless_held(db, source.video_id)
    if meta := take_meta(db, source.id):
        metadata.give(db, video_id, meta)


def remove_key(db: sa.Connection, key: str, source_ids: Collection[int]) -> None:
    """Take a key from some sources, and remove those that have no other."""
    shared = [each for each in source_ids if len(keys_of(db, each)) > 1]
    chosen = catalogue_keys.c.key == key, catalogue_keys.c.source_id.in_(shared)
    db.execute(sa.delete(catalogue_keys).where(*chosen))
    remove_sources(db, set(source_ids).difference(shared))


def remove_sources(db: sa.Connection, source_ids: Collection[int]) -> None:
    """Remove sources, and any video that is left without one. Needs the exclusive lock."""
    chosen = sources.c.id.in_(source_ids)
    video_ids = set(db.scalars(sa.select(sources.c.video_id).where(chosen))) - {None}
    _detach(db, chosen)
    held = set(db.scalars(sa.select(sources.c.video_id).where(sources.c.video_id.in_(video_ids))))
    remove(db, *video_ids - held)
    for video_id in held:
        _remove_unless_held(db, video_id)


def remove(db: sa.Connection, *video_ids: str) -> None:
    """Remove videos with their shots and words, but not their labels. Needs the exclusive lock."""
    remove_shots(db, *video_ids)
    words.remove(db, *video_ids)
    transcriptions.remove(db, *video_ids)
    db.execute(sa.delete(videos).where(videos.c.id.in_(video_ids)))
    remove_recordings(db, tables.recordings.c.video_id.in_(video_ids))
    _detach(db, sources.c.video_id.in_(video_ids))


def remove_recordings(db: sa.Connection, *which: sa.ColumnElement[bool]) -> None:
    """The watcher deletes expired segments with their blobs, without waiting for a clean-up."""
    segments = sa.update(tables.recordings).where(*which)
    db.execute(segments.values(recorded_at=0, keyframe_s=None))  # No playback starts in them.


def remove_shots(db: sa.Connection, *video_ids: str) -> None:
    own = sa.select(tables.batches.c.id).where(tables.batches.c.video_id.in_(video_ids))
    remove_batches(db, db.scalars(own).all(), remember=True)
    db.execute(sa.delete(tables.coverage).where(tables.coverage.c.video_id.in_(video_ids)))


def remove_batches(db: sa.Connection, batch_ids: Sequence[int], *, remember: bool) -> int:
    """Remove published batches, and return how many shots they had.

    Args:
        remember: Note the shots, so that erasing can tell which models learned from them.
    """
    shot_ids: list[str] = []
    for some in chunks(batch_ids):
        chosen = shots.c.batch_id.in_(some)
        if remember:
            noted = sa.select(shots.c.video_id, shots.c.draw).where(chosen)
            insert = upsert(db, former_shots).from_select(["video_id", "draw"], noted)
            db.execute(insert.on_conflict_do_nothing())
        shot_ids += db.scalars(sa.delete(shots).where(chosen).returning(shots.c.id))
        batches.discard(db, some)
    rankings.withdraw(db, shot_ids)
    return len(shot_ids)


def _detach(db: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    """Sources are remembered, so that a watcher does not bring their videos back."""
    jobs.discard(db, tables.jobs.c.source_id.in_(sa.select(sources.c.id).where(chosen)))
    db.execute(
        sa.update(sources)
        .where(chosen, sources.c.video_id.is_not(None))
        .values(former_video_id=sources.c.video_id, video_id=None, seal=None, moved=None)
        .values(held_since=None)
    )


def _remove_unless_held(db: sa.Connection, video_id: str) -> None:
    if all(each.moved and is_gone(each) for each in choose_first_source(db, video_id)):
        remove(db, video_id)
