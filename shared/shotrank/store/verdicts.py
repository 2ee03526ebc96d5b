"""What labels say of shots: the one place that knows which shots a range covers, and what wins.

The table `coverage` holds the outcome, and the view `shot_labels` adds the implied negatives.
Whoever changes a video's labels or shots calls `refresh` in the same transaction.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.store.database import Row, chunks
from shotrank.store.tables import coverage, labels, shots

_shot_labels = sa.table(
    "shot_labels", sa.column("concept"), sa.column("shot_id"), sa.column("positive", sa.Boolean)
)
_IS_WHOLE = labels.c.start_s.is_(None) & labels.c.end_s.is_(None)
_SAID = (
    sa.select(*labels.c["id", "video_id", "concept_id", "positive"])
    .add_columns(sa.func.coalesce(labels.c.start_s, 0.0).label("start_s"))
    .add_columns(sa.func.coalesce(labels.c.end_s, 1e18).label("end_s"))
    .add_columns(sa.case((_IS_WHOLE, labels.c.scope)).label("scope"), _IS_WHOLE.label("whole"))
    .order_by(labels.c.correction, labels.c.id)  # The weightiest last.
)
_LABELS = _SAID.where(labels.c.video_id.in_(sa.bindparam("video_ids", expanding=True)))


class Stretch(NamedTuple):
    id: str
    video_id: str
    start_s: float
    end_s: float


def of_concept(
    db: sa.Connection, concept: str, shot_ids: Sequence[str] | None = None
) -> dict[str, bool]:
    """Whether each judged shot, of these or of all, shows the concept."""
    said = _shot_labels.c
    own = sa.select(said.shot_id, said.positive).where(said.concept == concept)
    queries = (
        [own] if shot_ids is None else [own.where(said.shot_id.in_(it)) for it in chunks(shot_ids)]
    )
    return {row.shot_id: row.positive for query in queries for row in db.execute(query)}


def of_stretches(
    db: sa.Connection, concept_id: int, stretches: Sequence[Any], *, only_corrections: bool = False
) -> dict[str, bool]:
    """The same for each time range that a label touches, as if it were a shot with its `id`."""
    own = _LABELS.where(labels.c.concept_id == concept_id)
    own = own.where(labels.c.correction) if only_corrections else own
    said = _by_video(db.execute(own, {"video_ids": list({it.video_id for it in stretches})}))
    covered = {it.id: list(_cover(said.get(it.video_id, []), [it])) for it in stretches}
    return {key: any(row["positive"] for row in rows) for key, rows in covered.items() if rows}


def denied(db: sa.Connection, concept_id: int, stretches: Sequence[Stretch]) -> set[str]:
    """The ids of the stretches that are marked wrong."""
    said = (of_stretches(db, concept_id, some) for some in chunks(stretches))
    return {key for own in said for key, is_right in own.items() if not is_right}


def counts(db: sa.Connection, concept: str | None = None) -> dict[tuple[str, bool], int]:
    """How many shots have each verdict, by concept."""
    key = _shot_labels.c.concept, _shot_labels.c.positive
    query = sa.select(*key, sa.func.count()).group_by(*key)
    rows = db.execute(query.where(_shot_labels.c.concept == concept) if concept else query)
    return {(name, positive): count for name, positive, count in rows}


def marks(db: sa.Connection) -> Sequence[Row]:
    """Each labelled shot's groups and splits. A `concept_id` says which concept it measures."""
    measured = sa.case((labels.c.split == "measure", labels.c.concept_id)).label("concept_id")
    query = sa.select(coverage.c.shot_id, labels.c.group_name, labels.c.split, measured)
    return db.execute(query.where(labels.c.id == coverage.c.label_id).distinct()).all()


def labels_by_video(db: sa.Connection, concept_id: int) -> dict[str, list[Row]]:
    """A concept's labels, and those that deny every concept, the weightiest first."""
    return dict(_by_video(reversed(db.execute(_SAID.where(_bears_on(concept_id))).all())))


