"""Which batches may hold a selection's shots.

A filter that few batches pass is answered with their ids, which an index lists. Any other is left
as a condition, to be tried on the best batches. A planner that chose for itself would go by
estimates, and a wrong one would have it try every batch of the collection.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import sqlalchemy as sa

from shotrank.store import catalogue
from shotrank.store.many import among
from shotrank.store.points import POINTS
from shotrank.store.selection import Condition, Selection, VideoIds
from shotrank.store.tables import VIDEO_DATE, batches, concepts, models, scores, shots, videos

FEW = 10_000
"""About where listing costs as much as trying, among 200,000 batches."""

_MOST_LISTED = 30_000
"""A search pays more for each try. SQLite takes little more than so many parameters."""

_ACTIVE = sa.select(*models.c["id", "threshold"]).where(models.c.id == concepts.c.active_model_id)


def of_batch(db: sa.Connection, selection: Selection) -> list[Condition]:
    """Conditions on `batches` and its `scores`. They settle all that concerns only the video."""
    conditions = replace(selection, videos=(), meta={}).of_video(batches.c.video_id)
    for batch_ids, condition in _filters(db, selection, FEW):
        is_few = batch_ids is not None
        conditions.append(among(db, scores.c.batch_id, batch_ids or ()) if is_few else condition)
    return conditions


def listed(db: sa.Connection, selection: Selection) -> set[int] | None:
    """Batches that hold all of a selection, for a search. None if no filter leaves few enough."""
    each = [set(own) for own, _ in _filters(db, selection, _MOST_LISTED) if own is not None]
    return set.intersection(*each) if each else None


def _filters(
    db: sa.Connection, selection: Selection, most: int
) -> Iterator[tuple[Sequence[int] | None, Condition]]:
    """For each, the batches that pass it if they are few, and the same as a condition."""
    for having in starmap(catalogue.having, selection.meta.items()):
        own = having.where(having.selected_columns.video_id == batches.c.video_id)
        yield _of_videos(db, [having], most), _tried(own)
    if selection.videos:
        named = sa.or_(*map(batches.c.video_id.in_, selection.videos))
        yield _of_videos(db, selection.videos, most), named

    holding = sa.select(shots.c.batch_id)
    if selection.since or selection.before:
        dated = sa.select(videos.c.id).where(selection.of_date(VIDEO_DATE))
        live = holding.where(selection.of_date(shots.c.started_at))
        files = _of_videos(db, [dated], most)
        streams = None if files is None else _few(db, live, most)
        is_dated = _tried(dated.where(videos.c.id == batches.c.video_id))
        is_live = _tried(live.where(shots.c.batch_id == batches.c.id))
        yield None if streams is None else [*(files or ()), *streams], is_dated | is_live

    if lengths := selection.of_length():
        fitting = holding.where(*lengths)
        yield _few(db, fitting, most), _tried(fitting.where(shots.c.batch_id == batches.c.id))

    present = _ACTIVE.where(concepts.c.id.in_(selection.present))
    for model_id, threshold in db.execute(present).all():
        other = scores.alias().c
        reaching = sa.select(other.batch_id).where(
            other.model_id == model_id, other.best >= int(threshold * POINTS) - 1
        )
        yield _few(db, reaching, most), _tried(reaching.where(other.batch_id == scores.c.batch_id))


def _tried(matches: sa.Select[Any]) -> Condition:
    """An EXISTS that PostgreSQL does not turn into a join, so that the best batches lead."""
    return matches.exists().is_(sa.true())


def _of_videos(db: sa.Connection, any_of: Sequence[VideoIds], most: int) -> Sequence[int] | None:
    video_ids: set[str] = set()
    for each in any_of:
        if (own := _few(db, each, most)) is None or len(video_ids := video_ids.union(own)) > most:
            return None
    return _few(db, sa.select(batches.c.id).where(among(db, batches.c.video_id, video_ids)), most)


def _few(
    db: sa.Connection, query: sa.Select[Any] | sa.CompoundSelect[Any], most: int
) -> Sequence[Any] | None:
    found = db.scalars(query.limit(most + 1)).all()
    return list(set(found)) if len(found) <= most else None
