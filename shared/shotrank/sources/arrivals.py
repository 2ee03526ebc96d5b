"""Notice footage that has arrived, whole, in a folder or under an S3 prefix.

Folders are polled, since notifications miss what another machine writes to a network mount.
A poll lists only the folders that have changed, and examines only new or lately changed files.
"""

import logging
import math
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shotrank.sources.listing import Fence, Listing, list_prefix, read_folder
from shotrank.sources.names import public_name

log = logging.getLogger(__name__)

FULL_PASS_S = 300
"""How often every file is examined, for those overwritten in place."""

DOUBTFUL_S = 600
"""How long a file must rest if it is empty, open for writing, or named as if unfinished."""

_COARSEST_MTIME_S = 3
_UNFINISHED_NAME = re.compile(r"^~|[._](te?mp|part|partial|f\d+)\.\w+$", re.IGNORECASE)


@dataclass(slots=True)
class _File:
    mark: int
    changed_at: float
    is_empty: bool


@dataclass(slots=True)
class _Folder:
    mark: int = 0
    changed_at: float = 0
    inodes: dict[str, int] = field(default_factory=dict)  # Of its files, by path.
    folders: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


class FolderArrivals:
    """A file is ready once it has been seen not to change for `settle_s`.

    Its own times are never compared with ours: copies preserve them, and servers' clocks differ.
    """

    def __init__(
        self,
        root: str,
        settle_s: float,
        clock: Callable[[], float] = time.monotonic,
        fence: Fence = lambda _: None,
    ) -> None:
        self._root, self._settle_s, self._clock, self._fence = root, settle_s, clock, fence
        self._folders: dict[str, _Folder] = {}
        self._files: dict[str, _File] = {}
        self._waiting: set[str] = set()
        self._lately_changed: set[str] = set()  # A stalled copy may go on after it was taken.
        self._full_pass_at = -math.inf
        self._is_there = True

    @property
    def left_out(self) -> dict[str, str]:
        folders = self._folders.values()
        return {public_name(at): why for each in folders for at, why in each.left_out.items()}

    @property
    def present(self) -> Iterable[str]:
        return self._files

    def ready(self) -> list[str]:
        """Poll. A file is offered until it is `taken`, and again whenever it has changed."""
        now, is_first = self._clock(), not self._folders
        if is_full := now - self._full_pass_at > FULL_PASS_S:
            self._full_pass_at = now
        suspects = self._walk(now, is_full) | self._lately_changed
        if is_full:
            suspects.update(self._files)
        suspects.update(path for path in self._waiting if self._rest_s(path) >= self._settle_s)
        for path in suspects:
            self._examine(path, is_first)
        self._lately_changed = {at for at in self._lately_changed if self._rest_s(at) < FULL_PASS_S}
        if self._is_there and not self._folders:
            log.warning("waiting for the folder", extra={"source": public_name(self._root)})
        self._is_there = bool(self._folders)

        settled = sorted(
            at for at in self._waiting & suspects if self._rest_s(at) >= self._settle_s
        )
        written = set(_open_for_writing()) if settled else set()
        return [
            path
            for path in settled
            if self._rest_s(path) >= DOUBTFUL_S or not self._is_doubtful(path, written)
        ]

    def taken(self, paths: Iterable[str]) -> None:
        self._waiting.difference_update(paths)

    def _walk(self, now: float, is_full: bool) -> set[str]:
        """Bring the listings up to date, and return the paths that came, went or were replaced."""
        suspects: set[str] = set()
        found: dict[str, _Folder] = {}
        visited, unvisited = set(), [self._root]
        while unvisited:
            path = unvisited.pop()
            folder = self._folders.get(path) or _Folder()
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116
                if (identity := (status.st_dev, status.st_ino or path)) in visited:
                    continue
                visited.add(identity)
                if folder.mark != _mark(status):
                    folder.mark, folder.changed_at = _mark(status), now
                # A second change within one tick of the filesystem's clock leaves no trace.
                if is_full or folder.changed_at > -math.inf:
                    inodes, folder.folders, folder.left_out = read_folder(path, self._fence)
                    if inodes != folder.inodes:
                        suspects.update(at for at, _ in inodes.items() ^ folder.inodes.items())
                        folder.inodes = inodes
                    if now - folder.changed_at > _COARSEST_MTIME_S:
                        folder.changed_at = -math.inf
                found[path] = folder
                unvisited += reversed(folder.folders)
        for path in self._folders.keys() - found.keys():
            suspects.update(self._folders[path].inodes)
        self._folders = found
        return suspects

    def _examine(self, path: str, is_first: bool) -> None:
        status, folder = None, self._folders.get(path.rpartition(os.sep)[0] or os.sep)
        if folder and path in folder.inodes:
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116
        known = self._files.get(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            self._files.pop(path, None)
            self._waiting.discard(path)
            self._lately_changed.discard(path)
        elif known is None or known.mark != _mark(status):
            self._files[path] = _File(_mark(status), self._clock(), not status.st_size)
            self._waiting.add(path)
            if not is_first:
                self._lately_changed.add(path)

    def _rest_s(self, path: str) -> float:
        return self._clock() - self._files[path].changed_at

    def _is_doubtful(self, path: str, written: set[str]) -> bool:
        name = path.rpartition(os.sep)[2]
        if self._files[path].is_empty or _UNFINISHED_NAME.search(name):
            return True
        return any(at.endswith(name) and at == os.path.realpath(path) for at in written)


class PrefixArrivals:
    """An S3 object appears only once it is whole."""

    def __init__(self, url: str, fence: Fence = lambda _: None) -> None:
        self._url, self._fence, self._listing = url, fence, Listing()
        self._taken: dict[str, str | None] = {}

    @property
    def left_out(self) -> dict[str, str]:
        return self._listing.left_out

    @property
    def present(self) -> Iterable[str]:
        return self._listing.found

    def ready(self) -> dict[str, str | None]:
        """Poll. An object is offered, with its ETag, until it is `taken` and when it changes."""
        self._listing = list_prefix(self._url, self._fence)
        found = self._listing.found
        self._taken = {at: etag for at, etag in self._taken.items() if at in found}
        return {at: etag for at, etag in found.items() if self._taken.get(at, "") != etag}

    def taken(self, locations: Iterable[str]) -> None:
        self._taken |= {location: self._listing.found[location] for location in locations}


def _mark(status: os.stat_result) -> int:
    """With ctime, it changes even while a copy fills a file of fixed size and mtime."""
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _open_for_writing() -> Iterator[str]:
    """The files that this machine's processes are writing, as far as Linux shows us."""
    # psutil would stat each of them, and so hang on any process's dead mount.
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            for link in descriptors.iterdir():
                with suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR and link.readlink().is_absolute():
                        yield str(link.readlink())
