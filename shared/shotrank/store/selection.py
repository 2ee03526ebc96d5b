"""A query's filters as SQL, and the shots that pass them."""

import operator
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.sources.names import locate, public_name
from shotrank.store import catalogue
from shotrank.store.database import Row, without_jit
from shotrank.store.points import POINTS, SHOT_POINTS
from shotrank.store.public import Order
from shotrank.store.sources import source_key
from shotrank.store.tables import (
    SHOT_LENGTH_S,
    VIDEO_DATE,
    catalogue_keys,
    concepts,
    models,
    scores,
    shots,
    sources,
)
from shotrank.store.tables import videos as stored
from shotrank.store.windows import POSITIONS, video_of

type Condition = sa.ColumnElement[bool]
type VideoIds = sa.Select[str] | sa.CompoundSelect[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """By default, every shot.

    Attributes:
        videos: A shot is in any of these.
        present, absent: Ids of concepts.
    """

    videos: Sequence[VideoIds] = ()
    other_than: Collection[str] = ()
    shot_ids: Collection[str] | None = None
    meta: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: datetime | None = None
    before: datetime | None = None
    longer_s: float | None = None
    shorter_s: float | None = None
    present: Sequence[int] = ()
    absent: Sequence[int] = ()

    @property
    def is_everything(self) -> bool:
        return not self.of_shot()

    def of_video(self, video_id: sa.ColumnElement[str]) -> list[Condition]:
        """What must hold for a video to have any such shot."""
        own = [video_id.in_(catalogue.having(key, values)) for key, values in self.meta.items()]
        conditions: list[Condition] = [*own]
        if self.videos:
            conditions.append(sa.or_(*(video_id.in_(each) for each in self.videos)))
        if self.other_than:
            conditions.append(video_id.not_in(self.other_than))
        if self.shot_ids is not None:
            conditions.append(video_id.in_(set(map(video_of, self.shot_ids))))
        return conditions

    def of_shot(self) -> list[Condition]:
        """Conditions on the table `shots`."""
        conditions = self.of_video(shots.c.video_id)
        if self.shot_ids is not None:
            conditions.append(shots.c.id.in_(self.shot_ids))
        if self.since or self.before:
            dated = sa.exists().where(stored.c.id == shots.c.video_id, self.of_date(VIDEO_DATE))
            is_live = shots.c.started_at.is_not(None)
            conditions.append(self.of_date(shots.c.started_at) | (~is_live & dated))
        conditions += self.of_length()
        return [*conditions, *map(_shows, self.present), *(~_shows(it) for it in self.absent)]

    def of_length(self) -> list[Condition]:
        bounds = (operator.gt, self.longer_s), (operator.lt, self.shorter_s)
        return [holds(SHOT_LENGTH_S, bound) for holds, bound in bounds if bound is not None]

    def of_date(self, date: sa.ColumnElement[datetime]) -> Condition:
        since = date >= self.since if self.since else sa.true()
        return since & (date < self.before if self.before else sa.true())


EVERYTHING = Selection()


def videos_named(db: sa.Connection, name: str) -> VideoIds:
    """Those of an id, a source or a catalogue key, or else of a folder. A stream has many."""
    location = locate(name)
    text, shown = public_name(name).replace("\0", ""), public_name(location).replace("\0", "")
    folder, part = shown.rstrip("/") + "/", f"/{text.strip('/')}/"
    keyed = sa.select(catalogue_keys.c.source_id).filter_by(key=text)
    located = sa.select(sources.c.id).filter_by(key=source_key(location)).correlate(None)
    readings = [
        sa.select(stored.c.id).where(stored.c.id == text),
        _held_by(sources.c.id.in_(sa.union_all(located, keyed))),
        _held_by(sources.c.name_key == source_key(location)),
        _held_by(_is_in(db, folder)),
    ]
    if not os.path.isabs(text):  # noqa: PTH117
        readings.append(_held_by(sa.func.replace(sources.c.name, part, "") != sources.c.name))
    for reading in readings:
        if db.scalar(reading.limit(1)):
            return reading
    raise NotFoundError(f"No video has the id, source, catalogue key or folder {text[:200]!r}.")


def listed(
    db: sa.Connection, selection: Selection, order: Order, n: int, below: int | None
) -> Sequence[Row]:
    """Shots in a stable random order, or the newest first, each with a `key` that falls."""
    if order == "mixed":
        key, keys = -1 - shots.c.draw, [shots.c.draw.asc()]
        rest = [] if below is None else [shots.c.draw > -1 - below]
    else:
        # A file's shots came together, and a stream's one after another.
        age = sa.case((shots.c.started_at.is_(None), shots.c.position), else_=-shots.c.position)
        key, keys = shots.c.batch_id * POSITIONS - age, [shots.c.batch_id.desc(), age.asc()]
        rest = [] if below is None else [shots.c.batch_id <= below // POSITIONS + 1, key < below]
    without_jit(db)
    own = sa.select(*shots.c["id", "start_s", "end_s"], key.label("key"))
    return db.execute(own.where(*selection.of_shot(), *rest).order_by(*keys).limit(n)).all()


def _is_in(db: sa.Connection, folder: str) -> Condition:
    """In terms that the index of names can answer. A folder ends in "/", which "0" follows."""
    if db.dialect.name == "sqlite":
        return (sources.c.name >= folder) & (sources.c.name < f"{folder[:-1]}0")
    return sources.c.name.bool_op("^@")(folder)


def _held_by(chosen: Condition) -> VideoIds:
    """As in the view `video_sources`."""
    files = sa.select(sources.c.video_id).where(chosen, sources.c.video_id.is_not(None))
    own = stored.c.source_id == sources.c.id, sources.c.video_id.is_(None)
    return sa.union_all(files, sa.select(stored.c.id).where(chosen, *own))


def _shows(concept_id: int) -> Condition:
    """Whether any window of a shot reaches the threshold of a concept's active model.

    Given an EXISTS, PostgreSQL would first judge every window of the collection.
    """
    concept, model = concepts.alias(), models.alias()
    active = sa.select(model.c.id).where(
        concept.c.id == concept_id, model.c.id == concept.c.active_model_id
    )
    points = sa.select(SHOT_POINTS).where(
        scores.c.batch_id == shots.c.batch_id, scores.c.model_id == active.scalar_subquery()
    )
    threshold = active.with_only_columns(model.c.threshold).scalar_subquery()
    return sa.cast(points.correlate(shots).scalar_subquery(), sa.Double) / POINTS >= threshold
