"""Everything that a collection keeps: its database and its blobs."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import sqlalchemy as sa

from shotrank.errors import ShotrankError, StorageUnavailableError
from shotrank.settings import Settings
from shotrank.sources.names import locate, scheme
from shotrank.store import owners, tables, words_index
from shotrank.store.database import Database

if TYPE_CHECKING:
    from shotrank.store.blobs import Blobs


class Store(Database):
    """Make one in each process: connections do not survive a fork."""

    def __init__(self, settings: Settings, *, redoable: bool = False) -> None:
        self.settings = settings
        default = sa.URL.create("sqlite", database=str(settings.home / "shotrank.db"))
        super().__init__(settings.database_url or default, redoable=redoable)
        uploads = settings.upload_folder or settings.home / "uploads"
        self.upload_folder = uploads.expanduser().absolute()
        self.clip_folder = settings.home / "clip-cache"  # A clip's name starts with its shot's id.
        self.shard_folder = settings.home / "shard-cache"
        self._read_thresholds()

    @cached_property
    def blobs(self) -> Blobs:
        from shotrank.store.blobs import FolderBlobs, S3Blobs

        with self.read() as db:
            name = db.execute(sa.select(tables.collection.c.id)).scalar_one()
            in_use = any(
                db.execute(sa.select(table.c.blob).limit(1)).first()
                for table in tables.with_blobs()
            )
        location = locate(self.settings.storage_url or self.settings.home / "blobs")
        blobs: Blobs
        if scheme(location) == "s3":
            blobs = S3Blobs(f"{location.rstrip('/')}/{name}")
        elif scheme(location):
            raise ShotrankError("SHOTRANK_STORAGE_URL must be a folder or s3://BUCKET/PREFIX.")
        else:
            blobs = FolderBlobs(Path(location, name))
        if not in_use:
            blobs.create()
        own = owners.own_deed(self, blobs)
        blobs.tag = own["holder"]
        owners.sign(self, blobs, own)
        return blobs

    def _read_thresholds(self) -> None:
        """Finish an upgrade. A model's threshold was only in its blob, out of migrations' reach."""
        models = tables.models
        with self.read() as db:
            unread = db.execute(
                sa.select(models.c.id, models.c.blob).filter_by(threshold=None)
            ).all()
        for model_id, blob in unread:
            threshold = 0.5  # For a model that is lost, until training replaces it.
            try:
                threshold = float(self.blobs.get_arrays(blob)["threshold"].item())
            except StorageUnavailableError, OSError:
                return  # The next to open the collection tries again.
            except ShotrankError, BadZipFile, EOFError, ValueError:
                pass
            with self.write() as db:
                still_unread = sa.update(models).filter_by(id=model_id, threshold=None)
                db.execute(still_unread.values(threshold=threshold))

    def compact(self) -> bool:
        """Rid SQLite's file and log of deleted rows. False if a reader keeps the log in use."""
        if self.engine.dialect.name != "sqlite":
            return True
        with self._turn(), self.read() as db:
            words_index.purge(db)
            db.exec_driver_sql("VACUUM")
            return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
