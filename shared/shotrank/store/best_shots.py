"""A concept's best shots among those that are selected, however far down they lie."""

from collections.abc import Sequence

import sqlalchemy as sa

from shotrank.store.database import Row, without_jit
from shotrank.store.points import SHOT_PEAK, SHOT_POINTS, within
from shotrank.store.rankings import ABOVE_CUTOFF
from shotrank.store.selection import Selection
from shotrank.store.tables import concepts, models, rankings, scores, shots, windows

_SHOT = *shots.c["id", "batch_id"], concepts.c.active_model_id.label("model_id")
_RANKED = sa.select(rankings.c.points, rankings.c.peak, *_SHOT).where(
    rankings.c.concept_id == concepts.c.id, shots.c.id == rankings.c.shot_id, ABOVE_CUTOFF
)
_SCORED = sa.select(SHOT_POINTS.label("points"), SHOT_PEAK.label("peak"), *_SHOT).where(
    scores.c.batch_id == shots.c.batch_id, scores.c.model_id == concepts.c.active_model_id
)


def best(
    db: sa.Connection, concept_id: int, selection: Selection, n: int, after: tuple[int, str] | None
) -> Sequence[Row]:
    """Each shot's id, points and peak, with its model's threshold and version.

    The stored ranking answers if it holds enough of them, and all the scores if not.

    Args:
        after: The points and the id of the shot that they follow.
    """

    def read(entries: sa.Select[*tuple[object, ...]], shot_id: sa.Column[str]) -> Sequence[Row]:
        points = entries.selected_columns.points
        rest = [~within(points, shot_id, *after)] if after else []
        chosen = entries.where(concepts.c.id == concept_id, *selection.of_shot(), *rest)
        entry = chosen.order_by(points.desc(), shot_id).limit(n).subquery()
        query = sa.select(*entry.c["id", "points"], *windows.c["peak_start_s", "peak_end_s"])
        query = query.add_columns(*models.c["threshold", "version"]).where(
            models.c.id == entry.c.model_id,
            windows.c.batch_id == entry.c.batch_id,
            windows.c.position == entry.c.peak,
        )
        return db.execute(query.order_by(entry.c.points.desc(), entry.c.id)).all()

    without_jit(db)
    found = read(_RANKED, rankings.c.shot_id)
    cutoff = sa.select(concepts.c.cutoff_points).where(concepts.c.id == concept_id)
    return found if len(found) == n or db.scalar(cutoff) is None else read(_SCORED, shots.c.id)
