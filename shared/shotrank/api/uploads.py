"""Take in footage that is sent to the collection, whole or in parts."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import BinaryIO

from shotrank.errors import ShotrankError
from shotrank.ingest.words import catch_up
from shotrank.sources.listing import survey_paths
from shotrank.sources.names import is_media
from shotrank.sources.sidecars import pair
from shotrank.store import partial_uploads, uploads
from shotrank.store.partial_uploads import BusyUploadError, NoRoomError, Partial
from shotrank.store.sources import Request
from shotrank.store.store import Store
from shotrank.store.uploads import Arrival

__all__ = [
    "BusyUploadError",
    "NoRoomError",
    "OffsetError",
    "Resumable",
    "Survey",
    "Upload",
    "Uploads",
]

_MAX_NAME_BYTES = 200
_MAX_ENDING_BYTES = 50
_MAX_PATH_BYTES = 1000
_MOST_SUBTITLES = 100


class OffsetError(ShotrankError):
    """A part does not start where the last one ended."""


@dataclass(frozen=True)
class Upload:
    """What came of an upload, as of any ingest.

    Attributes:
        duplicate_of: The source of the video that it repeats, if it repeats one.
    """

    job_ids: list[int]
    failed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    duplicate_of: str | None = None


@dataclass(frozen=True)
class Resumable:
    """An upload in parts, of which `offset` of `length` bytes have come.

    Attributes:
        note: Whatever its sender wanted kept with it.
        expires_at: In seconds since 1970.
        outcome: None until it is finished.
    """

    path: str
    length: int
    offset: int
    note: str
    expires_at: float
    outcome: Upload | None


@dataclass(frozen=True)
class Survey:
    """The paths that are worth sending, each with its subtitles, and why any other is not."""

    footage: dict[str, list[str]]
    left_out: dict[str, str]


class Uploads:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.upload_folder

    def survey(self, paths: Iterable[str]) -> Survey:
        """Judge a folder's files by their relative paths, before any is sent."""
        return Survey(*survey_paths(paths))

    @contextmanager
    def draft(self, length: int) -> Iterator[Path]:
        """Where to write a file that comes whole, for `keep`. Its length is 0 if not known."""
        self._admit(length)
        with _explaining_a_full_disk(), uploads.drafting(self._folder) as scratch:
            yield scratch / "data"

    def keep(self, draft: Path, request: Request) -> Upload:
        """Store and queue footage, unless the collection has a file of it already."""
        return self._file_away(Arrival(draft, request))[0]

    def begin(
        self,
        path: str,
        length: int,
        *,
        id: str | None = None,
        meta: Mapping[str, str] | None = None,
        note: str = "",
    ) -> str:
        """Make room for a file that comes in parts, and return the upload's id.

        Args:
            path: Its name, after any folders that a sheet may know it by.
        """
        if not length:
            raise ShotrankError("The file is empty.")
        Request(safe_path(path), id, meta=meta or {})  # Refused now, not after the last byte.
        self._admit(length)
        record = {"path": path, "length": length, "id": id, "meta": dict(meta or {}), "note": note}
        with _explaining_a_full_disk():
            return partial_uploads.begin(self._folder, record)

    def get(self, upload_id: str) -> Resumable:
        return _resumable(partial_uploads.read(self._folder, upload_id))

    def add_subtitles(self, upload_id: str, name: str, content: bytes) -> None:
        """Give an unfinished upload a file that lay beside it, such as NAME.en.srt."""
        with _explaining_a_full_disk(), partial_uploads.writing(self._folder, upload_id):
            partial = partial_uploads.read(self._folder, upload_id)
            video = _parts(partial.record["path"])[-1]
            fitting = pair([video, _parts(name)[-1]]).get(video)
            ending = fitting and f".{fitting[0].track}".rstrip(".") + name[-4:].lower()
            if not ending or len(ending.encode()) > _MAX_ENDING_BYTES:
                raise ShotrankError(f"{name!r} is not named as subtitles of {video!r} are.")
            if len({ending, *os.listdir(partial.subtitles)}) > _MOST_SUBTITLES:  # noqa: PTH208
                raise ShotrankError(f"A video may bring {_MOST_SUBTITLES} subtitle files.")
            (partial.subtitles / ending).write_bytes(content)

    @contextmanager
    def part(self, upload_id: str, offset: int) -> Iterator[Callable[[bytes], None]]:
        """Gives the function that adds bytes. With the last of them, the footage is queued."""
        if (before := self.get(upload_id)).outcome:
            raise OffsetError("This upload is finished.")
        with _explaining_a_full_disk(), partial_uploads.writing(self._folder, upload_id) as file:
            if offset != (expected := self.get(upload_id).offset):
                raise OffsetError(f"The next part starts at byte {expected:,}, not {offset:,}.")
            file.truncate(file.seek(offset))
            yield lambda chunk: _append(file, chunk, before.length)
            file.flush()
            os.fsync(file.fileno())
            if file.tell() == before.length:
                self._finish(upload_id)

    def cancel(self, upload_id: str) -> None:
        """Delete an unfinished upload. Of a finished one, only the receipt goes."""
        self.get(upload_id)
        partial_uploads.forget(self._folder, upload_id)

    def _admit(self, length: int) -> None:
        if length > (limit_mb := self._store.settings.upload_limit_mb) << 20:
            raise NoRoomError(f"This is larger than the limit of {limit_mb:,} MiB.")
        partial_uploads.check_room(self._folder, length)

    def _finish(self, upload_id: str) -> None:
        partial = partial_uploads.read(self._folder, upload_id)
        record, location = partial.record, None
        if reason := _why_left_out(record["path"], partial.data):
            outcome = Upload([], left_out={record["path"]: reason})
        else:
            request = Request(safe_path(record["path"]), record["id"], meta=record["meta"])
            subtitles = {path.name: path for path in partial.subtitles.iterdir()}
            outcome, location = self._file_away(Arrival(partial.data, request, subtitles))
        ended = {"location": location, "outcome": asdict(outcome)}
        partial_uploads.finish(self._folder, upload_id, record | ended)

    def _file_away(self, arrival: Arrival) -> tuple[Upload, str]:
        filed = uploads.file_away(self._store, arrival)
        words = catch_up(self._store, [Request(filed.location)])
        return Upload([*filed.job_ids, *words], duplicate_of=filed.duplicate_of), filed.location


