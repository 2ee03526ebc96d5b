"""Take shots away a few at a time, since a live video may have millions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from shotrank.store import rankings, streams, videos, words
from shotrank.store.public import Utc
from shotrank.store.store import Store
from shotrank.store.tables import coverage, draws, shots

SHOTS_AT_ONCE = 500
"""About as many as one transaction takes away, so that nobody waits long for the lock."""

_RUNS = (
    sa.select(shots.c.batch_id, sa.func.min(shots.c.start_s), sa.func.max(shots.c.start_s))
    .add_columns(sa.func.max(shots.c.end_s))
    .add_columns(
        *(sa.type_coerce(of(shots.c.started_at), Utc()) for of in (sa.func.min, sa.func.max))
    )
    .group_by(shots.c.batch_id)
    .order_by(sa.func.min(shots.c.start_s))
)


class Run(NamedTuple):
    """The shots of one batch, and when its first and its last began, in seconds since 1970."""

    batch_id: int
    start_s: float
    last_start_s: float
    end_s: float
    first_at: float
    last_at: float


def runs_after(db: sa.Connection, video_id: str, after_s: float) -> list[Run]:
    """The next few of a video's batches, if it is live."""
    own = sa.select(shots.c.batch_id).where(shots.c.video_id == video_id)
    onwards = own.where(shots.c.start_s > after_s).order_by(shots.c.start_s)
    batch_ids = set(db.scalars(onwards.limit(SHOTS_AT_ONCE)))
    rows = db.execute(_RUNS.where(shots.c.batch_id.in_(batch_ids))).all()
    return [Run._make((*row[:4], row[4].timestamp(), row[5].timestamp())) for row in rows if row[4]]


def shed(db: sa.Connection, video_id: str, runs: Sequence[Run], *, remember: bool) -> int:
    """Remove batches, with the words and the recording that no other shot needs.

    Needs the exclusive lock. Returns how many shots have gone.
    """
    n_shots = videos.remove_batches(db, [run.batch_id for run in runs], remember=remember)
    after_s = -math.inf
    for run in runs:
        if run.start_s >= after_s:
            start_s, after_s = _gap_around(db, video_id, run.start_s)
            words.remove_between(db, video_id, start_s, after_s)
            streams.expire_segments(db, video_id, start_s, after_s)
            drawn = draws.c.start_s >= start_s, draws.c.start_s < after_s
            db.execute(sa.delete(draws).where(draws.c.video_id == video_id, *drawn))
    return n_shots


def prepare_removal(store: Store, video_id: str) -> None:
    """Leave little to do for the transaction that removes a video. A live one loses its oldest."""
    own = shots.c.video_id == video_id
    while True:
        with store.read() as db:
            beyond = sa.select(shots.c.started_at).where(own).offset(2 * SHOTS_AT_ONCE).limit(1)
            runs = runs_after(db, video_id, -math.inf) if db.scalar(beyond) else []
        rankings.deepen(store, of_runs(runs) if runs else own)
        if not runs:
            return
        with store.write("exclusive") as db:
            said = coverage.c.shot_id.in_(sa.select(shots.c.id).where(of_runs(runs)))
            db.execute(sa.delete(coverage).where(coverage.c.video_id == video_id, said))
            shed(db, video_id, runs, remember=True)


def of_runs(runs: Sequence[Run]) -> sa.ColumnElement[bool]:
    return shots.c.batch_id.in_([run.batch_id for run in runs])


def _gap_around(db: sa.Connection, video_id: str, time_s: float) -> tuple[float, float]:
    """From the end of the shot before a time to the start of the next, or of any yet to come."""
    own = sa.select(shots.c.start_s, shots.c.end_s).where(shots.c.video_id == video_id).limit(1)
    before = db.execute(
        own.where(shots.c.start_s < time_s).order_by(shots.c.start_s.desc())
    ).first()
    after = db.execute(own.where(shots.c.start_s >= time_s).order_by(shots.c.start_s)).first()
    return before.end_s if before else 0, after.start_s if after else videos.length_s(db, video_id)
