"""The stretches in which concepts are judged present. They follow from scores and thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from shotrank.store.database import Row
from shotrank.store.points import POINTS, WINDOW_POINTS
from shotrank.store.public import records, view_of
from shotrank.store.tables import concepts, models, scores, shots, windows
from shotrank.store.windows import OF_SHOT


@dataclass(frozen=True)
class Moment:
    """`shot_id` and `score` are those of its peak."""

    concept: str
    score: float
    shot_id: str
    video_id: str
    source: str
    start_s: float
    end_s: float
    model_version: int


moments = view_of("moments", Moment)

_DECIDERS = (
    sa.select(concepts.c.name, models.c.id, models.c.threshold)
    .where(models.c.id == concepts.c.active_model_id)
    .order_by(models.c.id)
)
_HITS = (
    sa.select(windows, concepts.c.name, models.c.version, WINDOW_POINTS.label("points"))
    .where(
        concepts.c.id.in_(sa.bindparam("concepts", expanding=True)),
        models.c.id == concepts.c.active_model_id,
        scores.c.model_id == models.c.id,
        scores.c.batch_id.in_(sa.bindparam("batches", expanding=True)),
        windows.c.batch_id == scores.c.batch_id,
        sa.cast(WINDOW_POINTS, sa.Double) / POINTS >= models.c.threshold,
    )
    .order_by(concepts.c.id, windows.c.start_s)
)


def of_video(db: sa.Connection, video_id: str) -> list[Moment]:
    """In order of time."""
    own = sa.select(moments).filter_by(video_id=video_id)
    return records(db, Moment, own.order_by(moments.c.start_s, moments.c.concept))


def in_batches(
    db: sa.Connection, batch_ids: Sequence[int], concept_ids: Sequence[int], source: str
) -> list[Moment]:
    """What the view would give if a video had only these batches, by concept and time.

    The view itself reads a whole video, which for a stream may be weeks long.
    """
    found: list[Moment] = []
    for hit in db.execute(_HITS, {"batches": batch_ids, "concepts": concept_ids}):
        where = hit.shot_id, hit.video_id, source, hit.start_s, hit.end_s
        own = Moment(hit.name, hit.points / POINTS, *where, hit.version)
        follows = found and (found[-1].concept, found[-1].end_s) == (own.concept, own.start_s)
        if follows and not hit.starts_take:
            run = found.pop()
            peak = own if own.score > run.score else run
            own = replace(peak, start_s=run.start_s, end_s=own.end_s)
        found.append(own)
    return found


def best(
    db: sa.Connection, concept: str | None, video_id: str | None, n: int, offset: int
) -> list[Moment]:
    """Of a concept, of a video, of both or of all, the surest first."""
    given = {"concept": concept, "video_id": video_id}
    own = sa.select(moments).filter_by(**{name: it for name, it in given.items() if it})
    order = moments.c.score.desc(), *moments.c["video_id", "start_s", "concept"]
    return records(db, Moment, own.order_by(*order).limit(n).offset(offset))


def deciders(db: sa.Connection) -> Sequence[Row]:
    """Each concept's `name`, with the `id` and `threshold` of its active model."""
    return db.execute(_DECIDERS).all()


def peak_of_shot(db: sa.Connection, shot_id: str, model_id: int) -> float | None:
    """When the window starts that a model scores highest in a shot."""
    scored = scores.c.batch_id == shots.c.batch_id, scores.c.model_id == model_id
    own = sa.select(windows.c.start_s).where(shots.c.id == shot_id, OF_SHOT, *scored)
    start_s: float | None = db.scalar(
        own.order_by(WINDOW_POINTS.desc(), windows.c.start_s).limit(1)
    )
    return start_s


def curves(db: sa.Connection, video_id: str, model_ids: Sequence[int]) -> dict[int, list[float]]:
    """For each model, the score of each of a video's windows, in order of time."""
    query = sa.select(scores.c.model_id, WINDOW_POINTS).where(
        windows.c.video_id == video_id,
        scores.c.batch_id == windows.c.batch_id,
        scores.c.model_id.in_(model_ids),
    )
    found: dict[int, list[float]] = {model_id: [] for model_id in model_ids}
    for model_id, points in db.execute(query.order_by(windows.c.start_s)):
        found[model_id].append(points / POINTS)
    return found
