"""A concept's best shots among those that are selected, however far down they lie."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import sqlalchemy as sa

from shotrank.store import best_first, narrowing
from shotrank.store.best_first import Cutoff
from shotrank.store.database import Row, by_indexes, chunks
from shotrank.store.many import among
from shotrank.store.points import POINTS, SHOT_PEAK, SHOT_POINTS, within
from shotrank.store.rankings import ABOVE_CUTOFF
from shotrank.store.selection import Selection
from shotrank.store.tables import concepts, models, rankings, scores, shots, windows

_SHOT = shots.c["id", "batch_id"]
_RANKED = (
    sa.select(*rankings.c["points", "peak"], *_SHOT, concepts.c.active_model_id.label("model_id"))
    .where(rankings.c.concept_id == concepts.c.id, shots.c.id == rankings.c.shot_id, ABOVE_CUTOFF)
    .order_by(rankings.c.points.desc(), rankings.c.shot_id)
)
_SCORED = sa.select(
    SHOT_POINTS.label("points"), SHOT_PEAK.label("peak"), *_SHOT, scores.c.model_id
).where(scores.c.batch_id == shots.c.batch_id)
_TRIMMED = sa.select(*models.c["id", "threshold"]).where(
    models.c.id == concepts.c.active_model_id, concepts.c.cutoff_points.is_not(None)
)


def best(
    db: sa.Connection, concept_id: int, selection: Selection, n: int, after: Cutoff | None
) -> Sequence[Row]:
    """Each shot's id, points and peak, with its model's threshold and version.

    The stored ranking answers if it holds enough of them, and the scores if not. That takes several
    statements, so it needs a snapshot.

    Args:
        after: The points and the id of the shot that they follow.
    """
    by_indexes(db)
    concept, chosen = concepts.c.id == concept_id, selection.of_shot()
    rest = [~within(rankings.c.points, rankings.c.shot_id, *after)] if after else []
    found = _shown(db, _RANKED.where(concept, *chosen, *rest).limit(n))
    if len(found) == n or (model := db.execute(_TRIMMED.where(concept)).first()) is None:
        return found
    if concept_id in selection.absent:  # All that score higher are present, so none need be tried.
        start = ceil(model.threshold * POINTS) + 1, ""
        after = after if after and after[0] < start[0] else start
    entries = best_first.entries(
        db,
        model.id,
        n,
        after,
        of_batch=narrowing.of_batch(db, selection),
        of_shot=replace(selection, videos=(), meta={}).of_shot(),  # Its batch has met those.
    )
    scored = _SCORED.where(scores.c.model_id == model.id)
    parts = (among(db, shots.c.id, (it.shot_id for it in some)) for some in chunks(entries))
    return [row for part in parts for row in _shown(db, scored.where(part))]


def _shown(db: sa.Connection, entries: sa.Select[*tuple[object, ...]]) -> Sequence[Row]:
    entry = entries.subquery()
    query = sa.select(*entry.c["id", "points"], *windows.c["peak_start_s", "peak_end_s"])
    query = query.add_columns(*models.c["threshold", "version"]).where(
        models.c.id == entry.c.model_id,
        windows.c.batch_id == entry.c.batch_id,
        windows.c.position == entry.c.peak,
    )
    return db.execute(query.order_by(entry.c.points.desc(), entry.c.id)).all()
