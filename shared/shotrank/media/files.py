"""How decoders see the caller's file."""

import io
from typing import Any, BinaryIO


class WatchedFile(io.RawIOBase):
    """A file from its start, without its name, that remembers a failed read.

    Without a name, content alone decides how a file is read. `fault` tells a failure of the
    storage from damaged content, for which Pillow raises OSError too. Later reads find the end
    of the file, since PyAV holds one exception and prints any others. Each keeps its own position,
    so that several can read one file in turns.

    Args:
        end: Where the file seems to end.
    """

    def __init__(self, file: BinaryIO, end: int | None = None) -> None:
        self._file, self._end, self._position = file, end, 0
        self.fault: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = len(buffer) if self._end is None else min(len(buffer), self._end - self._position)
        if self.fault or size <= 0:
            return 0
        try:
            if self._file.tell() != self._position:
                self._file.seek(self._position)
            data = self._file.read(size)
        except OSError as error:
            self.fault = error
            raise
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset, whence = self._position + offset, io.SEEK_SET
        elif whence == io.SEEK_END and self._end is not None:
            offset, whence = self._end + offset, io.SEEK_SET
        self._position = self._file.seek(offset, whence)
        return self._position
