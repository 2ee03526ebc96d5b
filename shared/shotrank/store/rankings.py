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

from shotrank.store import best_first
from shotrank.store.best_first import Cutoff
from shotrank.store.database import Database, chunks, upsert
from shotrank.store.many import insert_all
from shotrank.store.points import DIGITS, POINTS, SHOT_PEAK, SHOT_POINTS, as_stored, within
from shotrank.store.tables import concepts, rankings, scores, shots

if TYPE_CHECKING:
    from shotrank.arrays import Floats

DEPTH = 2000
KEPT = 2100
"""A trimmed ranking's length. The reserve lets most removals go without a refill."""

_MERGES_PER_TRIM = 200
_DEEPENINGS = 4  # What one adds may be leaving too.


def _reaches_cutoff(points: Any, shot_id: Any) -> Any:
    cutoff = concepts.c.cutoff_points, concepts.c.cutoff_shot_id
    return concepts.c.cutoff_points.is_(None) | within(points, shot_id, *cutoff)


ABOVE_CUTOFF = _reaches_cutoff(rankings.c.points, rankings.c.shot_id)
_ABOVE = sa.select(sa.func.count()).where(rankings.c.concept_id == concepts.c.id, ABOVE_CUTOFF)
_LENGTH = sa.select(*concepts.c["cutoff_points", "cutoff_shot_id"], _ABOVE.scalar_subquery()).where(
    concepts.c.id == sa.bindparam("concept"), concepts.c.cutoff_points.is_not(None)
)
_ENTERING = sa.select(concepts.c.id, SHOT_POINTS, shots.c.id, SHOT_PEAK).where(
    shots.c.batch_id == sa.bindparam("batch"),
    scores.c.batch_id == shots.c.batch_id,
    scores.c.model_id == concepts.c.active_model_id,
    _reaches_cutoff(SHOT_POINTS, shots.c.id),
)
_MERGE = sa.insert(rankings).from_select([*rankings.c], _ENTERING).returning(rankings.c.concept_id)


def score_rows(batch_id: int, model_ids: Sequence[int], values: Floats) -> list[dict[str, Any]]:
    """Pack a batch's scores, of shape (n_windows, n_models), as rows for `add_scores`."""
    import numpy as np

    points = np.rint(as_stored(values.T) * POINTS).astype(np.int32)
    powers = 10 ** np.arange(DIGITS - 1, -1, -1, dtype=np.int32)
    digits = (points[..., None] // powers % 10 + ord("0")).astype(np.uint8)
    return [
        {"batch_id": batch_id, "model_id": model_id, "digits": row.tobytes().decode(), "best": best}
        for model_id, row, best in zip(model_ids, digits, points.max(axis=1).tolist(), strict=True)
    ]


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
        insert_all(db, upsert(db, scores).on_conflict_do_nothing(), rows)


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
    cutoff = db.execute(
        sa.select(concepts.c.cutoff_points, concepts.c.cutoff_shot_id)
        .where(concepts.c.id == concept_id)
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
        _delete_below(db, concept_id, last[:])
        _set_cutoff(db, concept_id, last[:])


def rebuild(db: sa.Connection, concept_id: int) -> None:
    """Rank from the active model's scores. Needs the exclusive lock."""
    db.execute(sa.delete(rankings).where(rankings.c.concept_id == concept_id))
    _extend(db, concept_id, None, KEPT)


def withdraw(db: sa.Connection, shot_ids: Sequence[str]) -> None:
    """Take deleted shots out, and refill the rankings left short. Needs the exclusive lock."""
    _refill(db, _take_out(db, shot_ids))


def deepen(database: Database, leaving: sa.ColumnElement[bool]) -> None:
    """Lengthen the rankings that would be short without some rows of `shots`.

    Each takes a transaction of its own, and the one that removes the shots has none to refill.
    """
    losses = sa.select(rankings.c.concept_id, sa.func.count()).group_by(rankings.c.concept_id)
    losses = losses.where(rankings.c.shot_id == shots.c.id, leaving)
    for _ in range(_DEEPENINGS):
        with database.read() as db:
            short = [key for key, lost in db.execute(losses).all() if _lack(db, key, lost)]
        if not short:
            return
        for concept_id in short:
            with database.write("exclusive") as db:
                own = losses.where(rankings.c.concept_id == concept_id)
                if (lost := db.execute(own).first()) and (lack := _lack(db, *lost)):
                    _lengthen(db, concept_id, *lack)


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
    for concept_id in sorted(left):
        if lack := _lack(db, concept_id):
            _lengthen(db, concept_id, *lack)


def _lack(db: sa.Connection, concept_id: int, lost: int = 0) -> tuple[Cutoff, int] | None:
    """A ranking's cutoff and how many entries it needs, if it is short once some are lost."""
    row = db.execute(_LENGTH, {"concept": concept_id}).first()
    return ((row[0], row[1]), KEPT + lost - row[2]) if row and row[2] - lost < DEPTH else None


def _lengthen(db: sa.Connection, concept_id: int, cutoff: Cutoff, n: int) -> None:
    _delete_below(db, concept_id, cutoff)
    _extend(db, concept_id, cutoff, n)


def _extend(db: sa.Connection, concept_id: int, cutoff: Cutoff | None, n: int) -> None:
    """Enter the next `n` shots, and lower the cutoff to the last of them."""
    active = sa.select(concepts.c.active_model_id).where(concepts.c.id == concept_id)
    if found := best_first.entries(db, db.execute(active).scalar_one(), n, cutoff):
        rows = [{"points": it.points, "shot_id": it.shot_id, "peak": it.peak} for it in found]
        insert_all(db, sa.insert(rankings), rows, concept_id=concept_id)
    _set_cutoff(db, concept_id, found[-1][:2] if len(found) == n else None)


def _delete_below(db: sa.Connection, concept_id: int, cutoff: Cutoff) -> None:
    below = ~within(rankings.c.points, rankings.c.shot_id, *cutoff)
    db.execute(sa.delete(rankings).where(rankings.c.concept_id == concept_id, below))


def _set_cutoff(db: sa.Connection, concept_id: int, cutoff: Cutoff | None) -> None:
    points, shot_id = cutoff or (None, None)
    values = {"cutoff_points": points, "cutoff_shot_id": shot_id}
    db.execute(sa.update(concepts).where(concepts.c.id == concept_id), values)


def _entries(concept_id: int, points: int | None, shot_id: str | None) -> sa.Select[Any, Any]:
    """A concept's entries down to its cutoff. Those below it may have gaps between them."""
    entries = sa.select(rankings.c.points, rankings.c.shot_id)
    if points is not None:
        entries = entries.where(within(rankings.c.points, rankings.c.shot_id, points, shot_id))
    return entries.where(rankings.c.concept_id == concept_id)
