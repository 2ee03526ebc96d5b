"""Your own metadata: set by hand, or imported from a catalogue's sheet."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from shotrank.api.videos import Videos
from shotrank.dates import DateOrder
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.catalogues import read_sheet
from shotrank.formats.fields import Meta, fold
from shotrank.labelling.sheets import Catalogued, import_sheet, remove_sheet
from shotrank.labelling.versions import named
from shotrank.sources.names import Source
from shotrank.store import catalogue, metadata, videos
from shotrank.store.catalogue import Entry, KeyInUse
from shotrank.store.store import Store

__all__ = ["Catalogued", "Entry", "ImportedSheet", "KeyInUse", "Metadata"]


@dataclass(frozen=True)
class ImportedSheet:
    """A sheet whose values are in the collection. One that came nameless has only its id."""

    id: str
    name: str | None
    videos: int
    imported_at: datetime


Keys = list[KeyInUse]
Sheets = list[ImportedSheet]


class Metadata:
    """A `video` is a video's id, a source or a catalogue key. Keys match whatever their case."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def show(self, video: Source) -> Entry:
        """A video's dates, catalogue keys and metadata."""
        video_id = self._id(video)
        with self._store.read() as db:
            return catalogue.of_videos(db, [video_id])[video_id]

    def set(self, video: Source, meta: Meta) -> Entry:
        """Give a video values, whatever any sheet says. It keeps its other keys."""
        video_id = self._id(video)
        with self._store.write("shared") as db:
            if videos.exists(db, video_id):  # What was just erased must get nothing.
                metadata.give(db, video_id, meta)
        return self.show(video_id)

    def unset(self, video: Source, keys: str | Iterable[str]) -> Entry:
        """Take keys from a video, even those that a sheet gave it. It need not have them."""
        by_fold = {fold(key): key for key in ([keys] if isinstance(keys, str) else keys)}
        return self.set(video, dict.fromkeys(by_fold.values(), ""))

    def list(self, key: str | None = None, n: int = 20) -> Keys:
        """The keys in use, or one of them, each with its `n` commonest values."""
        if n < 0:
            raise ShotrankError(f"Cannot show {n} values.")
        with self._store.read() as db:
            return catalogue.keys_in_use(db, key, n)

    def import_file(
        self,
        path: Source,
        *,
        match: str | None = None,
        date_order: DateOrder | None = None,
        skip_unmatched: bool = False,
        replace: bool = False,
        upload: str | None = None,
    ) -> Catalogued:
        """Import a CSV or Excel sheet, in place of its earlier version: all of it or nothing.

        Args:
            match: The heading of the column that names each row's video.
            date_order: Of dates such as 03/05/1987, if the others in their column do not show it.
            skip_unmatched: Leave out the rows that name no video, instead of refusing the sheet.
            replace: Delete all other metadata of the videos that it lists.
            upload: The name of a file from elsewhere, which may name only what is ingested.
        """
        if date_order not in (None, "day-first", "month-first"):
            raise ShotrankError(f"The order {date_order!r} is not day-first or month-first.")
        sheet = read_sheet(Path(path), match, date_order)
        return import_sheet(
            self._store, sheet, upload, skip_unmatched=skip_unmatched, replace=replace
        )

    def files(self) -> Sheets:
        """The sheets that metadata came from, the newest first."""
        with self._store.read() as db:
            return [
                ImportedSheet(
                    it.id, it.name, it.videos, datetime.fromtimestamp(it.imported_at, UTC)
                )
                for it in metadata.files(db)
            ]

    def remove_file(self, file: Source) -> int:
        """Take back an import, given its path, name or id. Returns how many videos it had."""
        with self._store.read() as db:
            found = named(metadata.files(db), file)
        if not found:
            raise NotFoundError(
                f"No metadata came from {os.fspath(file)!r}. See `shotrank metadata files`."
            )
        remove_sheet(self._store, found.id)
        return int(found.videos)

    def _id(self, video: Source) -> str:
        return str(Videos(self._store).get(video).video_id)