def ranges_in_long_shots(db: sa.Connection, concept_id: int) -> list[tuple[Any, ...]]:
    """The labels that may say more of windows than they do of shots."""
    is_long = sa.exists().where(shots.c.video_id == labels.c.video_id, shots.c.n_windows > 1)
    said = _SAID.with_only_columns(*labels.c["video_id", "start_s", "end_s", "positive"])
    return [tuple(it) for it in db.execute(said.where(_bears_on(concept_id), ~_IS_WHOLE, is_long))]


def listed_whole(db: sa.Connection, concept_id: int) -> set[str]:
    """The videos that are negative for a concept by implication, where no yes says otherwise."""
    scopes = sa.select(labels.c.scope).where(labels.c.concept_id == concept_id).correlate(None)
    listed = sa.select(labels.c.video_id).where(_IS_WHOLE, labels.c.scope.in_(scopes))
    return set(db.scalars(listed))


def refresh(db: sa.Connection, video_ids: Iterable[str], concept_id: int | None = None) -> None:
    """Work out anew what is said of some videos' shots, for one concept or for all."""
    for some in chunks(list(set(video_ids))):
        stale, query = sa.delete(coverage).where(coverage.c.video_id.in_(some)), _LABELS
        if concept_id:
            stale = stale.where(coverage.c.concept_id == concept_id)
            query = query.where(labels.c.concept_id == concept_id)
        db.execute(stale)
        said = _by_video(db.execute(query, {"video_ids": some}))
        if said:
            ranges = sa.select(*shots.c["id", "video_id", "start_s", "end_s"])
            own = ranges.where(shots.c.video_id.in_(said)).order_by(shots.c.start_s)
            cut = _by_video(db.execute(own))
            rows = [row for video_id in cut for row in _cover(said[video_id], cut[video_id])]
            for part in chunks(rows, 10_000):
                db.execute(sa.insert(coverage), part)


def refresh_all(db: sa.Connection) -> None:
    refresh(db, db.scalars(sa.select(labels.c.video_id).distinct()).all())


def _bears_on(concept_id: int) -> sa.ColumnElement[bool]:
    return (labels.c.concept_id == concept_id) | labels.c.concept_id.is_(None)


def _cover(said: Sequence[Row], own_shots: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """A yes stands unless a weightier no covers half of it. A no beside it is no contradiction."""
    denials: dict[tuple[int | None, str], list[Row]] = defaultdict(list)
    for label in reversed(said):
        first = bisect_left(own_shots, label.start_s, key=attrgetter("end_s"))
        touched = own_shots[first : bisect_right(own_shots, label.end_s, key=attrgetter("start_s"))]
        for shot in _labelled(label, touched):
            half_s = _overlap_s(label, shot) / 2
            weightier = denials[label.concept_id, shot.id]
            stands = label.positive and all(
                _overlap_s(it, label, shot) < half_s for it in weightier
            )
            row = {"label_id": label.id, "shot_id": shot.id, "video_id": label.video_id}
            yield row | {"concept_id": label.concept_id, "positive": stands, "scope": label.scope}
        for shot in () if label.positive else touched:
            denials[label.concept_id, shot.id].append(label)


def _labelled(label: Row, touched: Sequence[Row]) -> list[Row]:
    """The shots that a range half covers, or else the one that it overlaps most."""
    half = [it for it in touched if _overlap_s(label, it) >= (it.end_s - it.start_s) / 2 - 1e-6]
    overlapped = (it for it in touched if _overlap_s(label, it) > 0)
    return half or sorted(overlapped, key=lambda it: -_overlap_s(label, it))[:1]


def _overlap_s(*ranges: Row) -> float:
    start_s, end_s = 0.0, math.inf
    for each in ranges:
        start_s, end_s = max(start_s, each.start_s), min(end_s, each.end_s)
    return end_s - start_s


def _by_video(rows: Iterable[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.video_id].append(row)
    return found
