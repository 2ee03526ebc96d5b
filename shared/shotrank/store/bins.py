"""Bins, and the picks in them. A pick is a time range of a video, so it outlasts a reindex."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store.concepts import spell
from shotrank.store.database import Row, upsert
from shotrank.store.public import records
from shotrank.store.tables import bins, concepts, picks, shots

MOST_PICKS = 10_000

_ORDER = picks.c.place, picks.c.id
_STARTS_IN = (
    sa.select(shots.c.id)
    .where(shots.c.video_id == picks.c.video_id, shots.c.start_s <= picks.c.start_s + 1e-6)
    .order_by(shots.c.start_s.desc())
    .limit(1)
)
_PICKS = sa.select(picks, _STARTS_IN.scalar_subquery().label("shot_id"), concepts.c.name).outerjoin(
    concepts, (concepts.c.id == picks.c.concept_id) & ~concepts.c.removed
)


@dataclass(frozen=True)
class Bin:
    name: str
    picks: int
    duration_s: float


def every(db: sa.Connection) -> list[Bin]:
    length_s = sa.func.coalesce(sa.func.sum(picks.c.end_s - picks.c.start_s), 0.0)
    query = sa.select(bins.c.name, sa.func.count(picks.c.id), length_s)
    query = query.outerjoin_from(bins, picks, picks.c.bin_id == bins.c.id)
    return records(db, Bin, query.group_by(bins.c.id).order_by(bins.c.key))


def find(db: sa.Connection, name: str, *, to_change: bool = False) -> Row:
    query = sa.select(bins).filter_by(key=spell(name, "bin")["key"])
    if found := db.execute(query.with_for_update() if to_change else query).first():
        return found
    raise NotFoundError(f"There is no bin {name!r}. See `shotrank bins list`.")


def ensure(db: sa.Connection, name: str) -> Row:
    db.execute(upsert(db, bins).on_conflict_do_nothing(), spell(name, "bin"))
    return find(db, name, to_change=True)


def rename(db: sa.Connection, name: str, new_name: str) -> None:
    own, spelt = find(db, name, to_change=True), spell(new_name, "bin")
    if db.scalar(sa.select(bins.c.id).where(bins.c.key == spelt["key"], bins.c.id != own.id)):
        raise ShotrankError(f"There is a bin {spelt['name']!r} already. Choose another name.")
    db.execute(sa.update(bins).filter_by(id=own.id).values(spelt))


def remove(db: sa.Connection, name: str) -> None:
    bin_id = find(db, name, to_change=True).id
    db.execute(sa.delete(picks).filter_by(bin_id=bin_id))
    db.execute(sa.delete(bins).filter_by(id=bin_id))


def picks_of(db: sa.Connection, bin_id: int) -> Sequence[Row]:
    """In order, each with the `shot_id` in which it starts and its concept's `name`."""
    return db.execute(_PICKS.where(picks.c.bin_id == bin_id).order_by(*_ORDER)).all()


def get(db: sa.Connection, pick_id: int) -> Row:
    if 0 < pick_id < 2**63 and (row := db.execute(_PICKS.where(picks.c.id == pick_id)).first()):
        return row
    raise NotFoundError(f"There is no pick {pick_id}. See `shotrank bins show`.")


def add(db: sa.Connection, bin_id: int, stretch: dict[str, object], **rest: object) -> int:
    """Put a stretch last, unless the bin has it. Returns its pick. The bin must be locked."""
    if pick_id := db.scalar(sa.select(picks.c.id).filter_by(bin_id=bin_id, **stretch).limit(1)):
        return int(pick_id)
    if (count := _count(db, bin_id)) >= MOST_PICKS:
        raise ShotrankError(f"A bin holds up to {MOST_PICKS:,} picks. Start another.")
    row = {"bin_id": bin_id, "place": count + 1, **stretch, **rest}
    return int(db.execute(sa.insert(picks).returning(picks.c.id), row).scalar_one())


def trim(db: sa.Connection, pick_id: int, start_s: float, end_s: float) -> None:
    db.execute(sa.update(picks).filter_by(id=pick_id).values(start_s=start_s, end_s=end_s))


def move(db: sa.Connection, pick_id: int, place: int | None) -> None:
    """A place past the end, or none, is the last."""
    bin_id = get(db, pick_id).bin_id
    db.execute(sa.select(bins.c.id).filter_by(id=bin_id).with_for_update())
    old, last = get(db, pick_id).place, _count(db, bin_id)
    new = min(place or last, last)
    passed = picks.c.bin_id == bin_id, picks.c.place.between(min(old, new), max(old, new))
    shifted = picks.c.place + (1 if new < old else -1)
    moved = sa.case((picks.c.id == pick_id, new), else_=shifted)
    db.execute(sa.update(picks).where(*passed).values(place=moved))


def drop(db: sa.Connection, pick_id: int) -> None:
    move(db, pick_id, None)
    db.execute(sa.delete(picks).filter_by(id=pick_id))


def erase(db: sa.Connection, video_id: str) -> None:
    for pick_id in db.scalars(sa.select(picks.c.id).filter_by(video_id=video_id)).all():
        drop(db, pick_id)


def _count(db: sa.Connection, bin_id: int) -> int:
    return db.execute(sa.select(sa.func.count()).where(picks.c.bin_id == bin_id)).scalar_one()
