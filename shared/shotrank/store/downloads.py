"""This machine's copies of remote videos, which spare the jobs that follow another download.

A copy is named by its video and by the job that ingested it.
"""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from shotrank.sources.remote import SPARE_BYTES, RemoteFile
from shotrank.store.jobs import OPEN
from shotrank.store.store import Store
from shotrank.store.tables import jobs, transcriptions

WORDS_WAIT_S = 600
"""How long an unread copy waits for words. A backlog of those must not fill the disk."""

_CHUNK_BYTES = 1 << 20


def keep(
    store: Store, file: BinaryIO, video_id: str, job_id: int, pulse: Callable[[], None]
) -> bool:
    """Copy a file that has been downloaded, if there is room. Returns whether that was done."""
    if not (isinstance(file, RemoteFile) and file.is_whole):
        return False
    path = _folder(store) / f"{video_id}-{job_id}"
    draft = path.with_name(f"{time.time_ns()}-{job_id}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free > file.size + SPARE_BYTES:
            try:
                with draft.open("xb") as copy:
                    file.seek(0)
                    while chunk := file.read(_CHUNK_BYTES):
                        copy.write(chunk)
                        pulse()
                    copy.flush()
                    os.fsync(copy.fileno())  # Its name vouches for it, even after a power cut.
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            return True
    return False


def find(store: Store, video_id: str) -> BinaryIO | None:
    """Open a video's copy, if this machine has one."""
    for path in _folder(store).glob(f"{video_id}-*"):
        with suppress(OSError):
            os.utime(path)
            return path.open("rb")
    return None


def collect(store: Store) -> None:
    """Delete the copies that no job is about to read."""
    for path in _folder(store).glob("*-*"):
        video_id, _, job_id = path.name.partition("-")
        with suppress(OSError, ValueError), store.read() as db:
            readers = jobs.c.id == int(job_id)
            if time.time() - path.stat().st_mtime < WORDS_WAIT_S:
                words = sa.select(transcriptions.c.job_id).filter_by(video_id=video_id)
                readers |= jobs.c.id.in_(db.scalars(words).all())
            if not db.scalar(sa.select(sa.exists().where(readers, jobs.c.state.in_(OPEN)))):
                path.unlink()


def _folder(store: Store) -> Path:
    return store.settings.home / "downloads"
