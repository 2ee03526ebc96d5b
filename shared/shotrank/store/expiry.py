"""Find and delete the footage that has been kept for long enough, without reading the rest.

Files are found by an index of when each source came to hold its video, and live shots by reading
each old video from its start. What is labelled or in a bin is passed over again at each run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

import sqlalchemy as sa

from shotrank.store import metadata, rankings, shedding, tables, videos, watches
from shotrank.store.database import Now, Row
from shotrank.store.jobs import OPEN
from shotrank.store.public import Utc
from shotrank.store.shedding import Run
from shotrank.store.store import Store
from shotrank.store.tables import alerts, gaps, jobs, labels, picks, shots, sources, streams

EXPIRED = "It has expired, as keep_days asks."
"""The cause of the gap that stands for a stream's past."""

SOURCES_AT_ONCE = 100

_video = tables.videos.c
_OWN_SHOTS = sa.select(sa.func.count()).where(shots.c.video_id == sources.c.video_id)
_N_SHOTS = _OWN_SHOTS.scalar_subquery().label("n_shots")
_IS_FREE = (
    ~sa.exists().where(labels.c.video_id == sources.c.video_id),
    ~sa.exists().where(picks.c.video_id == sources.c.video_id),
    # Its file has changed, and is about to be read again.
    ~sa.exists().where(jobs.c.source_id == sources.c.id, jobs.c.state.in_(OPEN)),
)


@dataclass(frozen=True)
class Term:
    """The footage of one watch that came before a time, in seconds since 1970."""

    watch: str
    before: float

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.before, UTC)


def terms(db: sa.Connection, keep_days: float | None) -> list[Term]:
    now: float = db.execute(sa.select(Now())).scalar_one()
    kept = watches.every(db, keep_days).items()
    return [Term(key, max(now - it.keep_days * 86_400, 0)) for key, it in kept if it.keep_days]


def old_files(db: sa.Connection, term: Term, after: Row | None) -> list[Row]:
    """As many of the next sources as one transaction should take."""
    order = sources.c.held_since, sources.c.id
    query = sa.select(*order, sources.c.video_id, _N_SHOTS).where(*_is_old(term))
    query = query.where(sa.tuple_(*order) > after[:2]) if after else query
    rows = db.execute(query.order_by(*order).limit(SOURCES_AT_ONCE)).all()
    totals = accumulate(row.n_shots for row in rows)
    return list(rows[: max(sum(it <= shedding.SHOTS_AT_ONCE for it in totals), 1)])


def expire_files(db: sa.Connection, term: Term, source_ids: Sequence[int]) -> Sequence[Row]:
    """Remove sources, and the videos that have no other. Needs the exclusive lock.

    Returns those that have not been spared meanwhile.
    """
    own = sa.select(sources, _N_SHOTS).where(sources.c.id.in_(source_ids), *_is_old(term))
    old = db.execute(own).all()
    videos.remove_sources(db, [source.id for source in old])
    sizes = {source.video_id: source.n_shots for source in old}
    if gone := sizes.keys() - set(db.scalars(sa.select(_video.id).where(_video.id.in_(sizes)))):
        _forget(db, *gone)
        watches.tally(db, term.watch, len(gone), sum(sizes[it] for it in gone))
    return old


def deepen_for(store: Store, files: Sequence[Row]) -> None:
    rankings.deepen(store, shots.c.video_id.in_([source.video_id for source in files]))


def streams_of(db: sa.Connection, term: Term) -> Sequence[Row]:
    own = sources.c.id == streams.c.source_id, sources.c.watch == term.watch
    # From the few streams, not from the many sources of a watch.
    queries = (
        sa.select(sources.c.id, sources.c.name).where(*own, streams.c.source_id == source_id)
        for source_id in db.scalars(sa.select(streams.c.source_id)).all()
    )
    return [row for query in queries for row in db.execute(query)]


def old_live_videos(db: sa.Connection, term: Term, source_id: int) -> Sequence[str]:
    old = sa.select(_video.id).where(
        _video.source_id == source_id, _video.ingested_at < term.moment
    )
    return db.scalars(old.order_by(_video.ingested_at)).all()


def old_runs(db: sa.Connection, term: Term, video_id: str, after_s: float) -> list[Run]:
    return [run for run in shedding.runs_after(db, video_id, after_s) if run.last_at < term.before]


def unspared(db: sa.Connection, video_id: str, runs: Sequence[Run]) -> list[Run]:
    """Those of some runs that no label and no pick touches."""
    ranges: list[Row] = []
    for table in (labels, picks) if runs else ():
        start, end = sa.func.coalesce(table.c.start_s, 0), sa.func.coalesce(table.c.end_s, 1e18)
        near = table.c.video_id == video_id, start < runs[-1].end_s, end > runs[0].start_s
        ranges += db.execute(sa.select(start, end).where(*near).distinct())
    return [
        run
        for run in runs
        if not any(start_s < run.end_s and run.start_s < end_s for start_s, end_s in ranges)
    ]


def expire_runs(db: sa.Connection, term: Term, video_id: str, after_s: float) -> int:
    """Remove the old shots among the next few. Needs the exclusive lock. Returns their number."""
    if not (runs := unspared(db, video_id, old_runs(db, term, video_id, after_s))):
        return 0
    n_shots = shedding.shed(db, video_id, runs, remember=False)
    shed_s = _video.expired_s + sum(run.end_s - run.start_s for run in runs)
    db.execute(sa.update(tables.videos).filter_by(id=video_id).values(expired_s=shed_s))
    watches.tally(db, term.watch, 0, n_shots)
    return n_shots


def is_spent(db: sa.Connection, video_id: str) -> bool:
    """Whether a live video has no shot left, and will get no more."""
    uses = (sa.exists().where(it.c.video_id == video_id) for it in (shots, streams))
    return videos.exists(db, video_id) and not db.scalar(sa.select(sa.or_(*uses)))


def expire_spent(db: sa.Connection, term: Term, video_id: str) -> None:
    """Needs the exclusive lock."""
    if is_spent(db, video_id):
        videos.remove(db, video_id)
        _forget(db, video_id)
        watches.tally(db, term.watch, 1, 0)


def close_past(db: sa.Connection, term: Term, source_id: int, since: float | None) -> None:
    """Put one gap in place of a stream's old ones, and drop its old alerts that have failed.

    Args:
        since: When the earliest of the shots began that have just expired, if any have.
    """
    failed = alerts.c.source_id == source_id, alerts.c.failed, alerts.c.queued_at < term.before
    db.execute(sa.delete(alerts).where(*failed))
    if since is not None:
        old = sa.delete(gaps).where(gaps.c.source_id == source_id, gaps.c.ended_at <= term.moment)
        starts = db.scalars(old.returning(sa.type_coerce(gaps.c.started_at, Utc()))).all()
        start = min([datetime.fromtimestamp(since, UTC), *starts])
        row = {"started_at": start, "ended_at": term.moment, "cause": EXPIRED}
        db.execute(sa.insert(gaps), row | {"source_id": source_id})


def _is_old(term: Term) -> tuple[sa.ColumnElement[bool], ...]:
    held = sources.c.held_since < term.before, sources.c.video_id.is_not(None)
    return sources.c.watch == term.watch, *held, *_IS_FREE


def _forget(db: sa.Connection, *video_ids: str) -> None:
    """Removal keeps these in case the video comes back, but here they would pile up."""
    metadata.erase(db, *video_ids)
    for table in (tables.former_shots, tables.draws):
        db.execute(sa.delete(table).where(table.c.video_id.in_(video_ids)))
