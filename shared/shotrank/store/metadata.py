"""What users and their catalogue sheets have said of videos, and which of it counts.

A user's own word beats any file's, and a newer file's an older one's. Like labels, it belongs to
the content, so it may come before its video and outlasts a removal.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from shotrank.formats.fields import Meta, Record, check_count, date_rank, fold, record_of
from shotrank.store.catalogue import term
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.many import among, insert_all
from shotrank.store.tables import metadata_files, metadata_records, metadata_values, videos

_record, _value = metadata_records.c, metadata_values.c
_IS_OWN = _record.file_id.is_(None)
_WEAKEST_FIRST = sa.select(metadata_records).order_by(_IS_OWN, _record.id)
_ANY_RECORD = sa.select(_record.id).where(_record.video_id == sa.bindparam("video")).limit(1)
_SET_DATE = (
    sa.update(videos)
    .where(videos.c.id == sa.bindparam("video"))
    .values(
        recorded_at=sa.func.coalesce(
            sa.bindparam("stated", type_=videos.c.recorded_at.type), videos.c.tagged_at
        )
    )
)


def give(db: sa.Connection, video_id: str, meta: Meta, *, only_missing: bool = False) -> None:
    """Note a user's own word on a video. An empty value takes a key away.

    Args:
        only_missing: Leave alone any key that the video has, or that was taken from it.
    """
    _lock(db, [video_id])
    rows = db.execute(_WEAKEST_FIRST.where(_record.video_id == video_id)).all()
    old = next((Record(it.fields, it.dates) for it in rows if not it.file_id), Record({}, {}))
    in_files = {fold(key) for it in rows if it.file_id for key in it.fields}
    given, own = record_of(meta), {fold(key): (key, value) for key, value in old.fields.items()}
    for key, value in given.fields.items():
        if only_missing and (fold(key) in own or fold(key) in in_files):
            continue
        own[fold(key)] = key, value
        if not value and fold(key) not in in_files:
            del own[fold(key)]
    if (fields := dict(own.values())) != old.fields:
        check_count(sum(map(bool, fields.values())))
        dates = record_of({key: it for key, it in fields.items() if it}).dates
        db.execute(sa.delete(metadata_records).where(_record.video_id == video_id, _IS_OWN))
        _add(db, None, {video_id: Record(fields, dates)} if fields else {})
        _settle(db, [video_id])


def carry_over(db: sa.Connection, old_id: str, new_id: str) -> None:
    """A file that is overwritten stays the same entry of its user's catalogue."""
    has = set(db.scalars(sa.select(_record.file_id).where(_record.video_id == new_id)))
    for row in db.execute(_WEAKEST_FIRST.where(_record.video_id == old_id)).all():
        if row.file_id not in has:
            _add(db, row.file_id, {new_id: Record(row.fields, row.dates)})
    apply(db, new_id)


def apply(db: sa.Connection, video_id: str) -> None:
    """Call this once a video's row is written: its metadata may know better when it was made."""
    if db.scalar(_ANY_RECORD, {"video": video_id}):
        _settle(db, [video_id])


def erase(db: sa.Connection, *video_ids: str) -> None:
    for table in (metadata_records, metadata_values):
        db.execute(sa.delete(table).where(table.c.video_id.in_(video_ids)))
    forget_empty_files(db)


def of_file(db: sa.Connection, file_id: str | None) -> dict[str, Record]:
    """By video. Without a file, what users have said themselves."""
    own = sa.select(*_record["video_id", "fields", "dates"]).where(_record.file_id == file_id)
    return {row.video_id: Record(row.fields, row.dates) for row in db.execute(own)}


def videos_of(db: sa.Connection, file_id: str) -> Sequence[str]:
    return db.scalars(sa.select(_record.video_id).where(_record.file_id == file_id)).all()


