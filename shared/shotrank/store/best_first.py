"""A model's best shots, at a cost that follows how many are wanted and not how many there are.

No shot scores above the `best` of its batch. Batches are therefore opened in that order, until
the next one could hold nothing that beats the last of the shots found.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.store.database import by_indexes
from shotrank.store.points import SHOT_PEAK, SHOT_POINTS, unpacked, within
from shotrank.store.tables import batches, scores, shots

type Conditions = Sequence[sa.ColumnElement[bool]]
type Cutoff = tuple[int, str]
"""A place in a ranking: points, and a shot's id."""

_FIRST_OPENED, _MOST_OPENED = 32, 1000

_BATCHES = sa.select(scores.c.best, batches.c.video_id, batches.c.id).where(
    batches.c.id == scores.c.batch_id, batches.c.video_id.is_not(None)
)
_SHOTS = sa.select(SHOT_POINTS.label("points"), shots.c.id, SHOT_PEAK, shots.c.batch_id).where(
    scores.c.batch_id == shots.c.batch_id,
    # Both, so that neither table is reached through the other.
    *(it.c.batch_id.in_(sa.bindparam("batch_ids", expanding=True)) for it in (scores, shots)),
)


class Entry(NamedTuple):
    """A shot's place, with the position of its best window in its batch."""

    points: int
    shot_id: str
    peak: int
    batch_id: int

    @property
    def order(self) -> tuple[int, str]:
        return -self.points, self.shot_id


class _Prospect(NamedTuple):
    """None of its wanted shots comes before this `order`: their ids start with the video's."""

    order: tuple[int, str]
    batch_id: int


def entries(
    db: sa.Connection,
    model_id: int,
    n: int,
    after: Cutoff | None = None,
    *,
    of_batch: Conditions = (),
    of_shot: Conditions = (),
) -> list[Entry]:
    """The first `n` of the shots that follow a cutoff and meet some conditions.

    Args:
        of_batch: What must hold for a row of `batches` to have any such shot.
    """
    by_indexes(db)
    scored = _BATCHES.where(scores.c.model_id == model_id, *of_batch)
    chosen = _SHOTS.where(scores.c.model_id == model_id, *of_shot)
    chosen = chosen.order_by(sa.desc("points"), shots.c.id).limit(n)
    if after:
        below = _in_order(db, scored.where(scores.c.best < after[0]), n)
        prospects: Iterator[_Prospect] = heapq.merge(_astride(db, scored, after), below)
        chosen = chosen.where(~within(SHOT_POINTS, shots.c.id, *after))
    else:
        prospects = _in_order(db, scored, n)

    found: list[Entry] = []
    hopeful = takewhile(lambda it: len(found) < n or it.order < found[-1].order, prospects)
    size = _FIRST_OPENED
    while some := list(islice(hopeful, size)):
        wanted = chosen.where(found[-1].points <= SHOT_POINTS) if len(found) == n else chosen
        rows = db.execute(wanted, {"batch_ids": [it.batch_id for it in some]})
        found = sorted([*found, *map(Entry._make, rows)], key=lambda entry: entry.order)[:n]
        size = min(size + size // 2, _MOST_OPENED)
    return found


def _in_order(db: sa.Connection, scored: sa.Select[Any, Any, Any], n: int) -> Iterator[_Prospect]:
    """With a LIMIT, PostgreSQL can weigh reading the index of `best` against filtering first."""
    ordered = scored.order_by(scores.c.best.desc(), batches.c.video_id)
    depth, seen = n + _MOST_OPENED // 2, set[int]()
    while True:
        rows = db.execute(ordered.limit(depth)).all()
        for best, video_id, batch_id in rows:
            if batch_id not in seen:
                seen.add(batch_id)
                yield _Prospect((-best, video_id), batch_id)
        if len(rows) < depth:
            return
        depth *= 4


def _astride(db: sa.Connection, scored: sa.Select[Any, Any, Any], after: Cutoff) -> list[_Prospect]:
    """The batches whose best lies above a cutoff, each by its best window below it."""
    points, shot_id = after
    above = scored.add_columns(scores.c.digits).where(scores.c.best >= points)
    found = []
    for _, video_id, batch_id, digits in db.execute(above):
        most = points - (video_id < shot_id[: len(video_id)])  # Its ties come before the cutoff.
        if rest := [it for it in unpacked(digits) if it <= most]:
            found.append(_Prospect((-max(rest), video_id), batch_id))
    return sorted(found)
