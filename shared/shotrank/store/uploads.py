"""The server's own copies of footage: uploads, and the clips that were played.

An upload lies in a folder named by its content, at the path that it was sent with, and its
subtitles lie beside it. Uploads are filed away and deleted under the database's exclusive lock, so
that none is deleted between its arrival and its job.
"""

import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from filecmp import cmp
from pathlib import Path

import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.sources.names import content_id, public_name
from shotrank.sources.sidecars import sidecars_of
from shotrank.store import partial_uploads
from shotrank.store.database import chunks
from shotrank.store.owners import Ownership
from shotrank.store.sources import IS_REMOVED, Request, enqueue, holders, seems_whole, source_key
from shotrank.store.store import Store
from shotrank.store.tables import shots, sources

VIDEO_ID = re.compile(r"[0-9a-f]{24}")

_DRAFT = ".arriving-"
_EMPTY_DRAFT_S = 3600


@dataclass(frozen=True)
class Filed:
    """Where an upload's content is kept, its jobs, and the source that it repeats, if it does."""

    location: str
    job_ids: list[int]
    duplicate_of: str | None


@dataclass(frozen=True)
class Arrival:
    """A whole upload, on the upload folder's disk.

    Attributes:
        request: Its location is the path that it was sent with, made safe.
        subtitles: Their files, by what follows the video's stem in their names, as `.en.srt`.
    """

    draft: Path
    request: Request
    subtitles: Mapping[str, Path] = field(default_factory=dict)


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


def file_away(store: Store, arrival: Arrival) -> Filed:
    """Queue an upload, and keep it unless a file of the collection can stand for it."""
    with arrival.draft.open("rb") as file:
        video_id = content_id(file)
    folder = store.upload_folder / video_id
    with store.write("exclusive") as db:
        known = holders(db, video_id)
        # A URL may have died unnoticed, so only a file makes the upload needless.
        whole = (it for it in filter(seems_whole, known) if it.name.startswith("/"))
        copies = [Path(os.fsdecode(it.location)) for it in whole]
        copies += [path for path in _files_in(folder) if _is_wanted(db, path)]
        same = next((it for it in copies if _stands_for(it, arrival, folder)), None)
        path = same or folder / arrival.request.location
        if not same:
            _keep(arrival.draft, path, [it for it in copies if it.is_relative_to(folder)])
        if path.is_relative_to(folder):
            for ending, file_of_cues in arrival.subtitles.items():
                file_of_cues.replace(path.with_name(path.stem + ending))
        request = replace(arrival.request, location=str(path))
        job_ids = enqueue(db, [request], words=store.settings.transcribed)
    repeated = [public_name(str(it)) for it in ([same] if same else copies)]
    return Filed(str(path), job_ids, next(iter([*repeated, *(it.name for it in known)]), None))


def _stands_for(copy: Path, arrival: Arrival, folder: Path) -> bool:
    """A sheet may name an upload by its folders, and nothing is written beside a user's file."""
    sent = Path(arrival.request.location).parts
    if len(sent) > 1 and copy.parts[-len(sent) :] != sent:
        return False
    if copy.is_relative_to(folder) or not arrival.subtitles:
        return True
    beside = [it.location for it in sidecars_of(str(copy))]
    new = arrival.subtitles.values()
    return all(any(cmp(it, other, shallow=False) for other in beside) for it in new)


def _keep(draft: Path, path: Path, twins: list[Path]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)
    except FileExistsError, NotADirectoryError, IsADirectoryError:
        raise ShotrankError(f"{path.name} clashes with an earlier upload. Rename it.") from None
    for twin in twins[:1]:
        with suppress(OSError):  # A disk that has no links keeps the content twice.
            (link := draft.with_name("twin")).hardlink_to(twin)
            link.replace(path)


def collect(store: Store) -> None:
    """Delete the uploads and clips of what was removed or dismissed, and abandoned drafts."""
    uploads, clips = store.upload_folder, store.clip_folder
    for draft in (*uploads.glob(f"{_DRAFT}*"), *clips.glob("*/")):
        _delete_if_abandoned(draft)
    partial_uploads.expire(uploads)
    collect_clips(store)
    with store.read() as db:
        for upload_id, location in partial_uploads.finished(uploads):
            if not _is_wanted(db, Path(location)):
                partial_uploads.forget(uploads, upload_id)
        # By the ends of their paths, since the home may have moved.
        uploaded = sources.c.name.contains(f"/{uploads.name}/", autoescape=True)
        unwanted = IS_REMOVED, sources.c.spared.is_(None), uploaded
        removed = db.scalars(sa.select(sources.c.location).where(*unwanted)).all()
    own = re.compile(f"/{re.escape(uploads.name)}/({VIDEO_ID.pattern}/.+)", re.DOTALL)
    paths = [uploads / tail[1] for it in removed if (tail := own.search(os.fsdecode(it)))]
    if (paths := [path for path in paths if path.is_file()]) and Ownership(store).has_uploads:
        with store.write("exclusive") as db:
            for path in paths:
                if not _is_wanted(db, path):
                    _delete(uploads, path)


def erase(store: Store, video_id: str) -> bool:
    """Delete every upload of some content. Returns False if one is another collection's."""
    if (folder := store.upload_folder / video_id).exists():
        if not Ownership(store).has_uploads:
            return False
        shutil.rmtree(folder)
    return True


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _is_wanted(db: sa.Connection, path: Path) -> bool:
    own = sources.c.key == source_key(str(path))
    return db.scalar(sa.select(sources.c.id).where(own, ~IS_REMOVED)) is not None


def collect_clips(store: Store) -> None:
    """Delete the played clips of the shots that have gone."""
    clips = {path: path.name.partition("-")[0] for path in store.clip_folder.glob("*.mp4")}
    gone = set(clips.values())
    with store.read() as db:
        for some in chunks(list(gone)):
            gone.difference_update(db.scalars(sa.select(shots.c.id).where(shots.c.id.in_(some))))
    for path, shot_id in clips.items():
        if shot_id in gone:
            path.unlink(missing_ok=True)


def _delete(uploads: Path, upload: Path) -> None:
    for subtitles in sidecars_of(str(upload)):
        Path(subtitles.location).unlink(missing_ok=True)
    upload.unlink(missing_ok=True)
    with suppress(OSError):  # Until a folder holds something else.
        for folder in upload.relative_to(uploads).parents[:-1]:
            (uploads / folder).rmdir()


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