def change_file(db: sa.Connection, file_id: str, records: Mapping[str, Record | None]) -> None:
    """Replace or delete a file's records of some hundreds of videos. Needs the exclusive lock."""
    _lock(db, changed := list(records))
    # The file's index would be read whole.
    own = among(db, _record.video_id, changed), _record.file_id + "" == file_id
    db.execute(sa.delete(metadata_records).where(*own))
    _add(db, file_id, {key: it for key, it in records.items() if it})
    _settle(db, changed)


def clear_others(db: sa.Connection, file_id: str, video_ids: Sequence[str]) -> int:
    """Leave some videos only what one file says. Returns how many values they lost."""
    _lock(db, video_ids)
    others = sa.delete(metadata_records).where(_record.file_id.is_distinct_from(file_id))
    removals = (others.where(_record.video_id.in_(some)) for some in chunks(video_ids))
    gone = [row for it in removals for row in db.execute(it.returning(metadata_records))]
    _settle(db, list({row.video_id for row in gone}))
    return sum(len(row.fields) for row in gone)


def files(db: sa.Connection) -> Sequence[Row]:
    """Each with its count of `videos`, the newest first."""
    own = sa.select(sa.func.count()).where(_record.file_id == metadata_files.c.id)
    query = sa.select(metadata_files, own.scalar_subquery().label("videos"))
    return db.execute(query.order_by(metadata_files.c.imported_at.desc(), "id")).all()


def save_file(db: sa.Connection, file_id: str, **values: Any) -> None:
    """Note an import, and forget the files that are left with no video."""
    values["imported_at"] = Now()
    insert = upsert(db, metadata_files).values(id=file_id, **values)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
    forget_empty_files(db)


def count_not_ingested(db: sa.Connection, file_id: str) -> int:
    absent = _record.file_id == file_id, ~sa.exists().where(videos.c.id == _record.video_id)
    return db.execute(sa.select(sa.func.count()).where(*absent)).scalar_one()


def _lock(db: sa.Connection, video_ids: Sequence[str]) -> None:
    """Queueing a source gives its video metadata without the collection's lock."""
    for some in chunks(video_ids):
        own = sa.select(videos.c.id).where(videos.c.id.in_(some))
        db.execute(own.order_by(videos.c.id).with_for_update()).all()


def _add(db: sa.Connection, file_id: str | None, records: Mapping[str, Record]) -> None:
    if rows := [it._asdict() | {"video_id": key} for key, it in records.items()]:
        insert_all(db, sa.insert(metadata_records), rows, file_id=file_id)


def _settle(db: sa.Connection, video_ids: Sequence[str]) -> None:
    """Work out the values that count, and the date."""
    for some in chunks(video_ids):
        records = defaultdict(list)
        for row in db.execute(_WEAKEST_FIRST.where(_record.video_id.in_(some))):
            records[row.video_id].append(Record(row.fields, row.dates))
        rows, dates = [], []
        for video_id in some:
            fields, stated = _outcome(records[video_id])
            dates.append({"video": video_id, "stated": stated})
            rows += [
                {
                    "video_id": video_id,
                    "place": place,
                    "key": key,
                    "value": it,
                    "term": term(key, it),
                }
                for place, (key, it) in enumerate(fields.items())
            ]
        db.execute(sa.delete(metadata_values).where(_value.video_id.in_(some)))
        if rows:
            insert_all(db, sa.insert(metadata_values), rows)
        db.execute(_SET_DATE, dates)


def _outcome(weakest_first: Iterable[Record]) -> tuple[dict[str, str], datetime | None]:
    """A weightier record's date counts under any key, and within a record the surest key's."""
    said = {
        fold(key): (key, value, weight, record.dates.get(key))
        for weight, record in enumerate(weakest_first)
        for key, value in record.fields.items()
    }
    dates = [(-weight, date_rank(key), date) for key, _, weight, date in said.values() if date]
    fields = {key: value for key, value, *_ in said.values() if value}
    return fields, datetime.fromisoformat(min(dates)[2]) if dates else None


def forget_empty_files(db: sa.Connection) -> None:
    has_any = sa.exists().where(_record.file_id == metadata_files.c.id)
    db.execute(sa.delete(metadata_files).where(~has_any))
