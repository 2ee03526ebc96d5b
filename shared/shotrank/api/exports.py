"""Export to a file at once, or start, follow, download and cancel an export that is a job."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Unpack

from shotrank.api.selects import Asked, Choices, Selector, Selects
from shotrank.errors import ShotrankError
from shotrank.exporting.excerpts import Progress, gather
from shotrank.flows import WriteExport
from shotrank.formats.excerpts import FileNames
from shotrank.formats.exports import EXPORTS, check_format, format_of
from shotrank.sources.names import Source
from shotrank.store import exports as stored
from shotrank.store.belongings import check_output
from shotrank.store.store import Store

__all__ = ["Asked", "Choices", "ExportStatus", "Exports", "Progress", "Written"]


@dataclass(frozen=True)
class ExportStatus:
    """An export that is a job.

    Attributes:
        id: Also that of its job.
        name: One for its file.
        progress: From 0 to 1.
        size: In bytes, once it is done.
        notes: What was left out, and what is amiss with any of its videos.
    """

    id: int
    state: Literal["queued", "running", "done", "failed"]
    name: str
    format: str
    shots: int
    progress: float
    size: int | None
    notes: list[str]
    error: str | None


@dataclass(frozen=True)
class Written:
    """`left_out` says what was marked wrong, and `faults` what is amiss with any video."""

    shots: int
    name: str
    left_out: list[str]
    faults: list[str]


class Exports:
    """`Collection.export` describes the arguments."""

    def __init__(self, store: Store, selector: Selector) -> None:
        self._store, self._selector = store, selector

    def write(
        self,
        concepts: Asked,
        format: str | None,
        path: Source,
        n: int | None = None,
        *,
        on_progress: Progress = float,
        wait: bool = True,
        **choices: Unpack[Choices],
    ) -> Written:
        format = check_format(format or format_of(Path(path)))
        check_output(self._store, path)
        selects, kind = self._selector.choose(concepts, n, choices, wait), EXPORTS[format]
        excerpts, faults = gather(
            self._store, selects.entries, selects.handles_s, kind.needs_sound, on_progress
        )
        kind.writer(excerpts, Path(path))
        return Written(len(excerpts), _name(selects, format), selects.notes, faults)

    def check_output(self, path: Source) -> None:
        """Refuse a file to write that is one of the collection's sources, or its own data."""
        check_output(self._store, path)

    def start(
        self,
        concepts: Asked = (),
        format: str = "csv",
        n: int | None = None,
        *,
        wait: bool = True,
        notes: Sequence[str] = (),
        **choices: Unpack[Choices],
    ) -> ExportStatus:
        """Choose the shots now, and queue the job that writes them. It is kept for a day.

        Tables, captions and timelines are done before this returns, unless a worker is quicker.
        For the rest, `collection.jobs.finish(id)` waits.
        """
        from shotrank.jobs.runner import Runner

        check_format(format)
        selects = self._selector.choose(concepts, n, choices, wait)
        values = {
            "name": _name(selects, format),
            "format": format,
            "shots": len(selects.entries),
            "entries": list(map(asdict, selects.entries)),
            "notes": [*notes, *selects.notes],
        }
        with self._store.write("shared") as db:
            shot_ids = {entry.shot_id for entry in selects.entries}
            if len(stored.footage(db, shot_ids)) < len(shot_ids):  # It may have been erased.
                raise ShotrankError("A video was removed just now. Export again.")
            job_id = stored.add(db, WriteExport(format=format, handles_s=selects.handles_s), values)
        if not EXPORTS[format].is_slow:
            Runner(self._store).run_stage(job_id, WriteExport.stages[0])
        return self.get(job_id)

    def get(self, export_id: int) -> ExportStatus:
        with self._store.read() as db:
            values = stored.get(db, export_id)._asdict()
        return ExportStatus(id=values.pop("job_id"), **values)

    def read(self, export_id: int) -> Iterator[bytes]:
        """The file of an export that is done, in pieces."""
        with self._store.read() as db:
            status, blobs = stored.get(db, export_id), stored.parts(db, export_id)
        if status.state != "done":
            why = f"failed. {status.error}" if status.state == "failed" else "is not done yet."
            raise ShotrankError(f"Export {export_id} {why}")
        return map(self._store.blobs.get, blobs)

    def cancel(self, export_id: int) -> None:
        """Stop an export, or delete one that is over. Nothing is left of it."""
        self.get(export_id)
        stored.delete(self._store, export_id)


def _name(selects: Selects, format: str) -> str:
    titles = {entry.title for entry in selects.entries}
    name = FileNames().new(titles.pop() if len(titles) == 1 else "rankings", suffix="x")
    return name.removesuffix(".x") + EXPORTS[format].suffix
