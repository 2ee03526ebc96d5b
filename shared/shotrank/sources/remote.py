"""A file on a server, of which no byte is fetched twice."""

import io
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable
from typing import IO

from shotrank.errors import ShotrankError

log = logging.getLogger(__name__)

type Fetch = Callable[[int, int], Iterable[bytes]]
"""Gives the bytes from a start up to a stop, in pieces."""

BLOCK_BYTES = 1 << 16
SPARE_BYTES = 1 << 30
"""What copies of remote files leave free on a disk."""

_MOST_AHEAD = 256  # Blocks: 16 MiB.
_ALWAYS_KEPT_BYTES = 1 << 26


class RemoteFile(io.BufferedIOBase):
    """Fetches what is read into a sparse temporary file. This reads ahead by a quarter of what
    has been read in a row, so a header costs a block, and a long run few requests.

    Args:
        seal: What the server says of this version of the file, if it says anything.
        fetch: None if the spool is full already.
        is_all_wanted: Read far ahead from the start.

    Attributes:
        fault: What stopped a read. Its reader got an OSError, which no decoder takes for damage.
    """

    def __init__(
        self,
        spool: IO[bytes],
        size: int,
        seal: str | None,
        fetch: Fetch | None = None,
        *,
        is_all_wanted: bool = False,
    ) -> None:
        self.size, self.seal = size, seal
        self.fault: ShotrankError | None = None
        self._spool, self._fetch, self._is_all_wanted = spool, fetch, is_all_wanted
        self._has = bytearray([fetch is None]) * -(-size // BLOCK_BYTES)
        self._position = self._spooled = 0
        self._is_cramped = False

    @property
    def is_whole(self) -> bool:
        """Whether all of it is on this machine."""
        return 0 not in self._has

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self.size)[whence]) < 0:
            raise OSError(f"Cannot seek to {position}.")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        stop = self.size if size is None or size < 0 else min(start + size, self.size)
        if stop <= start:
            return b""
        first, after = start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)
        if self._has.find(0, first, after) >= 0:
            self._make_room()
            while (missing := self._has.find(0, first, after)) >= 0:
                self._fill(missing, after)
        self._spool.seek(start)
        self._position = stop
        return self._spool.read(stop - start)

    def _fill(self, first: int, after: int) -> None:
        """Fetch a run of missing blocks."""
        assert self._fetch
        in_a_row = first - self._has.rfind(0, 0, first) - 1
        ahead = _MOST_AHEAD if self._is_all_wanted else min(in_a_row // 4, _MOST_AHEAD)
        after = min(max(after, first + ahead), len(self._has))
        if (present := self._has.find(1, first, after)) >= 0:
            after = present
        start, stop = first * BLOCK_BYTES, min(after * BLOCK_BYTES, self.size)
        self._spool.seek(start)
        try:
            self._spool.writelines(self._fetch(start, stop))
        except ShotrankError as error:
            self.fault = error
            raise ConnectionError(str(error)) from error
        if self._spool.tell() != stop:
            raise ConnectionError(f"The server did not send bytes {start:,} to {stop:,}")
        self._has[first:after] = b"\1" * (after - first)
        self._spooled += stop - start

    def _make_room(self) -> None:
        """A file that the disk cannot hold is read all the same, at the cost of fetching again."""
        if self._spooled < _ALWAYS_KEPT_BYTES:
            return
        folder = tempfile.gettempdir()
        if shutil.disk_usage(folder).free < self.size - self._spooled + SPARE_BYTES:
            if self._is_all_wanted and not self._is_cramped:
                log.warning("no room for a download", extra={"folder": folder, "bytes": self.size})
            self._spool.truncate(0)
            self._has, self._spooled, self._is_cramped = bytearray(len(self._has)), 0, True
