"""The server's own copies of footage: uploads, and the clips that were played.

An upload lies in a folder named by its content. Uploads are filed away and deleted under the
database's exclusive lock, so that none is deleted between its arrival and its job.
"""

import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from shotrank.sources.names import content_id, public_name
from shotrank.store.database import chunks
from shotrank.store.owners import Ownership
from shotrank.store.sources import IS_REMOVED, Request, enqueue, holders, seems_whole, source_key
from shotrank.store.store import Store
from shotrank.store.tables import sources
from shotrank.store.tables import videos as stored

VIDEO_ID = re.compile(r"[0-9a-f]{24}")

_DRAFT = ".arriving-"
_EMPTY_DRAFT_S = 3600


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A scratch folder, which the clean-up can tell from one that a killed process left."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch,
        _opened(scratch) as held,
    ):
        fcntl.flock(held, fcntl.LOCK_EX)  # filelock cannot lock a folder.
        yield Path(scratch)


def file_away(store: Store, draft: Path, id: str | None) -> tuple[list[int], str | None]:
    """Keep and queue an upload. Returns its jobs, and the source that it repeats, if it does."""
    with draft.open("rb") as file:
        video_id = content_id(file)
    folder = store.upload_folder / video_id
    with store.write("exclusive") as db:
        whole = filter(seems_whole, holders(db, video_id))
        # A URL may have died unnoticed, so only a file makes the upload needless.
        files = [os.fsdecode(each.location) for each in whole if each.name.startswith("/")]
        if earlier := files or [str(path) for path in folder.glob("*") if _is_wanted(db, path)]:
            job_ids = enqueue(db, [Request(earlier[0], id)])
            return job_ids, public_name(earlier[0])
        request = Request(str(folder / draft.name), id)
        folder.mkdir(exist_ok=True)
        draft.replace(request.location)
        job_ids = enqueue(db, [request])
        return job_ids, next((each.name for each in holders(db, video_id)), None)


def collect(store: Store) -> None:
    """Delete the uploads and clips of what was removed or dismissed, and abandoned drafts."""
    uploads, clips = store.upload_folder, store.clip_folder
    for draft in (*uploads.glob(f"{_DRAFT}*"), *clips.glob("*/")):
        _delete_if_abandoned(draft)
    _collect_clips(store, clips)
    with store.read() as db:
        # By the ends of their paths, since the home may have moved.
        uploaded = sources.c.name.contains(f"/{uploads.name}/", autoescape=True)
        unwanted = IS_REMOVED, sources.c.spared.is_(None), uploaded
        removed = db.scalars(sa.select(sources.c.location).where(*unwanted)).all()
    tails = (Path(os.fsdecode(location)).parts[-2:] for location in removed)
    paths = [uploads.joinpath(*tail) for tail in tails if VIDEO_ID.fullmatch(tail[0])]
    if (paths := [path for path in paths if path.is_file()]) and Ownership(store).has_uploads:
        with store.write("exclusive") as db:
            for path in paths:
                if not _is_wanted(db, path):
                    _delete(path)


def erase(store: Store, video_id: str) -> bool:
    """Delete every upload of some content. Returns False if one is another collection's."""
    paths = list((store.upload_folder / video_id).glob("*"))
    if paths and not Ownership(store).has_uploads:
        return False
    for path in paths:
        _delete(path)
    return True


def _is_wanted(db: sa.Connection, path: Path) -> bool:
    own = sources.c.key == source_key(str(path))
    return db.scalar(sa.select(sources.c.id).where(own, ~IS_REMOVED)) is not None


def _collect_clips(store: Store, folder: Path) -> None:
    clips = {path: path.name.partition("_")[0] for path in folder.glob("*.mp4")}
    gone = set(clips.values())
    with store.read() as db:
        for some in chunks(list(gone)):
            gone.difference_update(db.scalars(sa.select(stored.c.id).where(stored.c.id.in_(some))))
    for path, video_id in clips.items():
        if video_id in gone:
            path.unlink(missing_ok=True)


def _delete(upload: Path) -> None:
    upload.unlink(missing_ok=True)
    with suppress(OSError):
        upload.parent.rmdir()


def _delete_if_abandoned(draft: Path) -> None:
    with suppress(OSError), _opened(draft) as held:
        # A draft is locked before anything is written to it.
        if any(draft.iterdir()) or time.time() - draft.stat().st_mtime > _EMPTY_DRAFT_S:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(draft)


@contextmanager
def _opened(folder: str | Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
