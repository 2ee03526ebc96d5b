"""Which blobs a database may delete, when a restored backup shares storage with its original.

A blob's name ends in the tag of the database that wrote it, and the store holds a deed for each
tag. A database deletes only under the deeds that it holds. It inherits one if the holder is known
to be gone, as after a move or a restore in place, or if the store is itself a copy.
"""

import hashlib
import json
import socket
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from shotrank.errors import StorageUnavailableError
from shotrank.store import orphans, tables

if TYPE_CHECKING:
    from shotrank.store.blobs import Blobs
    from shotrank.store.store import Store

FIRST = "first"
"""The tag of blobs from before there were tags. Its deed marks the original collection."""

Deed = dict[str, Any]

_SERVER = sa.text(
    "SELECT CAST(system_identifier AS TEXT), CAST(pg_postmaster_start_time() AS TEXT),"
    " (SELECT CAST(oid AS BIGINT) FROM pg_database WHERE datname = current_database())"
    " FROM pg_control_system()"
)
_HAS_DATABASE = sa.text("SELECT 1 FROM pg_database WHERE CAST(oid AS BIGINT) = :oid")


def tag_of(name: str) -> str:
    return name.partition("-")[2] or FIRST


def own_deed(store: Store, blobs: Blobs) -> Deed:
    """Where this database and its files are, and the tag that follows from that."""
    url = store.engine.url
    place: Deed
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "").resolve()
        place = {"path": str(path), "inode": path.stat().st_ino}
        facts = {"host": socket.gethostname()}
    else:
        with store.read() as db:
            cluster, boot, oid = db.execute(_SERVER).one()
        server = f"{url.host or url.query.get('host')}:{url.port or url.query.get('port')}"
        place, facts = {"cluster": cluster, "server": server, "oid": oid}, {"boot": boot}
    tag = hashlib.sha256(json.dumps(place).encode()).hexdigest()[:8]
    uploads = str(store.upload_folder.resolve())
    return place | facts | {"holder": tag, "store": blobs.place(), "uploads": uploads}


def sign(
    store: Store, blobs: Blobs, own: Deed, inherits: Callable[[Deed], bool] = lambda _: False
) -> dict[str, Deed]:
    """Bring this database's deeds up to date, and return all that the store has."""
    deeds, holder = blobs.deeds(), own["holder"]
    if FIRST not in deeds and (holder in deeds or _is_outrun(store, blobs)):
        deeds[FIRST] = {}  # It is left for the original to claim.
    for tag in sorted({holder, FIRST, *deeds}, key=lambda tag: tag == holder):
        deed = deeds.get(tag)
        if deed != own and (deed is None or holder in (tag, deed.get("holder")) or inherits(deed)):
            deeds[tag] = own
            with suppress(StorageUnavailableError):  # A full store must still be read and emptied.
                blobs.put_deed(tag, own)
    return deeds


def _is_outrun(store: Store, blobs: Blobs) -> bool:
    """Whether an earlier version, which signs no deeds, wrote blobs after this database's time."""
    with store.read() as db:
        until = db.scalar(sa.select(tables.collection.c.untagged_until))
        if until is None or not store.settings.storage_url:
            return False
        unknown = orphans.unnamed(db, set(blobs.names())) - orphans.noticed(db).keys()
    return any(tag_of(name) == FIRST and blobs.written_at(name) > until for name in unknown)


class Ownership:
    """What a collection may delete now.

    Args:
        take_over: Inherit every deed, on the user's word that no other database uses the store.
    """

    def __init__(self, store: Store, *, take_over: bool = False) -> None:
        self._store = store
        self._own = own = own_deed(store, store.blobs)
        self._deeds = sign(store, store.blobs, own, lambda deed: take_over or self._inherits(deed))
        self._has_all = take_over

    @property
    def has_uploads(self) -> bool:
        """A backup that was given its original's upload folder does not own what is in it."""
        if not (original := self._deeds[FIRST]):
            return not self._store.settings.upload_folder
        return original == self._own or original.get("uploads") != self._own["uploads"]

    def owns(self, name: str) -> bool:
        return self._has_all or self._deeds.get(tag_of(name)) == self._own

    def delete(self, names: Iterable[str]) -> int:
        """Delete those of some blobs that are ours. Returns how many others there were."""
        spared = 0
        for name in names:
            if self.owns(name):
                self._store.blobs.delete(name)
            else:
                spared += 1
        return spared

    def _inherits(self, deed: Deed) -> bool:
        return self._is_copied(deed) or self._succeeds(deed)

    def _is_copied(self, deed: Deed) -> bool:
        """Whether the deed came along when the blobs were copied. A path may be just an alias."""
        if "store" not in deed:
            return False
        (then, old_inode), (now, inode) = deed["store"], self._own["store"]
        if inode is None or old_inode is None:
            return bool(then != now)
        return bool(inode != old_inode and (then != now or self._is_self_contained))

    @property
    def _is_self_contained(self) -> bool:
        settings = self._store.settings
        return not (settings.database_url or settings.storage_url)

    def _succeeds(self, deed: Deed) -> bool:
        """Whether the deed's database is this one under another name, or is known to be gone."""
        own = self._own
        if "path" in deed:
            # From another machine, a file that is not here may well be there.
            is_here = deed["host"] == socket.gethostname() or deed["inode"] == own.get("inode")
            if deed["path"] == own.get("path"):
                return is_here or self._is_self_contained
            return is_here and not self._holds_this_collection(Path(deed["path"]))
        if "cluster" not in own or deed.get("cluster") != own["cluster"]:
            return False
        if deed["server"] != own["server"] and deed["boot"] != own["boot"]:
            return False  # A clone of a whole server has its original's identifier.
        with self._store.read() as db:
            return deed["oid"] == own["oid"] or not db.scalar(_HAS_DATABASE, {"oid": deed["oid"]})

    def _holds_this_collection(self, path: Path) -> bool:
        with self._store.read() as db:
            own = db.scalar(sa.select(tables.collection.c.id))
        try:
            path.stat()
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as other:
                return (own,) in other.execute("SELECT id FROM collection").fetchall()
        except FileNotFoundError:
            return False
        except OSError, sqlite3.Error:
            return True
