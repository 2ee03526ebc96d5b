"""The rows and files of shards: the sketches of a range of batches, sealed in a blob.

A shard only repeats what `sketches` holds, so any may be retired at any time. Its batches then
belong to the tail again. Batch ids are never reused, and a batch's sketches never change.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from shotrank.errors import StorageUnavailableError
from shotrank.store.blobs import FolderBlobs
from shotrank.store.database import Row
from shotrank.store.owners import Ownership
from shotrank.store.store import Store
from shotrank.store.tables import batches, shards

_IN_SERVICE = sa.select(shards).where(shards.c.space.is_not(None)).order_by(shards.c.first_batch)
_LOCK = "lock"


def of_space(db: sa.Connection, space: str) -> Sequence[Row]:
    return db.execute(_IN_SERVICE.filter_by(space=space)).all()


def spaces(db: sa.Connection) -> set[str]:
    return {row.space for row in db.execute(_IN_SERVICE)}


def worn(db: sa.Connection) -> set[int]:
    """The ids of those that hold a batch that has been removed."""
    count = sa.select(sa.func.count()).select_from(batches)
    return {
        row.id
        for row in db.execute(_IN_SERVICE).all()
        if row.n_batches != db.scalar(count.where(_is_held_by(row)))
    }


def record(db: sa.Connection, row: dict[str, object], held: Collection[int]) -> bool:
    """Put a shard in the place of any that it overlaps, unless one of its batches has gone."""
    if db.dialect.name == "postgresql":  # A batch that is being staged has an id, but is unseen.
        db.exec_driver_sql("LOCK TABLE batches IN SHARE ROW EXCLUSIVE MODE")
    first, last = row["first_batch"], row["last_batch"]
    there = set(db.scalars(sa.select(batches.c.id).where(batches.c.id.between(first, last))))
    if is_whole := there.issuperset(held):
        overlap = shards.c.last_batch >= first, shards.c.first_batch <= last
        db.execute(sa.update(shards).filter_by(space=row["space"]).where(*overlap), {"space": None})
    row = row | {"n_batches": len(held), "skipped": sorted(there.difference(held))}
    db.execute(sa.insert(shards), row if is_whole else row | {"space": None})
    return is_whole


def retire(db: sa.Connection, shard_ids: Collection[int]) -> None:
    """The row stays until `collect` has deleted the blob, so that erasing cannot miss it."""
    db.execute(sa.update(shards).where(shards.c.id.in_(shard_ids)), {"space": None})


def collect(store: Store) -> int:
    """Delete what is left of retired shards. Returns how many blobs are another database's."""
    with store.read() as db:
        names = db.scalars(sa.select(shards.c.blob).filter_by(space=None)).all()
    spared = 0
    if names:
        spared = Ownership(store).delete(names)
        with store.write() as db:
            db.execute(sa.delete(shards).where(shards.c.blob.in_(names)))
    prune_cache(store)
    return spared


def file_of(store: Store, shard: Row) -> Path:
    """A file on this machine. A shared disk will not do: a mapped file must outlast its name."""
    if not store.settings.storage_url and isinstance(store.blobs, FolderBlobs):
        return store.blobs.path(shard.blob)
    path = store.shard_folder / _name_of(shard)
    if not _is_whole(path, shard):
        try:
            store.shard_folder.mkdir(parents=True, exist_ok=True)
            with FileLock(store.shard_folder / _LOCK):
                if not _is_whole(path, shard):
                    _write(path, store.blobs.get(shard.blob))
        except OSError as error:
            raise StorageUnavailableError(
                f"Cannot copy the search index to {store.shard_folder}: {error.strerror}. "
                "Make room there, or set SHOTRANK_HOME to another folder."
            ) from error
    return path


def prune_cache(store: Store) -> None:
    """Delete this machine's copies of shards that are no longer in service."""
    if store.shard_folder.is_dir():
        with FileLock(store.shard_folder / _LOCK), store.read() as db:
            kept = {_LOCK, *map(_name_of, db.execute(_IN_SERVICE))}
            for path in store.shard_folder.iterdir():
                if path.name not in kept:
                    path.unlink()


def size_of(shard: Row) -> int:
    """In bytes."""
    return int(max(stop for _, stop in shard.contents.values()))


def _name_of(shard: Row) -> str:
    return str(shard.blob).replace("/", "")


def _is_whole(path: Path, shard: Row) -> bool:
    return path.exists() and path.stat().st_size == size_of(shard)


def _write(path: Path, data: bytes) -> None:
    with (draft := path.with_name("unfinished")).open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _is_held_by(shard: Row) -> sa.ColumnElement[bool]:
    skipped = sa.bindparam(None, shard.skipped, sa.BigInteger, expanding=True, literal_execute=True)
    return batches.c.id.between(shard.first_batch, shard.last_batch) & batches.c.id.not_in(skipped)
