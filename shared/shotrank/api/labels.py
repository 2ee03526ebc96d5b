"""Import, add and export labels. They attach to a video's content and a time range."""

import dataclasses
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from shotrank.api.results import Match, matches
from shotrank.api.search import check_count
from shotrank.api.videos import Videos
from shotrank.errors import NotFoundError
from shotrank.formats.labels import Label, LabelFile, read_labels, write_labels
from shotrank.labelling.importing import Imported, store_file
from shotrank.labelling.versions import named
from shotrank.sources.names import Source
from shotrank.store import concepts, labels
from shotrank.store.public import VideoShot
from shotrank.store.store import Store

__all__ = ["Imported", "ImportedFile", "Labels"]


@dataclass(frozen=True)
class ImportedFile:
    """A labels file whose labels are in the collection. One that came nameless has only its id."""

    id: str
    name: str | None
    labels: int
    imported_at: datetime


class Labels:
    def __init__(self, store: Store) -> None:
        self._store = store

    def import_file(self, path: Source, *, replace: bool = False) -> Imported:
        """Import a CSV or Excel file, or a folder per concept: all of it or nothing.

        It takes the place of its earlier version, if it had one.

        Args:
            replace: First delete all earlier labels of the videos that the file lists.
        """
        return self.import_labels(read_labels(Path(path)), replace=replace)

    def import_labels(
        self, file: LabelFile, *, replace: bool = False, is_upload: bool = False
    ) -> Imported:
        """Import a file that has been read. An upload may name only what is ingested."""
        from shotrank.labelling.footage import Footage

        footage = Footage(self._store, file, on_disk=not is_upload)
        found = dataclasses.replace(
            file,
            labels=footage.labels(),
            path=None if is_upload else file.path,
            notes=[*file.notes, *footage.notes],
        )
        with self._store.write("exclusive") as db:
            return store_file(db, found, replace=replace)

    def files(self) -> list[ImportedFile]:
        """The files that labels came from, the newest first."""
        with self._store.read() as db:
            return [
                ImportedFile(it.id, it.name, it.labels, datetime.fromtimestamp(it.imported_at, UTC))
                for it in labels.files(db)
            ]

    def remove_file(self, file: Source) -> int:
        """Take back an import, given its path, name or id. Returns how many labels it had."""
        with self._store.write("exclusive") as db:
            if not (found := named(labels.files(db), file)):
                raise NotFoundError(
                    f"No labels came from {os.fspath(file)!r}. See `shotrank labels files`."
                )
            labels.remove_file(db, found.id)
        return int(found.labels)

    def add(
        self,
        shot_id: str,
        concept: str,
        positive: bool = True,
        *,
        create: bool = True,
        start_s: float | None = None,
        end_s: float | None = None,
    ) -> int:
        """Label a shot's time range, whatever any file says of it. Returns the label's id.

        Args:
            create: Make the concept if there is none of that name.
            start_s, end_s: Label these times of the shot's video, instead of the shot's own.
        """
        shot = Videos(self._store).stretch(shot_id, start_s, end_s)
        with self._store.write("exclusive") as db:
            concept_id = (concepts.ensure if create else concepts.find)(db, concept).id
            [said] = labels.with_draws_held_out(db, [correction(shot, concept_id, positive)])
            return labels.add(db, said, shot.source)

    def suggest(self, concept: str, n: int = 20, *, holdout: bool = False) -> list[Match]:
        """Varied shots whose labels would teach the concept most. None is hold-out footage.

        Args:
            holdout: Draw hold-out footage at random instead, whose labels measure the AP.
        """
        from shotrank.search.suggestions import draw_holdout, suggest

        check_count(n)
        scores = (draw_holdout if holdout else suggest)(self._store, concept, n)
        return matches(self._store, scores, concept)

    def undo(self, label_id: int) -> None:
        """Take a label back. Whatever it overruled holds again."""
        with self._store.write("exclusive") as db:
            if not labels.delete(db, label_id):
                raise NotFoundError(f"There is no label {label_id}.")

    def export(self, out: TextIO) -> None:
        """Write a CSV that says the same when imported, here or anywhere."""
        with self._store.read() as db:
            rows = labels.everything(db)
        listed = (
            Label(
                it.place or it.source,
                *(it.concept, it.positive, it.start_s, it.end_s, it.group_name, it.split),
                video_id=it.video_id,
                correction=it.correction,
                label_id=it.id,
                origin=it.origin,
                scope=it.scope,
            )
            for it in rows
        )
        write_labels(listed, out, is_export=True)


def correction(shot: VideoShot, concept_id: int, positive: bool) -> labels.Statement:
    is_photo = shot.end_s == shot.start_s
    start_s, end_s = (None, None) if is_photo else (shot.start_s, shot.end_s)
    return labels.Statement(shot.video_id, concept_id, start_s, end_s, positive, correction=True)
