"""Videos, shots and scores as users see them: through the public SQL views."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from shotrank.store.database import chunks
from shotrank.store.tables import shots

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Order = Literal["mixed", "recent"]


@dataclass(frozen=True)
class VideoStatus:
    video_id: str | None
    source: str
    status: str
    error: str | None
    width: int | None
    height: int | None
    duration_s: float | None
    frame_rate: float | None
    start_timecode: str | None
    ingested_at: datetime | None
    recorded_at: datetime | None


@dataclass(frozen=True)
class VideoShot:
    shot_id: str
    video_id: str
    source: str
    start_s: float
    end_s: float
    first_frame: int
    last_frame: int
    started_at: datetime | None


@dataclass(frozen=True)
class ShotScore:
    concept: str
    shot_id: str
    score: float


@dataclass(frozen=True)
class RankedShot:
    concept: str
    rank: int
    score: float
    shot_id: str
    source: str
    start_s: float
    end_s: float
    model_version: int
    peak_start_s: float
    peak_end_s: float
    present: bool


class Utc(sa.TypeDecorator[datetime]):
    """A time read as UTC, which SQLite stores without saying so."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def view_of(name: str, record: type[DataclassInstance]) -> sa.TableClause:
    types: dict[Any, Any] = {datetime | None: Utc(), bool: sa.Boolean()}
    columns: list[sa.ColumnClause[Any]] = [
        sa.column(field.name, types.get(field.type)) for field in fields(record)
    ]
    return sa.table(name, *columns)


video_list = view_of("video_list", VideoStatus)
"""A private view: `video_status` without the rows of copies."""
video_shots = view_of("video_shots", VideoShot)
shot_scores = view_of("shot_scores", ShotScore)


def records[Record: DataclassInstance](
    db: sa.Connection, record: type[Record], query: sa.Executable
) -> list[Record]:
    """Run a query whose columns are the record's fields, in order."""
    return [record(*row) for row in db.execute(query)]


def video(db: sa.Connection, video_id: str) -> VideoStatus:
    return VideoStatus(*db.execute(sa.select(video_list).filter_by(video_id=video_id)).one())


def shots_of(db: sa.Connection, video_id: str) -> list[VideoShot]:
    own = sa.select(video_shots).filter_by(video_id=video_id)
    return records(db, VideoShot, own.order_by(video_shots.c.first_frame))


def shots_named(db: sa.Connection, shot_ids: Sequence[str]) -> list[VideoShot]:
    """In the order given, less any that have been removed."""
    queries = (
        sa.select(video_shots).where(video_shots.c.shot_id.in_(it)) for it in chunks(shot_ids)
    )
    found = {shot.shot_id: shot for query in queries for shot in records(db, VideoShot, query)}
    return [found[shot_id] for shot_id in shot_ids if shot_id in found]


def shot_ids(db: sa.Connection, n: int) -> Sequence[str]:
    """The first of a stable random order."""
    return db.scalars(sa.select(shots.c.id).order_by(shots.c.draw).limit(n)).all()


_score = shot_scores.c


def scores_of_shot(db: sa.Connection, shot_id: str) -> list[ShotScore]:
    own = sa.select(shot_scores).filter_by(shot_id=shot_id)
    return records(db, ShotScore, own.order_by(_score.score.desc(), _score.concept))


def scores_for(db: sa.Connection, concept: str, shot_ids: Sequence[str]) -> dict[str, float]:
    own = sa.select(shot_scores).filter_by(concept=concept)
    queries = (own.where(_score.shot_id.in_(some)) for some in chunks(shot_ids))
    return {row.shot_id: row.score for query in queries for row in db.execute(query)}


def scored_nearest(
    db: sa.Connection, concept: str, aim: float, n: int | None = None
) -> sa.Result[str, float]:
    """Shots with their scores, of all that there are, the nearest to a score first."""
    own = sa.select(_score.shot_id, _score.score).where(_score.concept == concept)
    return db.execute(own.order_by(sa.func.abs(_score.score - aim), _score.shot_id).limit(n))


def peak_scores(db: sa.Connection, video_id: str, n_concepts: int) -> dict[str, dict[str, float]]:
    """For the concepts that peak highest in a video, in that order, each shot's score."""
    own = _score.shot_id.in_(sa.select(shots.c.id).where(shots.c.video_id == video_id))
    peaks = sa.select(_score.concept).where(own).group_by(_score.concept).limit(n_concepts)
    names = db.scalars(peaks.order_by(sa.func.max(_score.score).desc(), _score.concept))
    found: dict[str, dict[str, float]] = {name: {} for name in names}
    for row in db.execute(sa.select(shot_scores).where(own, _score.concept.in_(found))):
        found[row.concept][row.shot_id] = row.score
    return found