def file_name(name: str) -> str:
    """The last part of a caller's name for a file, made safe for a file system."""
    return _safe(_parts(name)[-1]) or "upload"


def safe_path(path: str) -> str:
    """A caller's path for a file, made one that stays within any folder."""
    safe = "/".join([*filter(None, map(_safe, _parts(path)[:-1])), file_name(path)])
    if len(safe.encode()) > _MAX_PATH_BYTES:
        raise ShotrankError(f"A path may have {_MAX_PATH_BYTES:,} bytes. Send an inner folder.")
    return safe


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", path)


def _safe(name: str) -> str:
    printable = re.sub(r"[\x00-\x1f\x7f]", "_", name).encode(errors="replace")
    return printable[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(". ")


def _resumable(partial: Partial) -> Resumable:
    record = partial.record
    outcome = Upload(**record["outcome"]) if "outcome" in record else None
    # The last byte counts only once the footage is queued, so a sender never stops short of that.
    offset = record["length"] if outcome else min(partial.received, record["length"] - 1)
    return Resumable(
        record["path"], record["length"], offset, record["note"], partial.expires_at, outcome
    )


def _append(file: BinaryIO, chunk: bytes, length: int) -> None:
    if file.tell() + len(chunk) > length:
        raise NoRoomError(f"This is more than the {length:,} bytes that were announced.")
    file.write(chunk)


def _why_left_out(path: str, data: Path) -> str | None:
    """As in a folder, a file that is not named as footage is judged by its content."""
    from shotrank.media.kinds import why_not_footage

    with data.open("rb") as file:
        return None if is_media(path) else why_not_footage(file)


@contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (ENOSPC, EDQUOT):
            raise
        raise NoRoomError("The server's disk is full. Try again once it has room.") from None
