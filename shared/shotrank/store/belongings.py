"""The files that a collection would be lost or harmed without, which nothing may be saved over."""

import os
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.sources.names import Source, locate, scheme, stamp
from shotrank.store.sources import IS_REMOVED, source_key
from shotrank.store.store import Store
from shotrank.store.tables import sources


def check_output(store: Store, path: Source) -> None:
    """Refuse a path that leads, by any link, to a source or to the collection's own data."""
    if what := _what_is(store, Path(path)):
        raise ShotrankError(f"{os.fspath(path)} is {what}. Write to another file.")


def _what_is(store: Store, path: Path) -> str | None:
    real, settings, url = Path(os.path.realpath(path)), store.settings, store.engine.url
    if url.get_backend_name() == "sqlite":
        database = os.path.realpath(url.database or "")
        if any(_is_same(real, database + end) for end in ("", "-wal", "-shm", "-journal")):
            return "the collection's database"
    if _is_same(real, settings.home / "shotrank.toml"):
        return "the collection's settings"
    blobs = locate(settings.storage_url or settings.home / "blobs")
    if not real.is_file():
        return None
    # The user may keep other files in that folder, but a blob lies three levels down.
    if not scheme(blobs) and real.parents[2:3] == (Path(os.path.realpath(blobs)),):
        return "one of the collection's blobs"
    keys = [source_key(name) for name in (locate(path), str(real))]
    alike = sources.c.key.in_(keys) | (sources.c.stamp == stamp(str(real)))
    with store.read() as db:
        locations = db.scalars(sa.select(sources.c.location).where(alike, ~IS_REMOVED)).all()
    if any(_is_same(real, os.fsdecode(location)) for location in locations):
        return "a source of the collection's footage"
    return None


def _is_same(real: Path, other: Source) -> bool:
    with suppress(OSError):
        return real.samefile(other)
    return real == Path(other)
