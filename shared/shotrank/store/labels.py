"""What people and their files have said of footage. Changing it needs the exclusive lock."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.store import verdicts, words_scores
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.jobs import OPEN
from shotrank.store.tables import concepts, draws, jobs, label_files, labels, shots, sources, videos


class Statement(NamedTuple):
    """All that a label says."""

    video_id: str
    concept_id: int | None
    start_s: float | None
    end_s: float | None
    positive: bool
    group_name: str | None = None
    split: str | None = None
    scope: str | None = None
    correction: bool = False


_STATEMENTS = sa.select(labels.c.id, *labels.c[Statement._fields]).order_by(labels.c.id)


def add(db: sa.Connection, statement: Statement, source: str) -> int:
    row = statement._asdict() | {"source": source}
    label_id: int = db.execute(sa.insert(labels).returning(labels.c.id), row).scalar_one()
    verdicts.refresh(db, [statement.video_id], statement.concept_id)
    _heed(db, [statement])
    return label_id


def delete(db: sa.Connection, label_id: int) -> bool:
    """Returns whether there was such a label."""
    removal = sa.delete(labels).where(labels.c.id == label_id).returning(labels)
    if gone := db.execute(removal).first():
        verdicts.refresh(db, [gone.video_id], gone.concept_id)
        _heed(db, [gone])
    return gone is not None


def change_file(
    db: sa.Connection,
    file_id: str,
    stale: Mapping[int, Statement],
    new: Sequence[tuple[Statement, str]],
) -> None:
    """Delete some labels, and add others, each with its source, in rising precedence."""
    for label_ids in chunks(list(stale)):
        db.execute(sa.delete(labels).where(labels.c.id.in_(label_ids)))
    for some in chunks(new, 10_000):
        rows = [it._asdict() | {"source": source, "file_id": file_id} for it, source in some]
        db.execute(sa.insert(labels), rows)
    changed = [*stale.values(), *(it for it, _ in new)]
    verdicts.refresh(db, (it.video_id for it in changed))
    _heed(db, changed)


def of_file(db: sa.Connection, file_id: str) -> dict[int, Statement]:
    """By id, oldest first."""
    return _statements(db, [labels.c.file_id == file_id])


def of_videos(db: sa.Connection, video_ids: Sequence[str]) -> dict[int, Statement]:
    return _statements(db, (labels.c.video_id.in_(some) for some in chunks(video_ids)))


def corrections(db: sa.Connection) -> dict[int, Statement]:
    return _statements(db, [labels.c.correction])


def everything(db: sa.Connection) -> Iterator[Row]:
    """Each label with its `concept`, its file's name as `origin`, and its video's `place`."""
    names: dict[str, sa.ColumnElement[str]] = {"concept": concepts.c.name, "place": sources.c.name}
    names["origin"] = sa.func.coalesce(label_files.c.name, label_files.c.id)
    query = (
        sa.select(labels, *(column.label(name) for name, column in names.items()))
        .outerjoin(concepts, concepts.c.id == labels.c.concept_id)
        .outerjoin(label_files, label_files.c.id == labels.c.file_id)
        .outerjoin(videos, videos.c.id == labels.c.video_id)
        .outerjoin(sources, sources.c.id == videos.c.source_id)
    )
    return iter(db.execute(query.order_by(labels.c.id)).all())


def files(db: sa.Connection) -> Sequence[Row]:
    """The files that hold any label, each with its count of `labels`, the newest first."""
    count = sa.select(sa.func.count()).where(labels.c.file_id == label_files.c.id).scalar_subquery()
    query = sa.select(label_files, count.label("labels")).where(count > 0)
    return db.execute(query.order_by(label_files.c.imported_at.desc(), label_files.c.id)).all()


def save_file(db: sa.Connection, file_id: str, **values: Any) -> None:
    """Note an import, and forget the files that are left with no label."""
    values["imported_at"] = Now()
    insert = upsert(db, label_files).values(id=file_id, **values)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
    _forget_empty_files(db)


def remove_file(db: sa.Connection, file_id: str) -> None:
    change_file(db, file_id, of_file(db, file_id), [])
    _forget_empty_files(db)


def count_not_ingested(db: sa.Connection, file_id: str) -> int:
    """The videos that a file labels, and that are neither stored nor queued."""
    with_a_job = sa.select(sources.c.name).join(jobs, jobs.c.source_id == sources.c.id)
    without_video = sa.select(labels.c.source).where(
        labels.c.file_id == file_id, ~sa.exists().where(videos.c.id == labels.c.video_id)
    )
    absent = without_video.except_(with_a_job).subquery()
    return db.execute(sa.select(sa.func.count()).select_from(absent)).scalar_one()


def any_footage_queued(db: sa.Connection) -> bool:
    """Whether a labelled source is still on its way in."""
    queued = jobs.c.source_id == sources.c.id, jobs.c.state.in_(OPEN), sources.c.video_id.is_(None)
    labelled = sources.c.name.in_(sa.select(labels.c.source))
    return db.scalar(sa.select(jobs.c.id).where(*queued, labelled).limit(1)) is not None


def note_draws(db: sa.Connection, concept_id: int, shot_ids: Sequence[str]) -> None:
    """Remember that shots were drawn at random, to measure a concept."""
    for some in chunks(shot_ids):
        drawn = sa.select(shots.c.video_id, sa.literal(concept_id), shots.c.start_s)
        insert = upsert(db, draws).from_select(list(draws.c), drawn.where(shots.c.id.in_(some)))
        db.execute(insert.on_conflict_do_nothing())


def with_draws_held_out(db: sa.Connection, said: Collection[Statement]) -> list[Statement]:
    """The statements, with the verdicts on drawn shots marked as measuring their concept."""
    own = draws.c.concept_id.in_({it.concept_id for it in said if it.correction})
    drawn = {tuple(row) for row in db.execute(sa.select(draws).where(own))}
    return [
        it._replace(split="measure")
        if it.correction and not it.split and (*it[:2], it.start_s or 0) in drawn
        else it
        for it in said
    ]


def erase(db: sa.Connection, video_id: str) -> None:
    """Forget all that was said of a video."""
    db.execute(sa.delete(labels).where(labels.c.video_id == video_id))
    db.execute(sa.delete(draws).where(draws.c.video_id == video_id))
    verdicts.refresh(db, [video_id])
    _forget_empty_files(db)


def _heed(db: sa.Connection, changed: Iterable[Statement | Row]) -> None:
    """Corrections overrule words."""
    for span in {(it.video_id, it.start_s, it.end_s) for it in changed if it.correction}:
        words_scores.heed(db, *span)


def _forget_empty_files(db: sa.Connection) -> None:
    db.execute(
        sa.delete(label_files).where(~sa.exists().where(labels.c.file_id == label_files.c.id))
    )


def _statements(
    db: sa.Connection, conditions: Iterable[sa.ColumnElement[bool]]
) -> dict[int, Statement]:
    return {
        label_id: Statement(*said)
        for condition in conditions
        for label_id, *said in db.execute(_STATEMENTS.where(condition))
    }
