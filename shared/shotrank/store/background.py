"""The footage from which models learn what "none of these" looks like, and how it changes."""

from typing import Any

import sqlalchemy as sa

from shotrank.flows import Census
from shotrank.store.points import POINTS, WINDOW_POINTS
from shotrank.store.tables import concepts, coverage, rankings, scores, shots, videos, windows
from shotrank.store.windows import OF_SHOT, window_id

FULL_SHOTS = 32
"""A video with more shots than this is sampled by the square root of their number."""


def _text(number: Any) -> sa.ColumnElement[str]:
    return sa.cast(number, sa.Text)


_RATE = (2 * videos.c.rate_numerator + videos.c.rate_denominator) // (2 * videos.c.rate_denominator)
KIND = sa.func.coalesce(
    _text(videos.c.width) + "x" + _text(videos.c.height) + "@" + _text(_RATE), "photo"
)
"""Size and frame rate tell most cameras and broadcasts apart, before any shot is described."""


def census(db: sa.Connection) -> Census:
    sizes = sa.select(KIND.label("kind"), shots.c.n_windows, shots.c.batch_id)
    each = sizes.where(videos.c.id == shots.c.video_id).subquery()
    totals = sa.select(each.c.kind, sa.func.sum(each.c.n_windows), sa.func.max(each.c.batch_id))
    rows = db.execute(totals.group_by(each.c.kind)).all()
    last_batch = max((last for _, _, last in rows), default=0)
    return Census(windows={kind: int(count) for kind, count, _ in rows}, last_batch=last_batch)


def note_census(db: sa.Connection, concept_id: int, footage: Census) -> None:
    db.execute(sa.update(concepts).filter_by(id=concept_id), {"footage": footage})


def sample(db: sa.Connection, n: int) -> list[str]:
    """Shots in a stable order, in which the kinds of footage take turns, however small they are.

    Labelled shots have turns of their own: they are background only to other concepts.
    """
    in_video = sa.func.row_number().over(partition_by=shots.c.video_id, order_by=shots.c.draw)
    labelled = shots.c.id.in_(sa.select(coverage.c.shot_id))
    each = (
        sa.select(shots.c.id, shots.c.draw, in_video.label("place"))
        .add_columns(KIND.label("kind"), labelled.label("labelled"))
        .where(videos.c.id == shots.c.video_id)
        .subquery()
    )
    lot = sa.cast(each.c.draw, sa.Double) + 2.0**63
    delayed = lot * sa.case((each.c.place > FULL_SHOTS, each.c.place), else_=FULL_SHOTS)
    turn = sa.func.row_number().over(partition_by=(each.c.kind, each.c.labelled), order_by=delayed)
    return list(db.scalars(sa.select(each.c.id).order_by(turn, each.c.draw).limit(n)))


def hardest(db: sa.Connection, concept: sa.Row[Any], n: int) -> list[str]:
    """The best window of each of the best ranked shots that no label of the concept calls a yes."""
    is_yes = coverage.c.concept_id == concept.id, coverage.c.shot_id == rankings.c.shot_id
    best = (
        sa.select(rankings.c.shot_id, rankings.c.points)
        .where(
            rankings.c.concept_id == concept.id, ~sa.exists().where(*is_yes, coverage.c.positive)
        )
        .order_by(rankings.c.points.desc(), rankings.c.shot_id)
        .limit(n)
        .subquery()
    )
    query = sa.select(shots.c.id, windows.c.position - shots.c.position).where(
        shots.c.id == best.c.shot_id,
        OF_SHOT,
        scores.c.batch_id == shots.c.batch_id,
        scores.c.model_id == concept.active_model_id,
        best.c.points == WINDOW_POINTS,
    )
    return sorted(window_id(*row) for row in db.execute(query))


def count_present(
    db: sa.Connection, concept_id: int, threshold: float, last_batch: int
) -> tuple[int, int]:
    """Of a concept's ranked shots that are judged present: all, and those in later batches."""
    counts = sa.select(sa.func.count(), sa.func.count().filter(shots.c.batch_id > last_batch))
    present = rankings.c.concept_id == concept_id, rankings.c.points >= int(threshold * POINTS)
    n_all, n_new = db.execute(counts.where(*present, shots.c.id == rankings.c.shot_id)).one()
    return n_all, n_new
