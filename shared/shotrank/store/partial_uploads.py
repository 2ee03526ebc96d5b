"""Uploads that come in parts. They live on disk alone, so any server of the collection can go on.

Each has a folder under `.partial` until it is whole. A receipt under `.finished` then answers a
sender who missed the end.
"""

import fcntl
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from shotrank.errors import NotFoundError, ShotrankError

KEPT_S = 7 * 24 * 3600
"""After the last byte."""

SPARE_BYTES = 256 << 20
"""What uploads leave free, for the database and the blobs."""

_ID = re.compile(r"[0-9a-f]{32}")
_PARTIAL, _FINISHED = ".partial", ".finished"
_ACTIVE_S = 120


class BusyUploadError(ShotrankError):
    """Another request is writing to the upload."""


class NoRoomError(ShotrankError):
    """An upload is too large for the limit or for the disk."""


@dataclass(frozen=True)
class Partial:
    """`record` is what the upload began with, and once it is finished, what came of it."""

    folder: Path
    record: dict[str, Any]
    received: int
    expires_at: float

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def subtitles(self) -> Path:
        return self.folder / "subtitles"


def check_room(uploads: Path, length: int) -> None:
    """Refuse what would not fit beside the rest of the uploads that are under way."""
    uploads.mkdir(parents=True, exist_ok=True)
    room = shutil.disk_usage(uploads).free - SPARE_BYTES
    for folder in (uploads / _PARTIAL).glob("*"):
        with suppress(NotFoundError):
            other = read(uploads, folder.name)
            if time.time() - (other.expires_at - KEPT_S) < _ACTIVE_S:
                room -= other.record["length"] - other.received
    if length > room:
        raise NoRoomError(
            f"The server's disk has room for {max(room, 0) >> 20:,} MiB, and this needs "
            f"{-(-length >> 20):,}. Remove some uploaded videos, or have room made."
        )


def begin(uploads: Path, record: dict[str, Any]) -> str:
    """Returns the new upload's id. `record` has its `length`."""
    folder = uploads / _PARTIAL / secrets.token_hex(16)
    (folder / "subtitles").mkdir(parents=True)
    _write(folder / "record", record)
    return folder.name


def read(uploads: Path, upload_id: str) -> Partial:
    folder, receipt = _places(uploads, upload_id)
    with suppress(FileNotFoundError):
        if not receipt.exists():
            record, size = json.loads((folder / "record").read_bytes()), 0
            with suppress(FileNotFoundError):  # Nothing has come, or it is being filed away.
                size = (folder / "data").stat().st_size
            return Partial(folder, record, size, _touched_at(folder) + KEPT_S)
    with suppress(FileNotFoundError):
        record = json.loads(receipt.read_bytes())
        return Partial(folder, record, record["length"], _touched_at(receipt) + KEPT_S)
    raise _missing(upload_id)


@contextmanager
def writing(uploads: Path, upload_id: str) -> Iterator[BinaryIO]:
    """An unfinished upload's file, which no other request or process may then write to."""
    folder = _places(uploads, upload_id)[0]
    with _locked(folder), (folder / "data").open("ab") as file:
        yield file


def finish(uploads: Path, upload_id: str, record: dict[str, Any]) -> None:
    """Leave only a receipt. `record` has the `location` of the content, if that was kept."""
    folder, receipt = _places(uploads, upload_id)
    receipt.parent.mkdir(exist_ok=True)
    _write(receipt, record)
    shutil.rmtree(folder)


def finished(uploads: Path) -> Iterator[tuple[str, str]]:
    """The id and the location of each upload that was kept, and still has its receipt."""
    for receipt in (uploads / _FINISHED).glob("*"):
        with suppress(NotFoundError):
            if location := read(uploads, receipt.name).record["location"]:
                yield receipt.name, location


def forget(uploads: Path, upload_id: str) -> None:
    """Delete what has come of an unfinished upload, or the receipt of a finished one."""
    folder, receipt = _places(uploads, upload_id)
    with suppress(NotFoundError), _locked(folder):
        shutil.rmtree(folder)
    receipt.unlink(missing_ok=True)


def expire(uploads: Path) -> None:
    for path in (*uploads.glob(f"{_PARTIAL}/*"), *uploads.glob(f"{_FINISHED}/*")):
        with suppress(FileNotFoundError, ShotrankError):
            if time.time() - _touched_at(path) > KEPT_S:
                forget(uploads, path.stem)
                path.unlink(missing_ok=True)


def _touched_at(path: Path) -> float:
    return max(it.stat().st_mtime for it in (path, *path.glob("data")))


def _places(uploads: Path, upload_id: str) -> tuple[Path, Path]:
    if not _ID.fullmatch(upload_id):
        raise _missing(upload_id)
    return uploads / _PARTIAL / upload_id, uploads / _FINISHED / upload_id


def _missing(upload_id: str) -> NotFoundError:
    return NotFoundError(f"Upload {upload_id} was cancelled, or has expired. Send the file again.")


def _write(path: Path, record: dict[str, Any]) -> None:
    with (draft := path.with_suffix(".draft")).open("w") as file:
        json.dump(record, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """A killed process leaves no such lock behind."""
    try:
        with (folder / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
    except BlockingIOError:
        raise BusyUploadError("Another request is writing to this upload. Try again.") from None
    except FileNotFoundError:
        if folder.exists():
            raise
        raise _missing(folder.name) from None
