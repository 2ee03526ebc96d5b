"""The rows of the public SQL views, as Python sees them."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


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


class Utc(sa.TypeDecorator[datetime]):
    """A time read as UTC, which SQLite stores without saying so."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _view(name: str, record: type["DataclassInstance"]) -> sa.TableClause:
    columns: list[sa.ColumnClause[Any]] = [
        sa.column(field.name, Utc() if field.name.endswith("_at") else None)
        for field in fields(record)
    ]
    return sa.table(name, *columns)


video_status = _view("video_status", VideoStatus)
video_list = _view("video_list", VideoStatus)
"""A private view: `video_status` without the rows of copies."""
video_shots = _view("video_shots", VideoShot)
shot_scores = _view("shot_scores", ShotScore)
ranked_shots = _view("ranked_shots", RankedShot)


def records(db: sa.Connection, record: type[Record], query: sa.Executable) -> list[Record]:
    """Run a query whose columns are the record's fields, in order."""
    return [record(*row) for row in db.execute(query)]
