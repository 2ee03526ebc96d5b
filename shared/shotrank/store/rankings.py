"""Scores, and the rankings that are kept in step with them.

The `rankings` table holds every shot that the concept's active model scores at or above the
concept's cutoff: always at least `DEPTH` shots, if there are so many. The `ranked_shots` view
numbers them and shows the first `DEPTH`. New shots are merged in without a lock on the
concept, since an outdated cutoff only lets a few more through.
"""

import random
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from shotrank.store.database import chunks, upsert
from shotrank.store.tables import concepts, rankings, scores, shots, windows
from shotrank.store.windows import OF_SHOT, POSITIONS

if TYPE_CHECKING:
    from shotrank.arrays import Floats

DEPTH = 2000
KEPT = 2100
"""A trimmed ranking's length. The reserve lets most removals go without a refill."""

_DIGITS = 9
_MERGES_PER_TRIM = 200

POINTS: int = 10**_DIGITS
"""What a score of 1 would be stored as."""


def points_at(
    position: sa.ColumnElement[int], digits: sa.ColumnElement[str] = scores.c.digits
) -> sa.ColumnElement[int]:
    return sa.cast(sa.func.substr(digits, position * _DIGITS + 1, _DIGITS), sa.Integer)


WINDOW_POINTS = points_at(windows.c.position)
_IS_SHORT = shots.c.n_windows == 1
_OWN = sa.select(sa.func.max(WINDOW_POINTS)).where(OF_SHOT).correlate(shots, scores)
SHOT_POINTS = sa.case((_IS_SHORT, points_at(shots.c.position)), else_=_OWN.scalar_subquery())
# The first of the best. SQLite's ORDER BY in a subquery cannot see the outer query's columns.
_KEY = sa.cast(WINDOW_POINTS, sa.BigInteger) * POSITIONS + (POSITIONS - 1 - windows.c.position)
_FIRST_BEST = _OWN.with_only_columns(POSITIONS - 1 - sa.func.max(_KEY) % POSITIONS)
SHOT_PEAK = sa.case((_IS_SHORT, shots.c.position), else_=_FIRST_BEST.scalar_subquery())
_SCORED = sa.select(concepts.c.id, SHOT_POINTS, shots.c.id).where(
    scores.c.batch_id == shots.c.batch_id, scores.c.model_id == concepts.c.active_model_id
)


def _enter(entries: sa.Select[Any, Any, Any]) -> sa.Insert:
    columns = ["concept_id", "points", "shot_id", "peak"]
    return sa.insert(rankings).from_select(columns, entries.add_columns(SHOT_PEAK))


def within(points: Any, shot_id: Any, cutoff_points: Any, cutoff_shot_id: Any) -> Any:
    return (points > cutoff_points) | ((points == cutoff_points) & (shot_id <= cutoff_shot_id))


def _reaches_cutoff(points: Any, shot_id: Any) -> Any:
    cutoff = concepts.c.cutoff_points, concepts.c.cutoff_shot_id
    return concepts.c.cutoff_points.is_(None) | within(points, shot_id, *cutoff)


ABOVE_CUTOFF = _reaches_cutoff(rankings.c.points, rankings.c.shot_id)
_MERGE = _enter(
    _SCORED.where(
        shots.c.batch_id == sa.bindparam("batch"), _reaches_cutoff(SHOT_POINTS, shots.c.id)
    )
).returning(rankings.c.concept_id)


def as_stored(values: Floats) -> Floats:
    """Scores as the views give them, which is how they meet a threshold."""
    rounded: Floats = (values.astype(float) * POINTS).round().clip(0, POINTS - 1) / POINTS
    return rounded


