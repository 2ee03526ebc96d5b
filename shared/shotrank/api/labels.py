"""Import, add and export labels. They attach to a video's content and a time range."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import sqlalchemy as sa

from shotrank.api.search import Match, check_count, matches
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.labels import MAX_REPORTED_ROWS, Label, LabelFile, read_labels, write_labels
from shotrank.opening import open_source
from shotrank.sources import Source, content_id, locate, public_name, scheme, stamp
from shotrank.store import concepts, tables
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store
from shotrank.store.tables import labels, sources, videos
from shotrank.store.videos import source_key
from shotrank.store.views import video_shots


@dataclass(frozen=True)
class Imported:
    """`not_ingested` counts labelled videos that are neither stored nor queued."""

    labels: int
    concepts: int
    not_ingested: int


class Labels:
    def __init__(self, store: Store) -> None:
        self._store = store

    def import_file(self, path: Source, *, replace: bool = False) -> Imported:
        """Import a CSV or Excel file, or a folder per concept: all of it or nothing.

        Args:
            replace: First delete all earlier labels of the videos that the file lists.
        """
        return self.import_labels(read_labels(Path(path)), replace=replace)

    def import_labels(self, file: LabelFile, *, replace: bool = False) -> Imported:
        video_ids = self._identify(file.labels)
        # Where a file marks its test rows, the rest are for training, not for the lot.
        default_split = "train" if any(label.split for label in file.labels) else None
        rows: list[dict[str, Any]] = [
            {
                "video_id": video_ids[label.source],
                "source": public_name(locate(label.source)),
                "start_s": label.start_s,
                "end_s": label.end_s,
                "concept_id": label.concept,
                "positive": label.positive,
                "group_name": label.group,
                "split": label.split or default_split,
                "exhaustive": file.exhaustive,
            }
            for label in file.labels
        ]
        file_id = hashlib.sha256(repr(rows).encode()).hexdigest()[:24]
        with self._store.write("exclusive") as db:
            names = dict.fromkeys(label.concept for label in file.labels)
            concept_ids = {name: name and concepts.ensure(db, name).id for name in names}
            db.execute(sa.delete(labels).where(labels.c.file_id == file_id))
            for some in chunks(list(video_ids.values()) if replace else []):
                db.execute(sa.delete(labels).where(labels.c.video_id.in_(some)))
            for row in rows:
                row.update(concept_id=concept_ids[row["concept_id"]], file_id=file_id)
            for some_rows in chunks(rows, 10_000):
                db.execute(sa.insert(labels), some_rows)
            absent = db.execute(_count_not_ingested(file_id)).scalar_one()
        return Imported(len(rows), len(set(concept_ids.values()) - {None}), absent)

    def add(self, shot_id: str, concept: str, positive: bool = True) -> int:
        """Label a shot's time range, making the concept if it is new. Returns the label's id."""
        with self._store.write("shared") as db:
            query = sa.select(video_shots).where(video_shots.c.shot_id == shot_id)
            if (shot := db.execute(query).first()) is None:
                raise NotFoundError(f"There is no shot {shot_id!r}.")
            is_photo = shot.end_s == shot.start_s
            row = {
                "video_id": shot.video_id,
                "source": shot.source,
                "start_s": None if is_photo else shot.start_s,
                "end_s": None if is_photo else shot.end_s,
                "concept_id": concepts.ensure(db, concept).id,
                "positive": positive,
                "exhaustive": False,
            }
            label_id: int = db.execute(sa.insert(labels).returning(labels.c.id), row).scalar_one()
        return label_id

    def suggest(self, concept: str, n: int = 20, *, holdout: bool = False) -> list[Match]:
        """Varied shots whose labels would teach the concept most. None is hold-out footage.

        Args:
            holdout: Draw hold-out footage at random instead, whose labels measure the AP.
        """
        from shotrank.pipeline.suggestions import draw_holdout, suggest

        check_count(n)
        return matches(self._store, (draw_holdout if holdout else suggest)(self._store, concept, n))

    def undo(self, label_id: int) -> None:
        """Take a label back. Whatever it overruled holds again."""
        with self._store.write() as db:
            removal = sa.delete(labels).where(labels.c.id == label_id).returning(labels.c.id)
            if db.scalar(removal) is None:
                raise NotFoundError(f"There is no label {label_id}.")

    def export(self, out: TextIO) -> None:
        """Write a CSV that says the same when imported, with implied negatives spelled out."""
        with self._store.read() as db:
            write_labels(_spelled_out(db), out)

    def _identify(self, listed: Sequence[Label]) -> dict[str, str]:
        """The video in each source. A file that is not ingested as it is now is read for it."""
        first = {label.source: label for label in reversed(listed)}
        names = {source: public_name(locate(source)) for source in reversed(first)}
        query = sa.select(sources.c.name, sources.c.video_id, sources.c.stamp, tables.jobs.c.state)
        query = query.outerjoin(tables.jobs, tables.jobs.c.source_id == sources.c.id)
        with self._store.read() as db:
            known = {
                row.name: row
                for some in chunks([source_key(name) for name in names.values()])
                for row in db.execute(query.where(sources.c.name_key.in_(some)))
                if row.video_id
            }
        video_ids, faults = {}, []
        for source, name in names.items():
            try:
                video_ids[source] = _video_in(locate(source), known.get(name))
            except (OSError, ShotrankError) as error:
                line = f"line {first[source].line}: " if first[source].line else ""
                faults.append(f"{line}{name}: {getattr(error, 'strerror', error)}")
            if len(faults) == MAX_REPORTED_ROWS:
                break
        if faults:
            heading = "No label was imported, because some footage cannot be identified:"
            raise ShotrankError("\n  ".join([heading, *faults]))
        return video_ids


def _video_in(location: str, ingested: Row | None) -> str:
    mark = stamp(location)
    if ingested and (not mark or (mark == ingested.stamp and ingested.state in (None, "done"))):
        return str(ingested.video_id)
    if scheme(location):
        raise ShotrankError("ingest this URL before labelling it")
    with open_source(location) as file:
        return content_id(file)


def _count_not_ingested(file_id: str) -> sa.Select[int]:
    with_a_job = sa.select(sources.c.name).join(
        tables.jobs, tables.jobs.c.source_id == sources.c.id
    )
    without_video = sa.select(labels.c.source).where(
        labels.c.file_id == file_id, ~sa.exists().where(videos.c.id == labels.c.video_id)
    )
    return sa.select(sa.func.count()).select_from(without_video.except_(with_a_job).subquery())


def _spelled_out(db: sa.Connection) -> Iterator[Label]:
    """Implied labels first, since in a file with a `label` column the later row wins."""
    query = (
        sa.select(labels, tables.concepts.c.name, sources.c.name.label("place"))
        .outerjoin(tables.concepts, tables.concepts.c.id == labels.c.concept_id)
        .outerjoin(videos, videos.c.id == labels.c.video_id)
        .outerjoin(sources, sources.c.id == videos.c.source_id)
        .order_by(labels.c.id)
    )
    rows = db.execute(query).all()

    def label(row: Row, concept: str | None, positive: bool) -> Label:
        place = row.place or row.source
        return Label(place, concept, positive, row.start_s, row.end_s, row.group_name, row.split)

    concepts_of_file: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row.exhaustive and row.name:
            concepts_of_file[row.file_id][row.name] = None
    whole = [row for row in rows if row.start_s is None and row.end_s is None]
    said = {(row.video_id, row.name) for row in whole}
    for row in whole:
        for name in concepts_of_file[row.file_id] if row.exhaustive else ():
            if (row.video_id, name) not in said:
                said.add((row.video_id, name))
                yield label(row, name, False)
    yield from (label(row, row.name, row.positive) for row in rows)