def score_rows(batch_id: int, model_ids: Sequence[int], values: Floats) -> list[dict[str, Any]]:
    """Pack a batch's scores, of shape (n_windows, n_models), as rows for `add_scores`."""
    import numpy as np

    points = np.rint(as_stored(values.T) * POINTS).astype(np.int32)
    powers = 10 ** np.arange(_DIGITS - 1, -1, -1, dtype=np.int32)
    digits = (points[..., None] // powers % 10 + ord("0")).astype(np.uint8)
    return [
        {"batch_id": batch_id, "model_id": model_id, "digits": row.tobytes().decode(), "best": best}
        for model_id, row, best in zip(model_ids, digits, points.max(axis=1).tolist(), strict=True)
    ]


def unpacked(digits: str) -> list[int]:
    """Each window's points."""
    return [int(digits[at : at + _DIGITS]) for at in range(0, len(digits), _DIGITS)]


def packed(points: Sequence[int]) -> str:
    return "".join(f"{each:0{_DIGITS}}" for each in points)


def stored_scores(db: sa.Connection, model_id: int, shot_ids: Sequence[str]) -> dict[str, float]:
    """A model's scores for those of the shots that it has scored: all, if it is active."""
    own = sa.select(shots.c.id, SHOT_POINTS).where(
        scores.c.batch_id == shots.c.batch_id, scores.c.model_id == model_id
    )
    return {
        shot_id: points / POINTS
        for some in chunks(shot_ids)
        for shot_id, points in db.execute(own.where(shots.c.id.in_(some)))
    }


def add_scores(db: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        db.execute(upsert(db, scores).on_conflict_do_nothing(), rows)


def merge(db: sa.Connection, batch_ids: Sequence[int]) -> list[int]:
    """Rank newly published shots. Returns the concepts to `trim` after the commit.

    Choosing those by lot needs no counter for workers to contend over. It decides only when
    rows that no view shows are deleted.
    """
    entered: Counter[int] = Counter()
    for batch_id in batch_ids:
        entered.update(db.scalars(_MERGE, {"batch": batch_id}).all())
    return [key for key, count in entered.items() if random.random() * _MERGES_PER_TRIM < count]


def trim(db: sa.Connection, concept_id: int) -> None:
    """Raise the cutoff to the last entry worth keeping."""
    concept = concepts.c.id == concept_id
    cutoff = db.execute(
        sa.select(concepts.c.cutoff_points, concepts.c.cutoff_shot_id)
        .where(concept)
        .with_for_update()
    ).first()
    if cutoff is None:
        return
    last = db.execute(
        _entries(concept_id, *cutoff)
        .order_by(rankings.c.points.desc(), rankings.c.shot_id)
        .offset(KEPT - 1)
        .limit(1)
    ).first()
    if last:
        below = ~within(rankings.c.points, rankings.c.shot_id, *last)
        db.execute(sa.delete(rankings).where(rankings.c.concept_id == concept_id, below))
        db.execute(
            sa.update(concepts).where(concept).values(cutoff_points=last[0], cutoff_shot_id=last[1])
        )


def rebuild(db: sa.Connection, concept_id: int) -> None:
    """Rank from the active model's scores. Needs the exclusive lock."""
    concept = concepts.c.id == concept_id
    db.execute(sa.delete(rankings).where(rankings.c.concept_id == concept_id))
    db.execute(sa.update(concepts).where(concept).values(cutoff_points=None, cutoff_shot_id=None))
    db.execute(_enter(_SCORED.where(concept).order_by(SHOT_POINTS.desc(), shots.c.id).limit(KEPT)))
    trim(db, concept_id)


def withdraw(db: sa.Connection, shot_ids: Sequence[str]) -> None:
    """Take deleted shots out, and refill the rankings left short. Needs the exclusive lock."""
    _refill(db, _take_out(db, shot_ids))


def revise(db: sa.Connection, batch_ids: Sequence[int]) -> None:
    """Rank shots anew whose scores have risen or fallen. Needs the exclusive lock."""
    left = _take_out(
        db, db.scalars(sa.select(shots.c.id).where(shots.c.batch_id.in_(batch_ids))).all()
    )
    for concept_id in merge(db, batch_ids):
        trim(db, concept_id)
    _refill(db, left)


def _take_out(db: sa.Connection, shot_ids: Sequence[str]) -> set[int]:
    """Returns the concepts that had ranked any of them."""
    left: set[int] = set()
    for some in chunks(shot_ids):
        removal = sa.delete(rankings).where(rankings.c.shot_id.in_(some))
        left.update(db.scalars(removal.returning(rankings.c.concept_id)))
    return left


def _refill(db: sa.Connection, left: set[int]) -> None:
    trimmed = sa.select(concepts.c.id, concepts.c.cutoff_points, concepts.c.cutoff_shot_id).where(
        concepts.c.id.in_(left), concepts.c.cutoff_points.is_not(None)
    )
    for concept_id, *cutoff in db.execute(trimmed).all():
        if not db.execute(_entries(concept_id, *cutoff).offset(DEPTH - 1).limit(1)).first():
            rebuild(db, concept_id)


def _entries(concept_id: int, points: int | None, shot_id: str | None) -> sa.Select[Any, Any]:
    """A concept's entries down to its cutoff. Those below it may have gaps between them."""
    entries = sa.select(rankings.c.points, rankings.c.shot_id)
    if points is not None:
        entries = entries.where(within(rankings.c.points, rankings.c.shot_id, points, shot_id))
    return entries.where(rankings.c.concept_id == concept_id)
